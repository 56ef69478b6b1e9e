//! The extension for tasks. An MCP task is a stored task under its own id.

use super::answer::{self, Response};
use super::form::Question;
use super::request::Request;
use super::result;
use super::standing::{Standing, words};
use super::tools::Tools;
use crate::engine::operations::Sent;
use crate::engine::operations::repeats::{self, Repeats};
use crate::protocol::{ErrorKind, Pause, Result, Task, TaskState, Timestamp};
use rmcp::ErrorData;
use rmcp::model::{
    DetailedTask, ElicitResult, InputRequest, InputRequests, InputResponses, TaskPayload, TaskStatus, object,
};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

const POLL_INTERVAL_MS: u64 = 1000;

pub fn summary(task: &Task) -> rmcp::model::Task {
    let updated = task.status.timestamp.unwrap_or_default();
    let made = Uuid::try_parse(&task.id).ok().and_then(|id| id.get_timestamp()).map(|time| time.to_unix());
    let created =
        made.map(|(seconds, nanos)| Timestamp::from_micros(seconds as i64 * 1_000_000 + i64::from(nanos / 1000)));
    let (created, updated) = (created.unwrap_or(updated).to_string(), updated.to_string());
    let mut summary = rmcp::model::Task::new(&task.id, TaskStatus::Working, created, updated);
    (summary.status_message, summary.poll_interval_ms) = (words(&task.status), Some(POLL_INTERVAL_MS));
    summary
}

/// What the task asks of this caller.
pub fn question(request: &Request, task: &Task) -> Option<Question> {
    let Standing::Asks(pause) = request.standing(task) else { return None };
    Some(Question::of(task, *pause))
}

pub fn input_requests(key: String, question: &Question) -> InputRequests {
    [(key, InputRequest::Elicitation(question.form()))].into()
}

/// A client shows the form under each key only once, so a question that is put again needs a new one.
fn key(pause: &Pause, repeats: &Repeats) -> String {
    match repeats.count {
        0 => pause.effect_id.clone(),
        count => format!("{}.{count}", pause.effect_id),
    }
}

/// For a client with no forms, a question is the result, as it is of a call.
pub async fn get(request: &Request<'_>, tools: &Tools, id: &str) -> Result<DetailedTask> {
    let task = request.get(id).await?;
    let summary = summary(&task);
    let internal_failure = task.failure().filter(|failure| failure.code == "internal");
    let payload = match (request.standing(&task), internal_failure) {
        (_, Some(failure)) => {
            TaskPayload::Failed { error: object(json!(ErrorData::internal_error(failure.message, None))) }
        }
        (Standing::Runs | Standing::Waits, _) => TaskPayload::Working,
        (Standing::Asks(pause), _) if request.can_show(&pause, false) => {
            let repeats = repeats::get(request.engine, &request.sender.caller, &pause).await?;
            let key = key(&pause, &repeats);
            let question = Question::of(&task, *pause).again(repeats.problem);
            TaskPayload::InputRequired { input_requests: input_requests(key, &question) }
        }
        (Standing::Ended, _) if task.status.state == TaskState::Canceled => TaskPayload::Cancelled,
        (standing, _) => TaskPayload::Completed { result: object(json!(result::of(request, tools, task, standing))) },
    };
    Ok(DetailedTask::new(summary, payload))
}

/// A response under any key but the pending one is ignored, as the extension asks. After one that is no answer, the
/// question is put again.
pub async fn update(request: &Request<'_>, id: &str, responses: &InputResponses) -> Result<()> {
    let Some(question) = question(request, &request.get(id).await?) else { return Ok(()) };
    let (engine, caller, pause) = (request.engine, &request.sender.caller, &question.pause);
    let repeats = repeats::get(engine, caller, pause).await?;
    let Some(filled) = responses.get(&key(pause, &repeats)) else { return Ok(()) };
    let not_accepted = |problem| ErrorKind::InvalidParams.because(format!("That answer was not accepted: {problem}."));
    let filled = ElicitResult::deserialize(filled).map_err(|_| not_accepted("it is not a form's result".into()))?;
    let problem = match answer::from_form(request, &question, filled, None) {
        Response::Answer(message) => match request.send(*message, None).await? {
            Sent::BadAnswer { problem, .. } => Some(problem.to_string()),
            _ => return Ok(()),
        },
        Response::GiveUp => return cancel(request, id).await,
        Response::Dismiss => None,
        Response::Bad(problem) => Some(problem),
    };
    match problem {
        // No form would tell this client of the problem.
        Some(problem) if !request.can_show(pause, false) => Err(not_accepted(problem)),
        problem => repeats::add(engine, caller, pause, repeats.count, problem).await,
    }
}

/// The extension only acknowledges a cancel, so it is no error that the task has ended.
pub async fn cancel(request: &Request<'_>, id: &str) -> Result<()> {
    match request.cancel(id).await {
        Err(error) if error.kind == ErrorKind::TaskNotCancelable => Ok(()),
        canceled => canceled,
    }
}
