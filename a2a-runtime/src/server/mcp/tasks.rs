//! The extension for tasks. An MCP task is a stored task under its own id, so nothing more is kept for it.

use super::answer::{self, Response};
use super::form::Question;
use super::request::Request;
use super::result;
use super::standing::{Standing, words};
use super::tools::Tools;
use crate::engine::operations::Sent;
use crate::protocol::{ErrorKind, Result, Task, TaskState, Timestamp};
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

/// The key is the pause's id, so no other question of the task has it.
pub fn input_requests(question: &Question) -> InputRequests {
    [(question.pause.effect_id.clone(), InputRequest::Elicitation(question.form()))].into()
}

/// For a client with no forms, a question is the result, as it is of a call.
pub async fn get(request: &Request<'_>, tools: &Tools, id: &str) -> Result<DetailedTask> {
    let task = request.get(id).await?;
    let summary = summary(&task);
    let payload = match request.standing(&task) {
        Standing::Runs | Standing::Waits => TaskPayload::Working,
        Standing::Asks(pause) if request.can_show(&pause, false) => {
            TaskPayload::InputRequired { input_requests: input_requests(&Question::of(&task, *pause)) }
        }
        Standing::Ended if task.status.state == TaskState::Canceled => TaskPayload::Cancelled,
        standing => TaskPayload::Completed { result: object(json!(result::of(request, tools, task, standing))) },
    };
    Ok(DetailedTask::new(summary, payload))
}

/// A response to any question but the pending one is ignored, as the extension asks. A bad one is an error, and the
/// question stays.
pub async fn update(request: &Request<'_>, id: &str, responses: &InputResponses) -> Result<()> {
    let Some(question) = question(request, &request.get(id).await?) else { return Ok(()) };
    let Some(filled) = responses.get(&question.pause.effect_id) else { return Ok(()) };
    let not_accepted = |problem| ErrorKind::InvalidParams.because(format!("That answer was not accepted: {problem}."));
    let filled = ElicitResult::deserialize(filled).map_err(|_| not_accepted("it is not a form's result".into()))?;
    match answer::from_form(request, &question, filled, None) {
        Response::Answer(message) => match request.send(*message, None).await? {
            Sent::BadAnswer { problem, .. } => Err(not_accepted(problem.to_string())),
            _ => Ok(()),
        },
        Response::GiveUp => cancel(request, id).await,
        Response::Dismiss => Ok(()),
        Response::Bad(problem) => Err(not_accepted(problem)),
    }
}

/// The extension only acknowledges a cancel, so it is no error that the task has ended.
pub async fn cancel(request: &Request<'_>, id: &str) -> Result<()> {
    match request.cancel(id).await {
        Err(error) if error.kind == ErrorKind::TaskNotCancelable => Ok(()),
        canceled => canceled,
    }
}
