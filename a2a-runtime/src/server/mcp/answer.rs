//! From what a form or the tool `answer` says, to the message that answers a pause.

use super::files;
use super::form::Question;
use super::request::{Request, message};
use crate::protocol::{Message, Part, PauseKind, Result};
use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::{Value, json};

/// What a person did with a form.
pub enum Response {
    Answer(Box<Message>),
    GiveUp,
    Dismiss,
    /// The form is put again, with this problem.
    Bad(String),
}

/// `call` is the message that began the task, if that is at hand. A `transient` skill needs it again.
pub fn from_form(request: &Request, question: &Question, filled: ElicitResult, call: Option<&Message>) -> Response {
    let Question { pause, .. } = question;
    let answer = match filled.action {
        _ if !request.shows_forms => Err("this client has not said that it shows forms".into()),
        ElicitationAction::Accept => question.read(filled.content, &request.engine.setup.limits),
        ElicitationAction::Decline if pause.kind == PauseKind::Approval => Ok(json!({"granted": false})),
        // An approver cannot cancel another's task.
        ElicitationAction::Decline if !pause.is_for_approver => return Response::GiveUp,
        _ => return Response::Dismiss,
    };
    let describe = |error: crate::protocol::Error| error.message;
    match answer.and_then(|answer| to(question, answer, call).map_err(describe)) {
        Ok(mut message) => {
            message.parts[0].mark_as_persons();
            Response::Answer(message.into())
        }
        Err(problem) => Response::Bad(problem),
    }
}

/// A message that only this pause takes. Its first part is the answer.
pub fn to(question: &Question, mut answer: Value, call: Option<&Message>) -> Result<Message> {
    let Question { pause, files, .. } = question;
    let files = answer.as_object_mut().map(|object| files::take(object, files)).transpose()?.unwrap_or_default();
    if !files.is_empty() && answer == json!({"accept": false}) {
        answer = json!({});
    }
    let bound = Part::tagged(answer, json!({"type": "structured_input", "id": pause.effect_id}));
    let mut message = Message { task_id: Some(pause.task_id.clone()), ..message([vec![bound], files].concat()) };
    if let Some(call) = call.filter(|_| pause.needs_replay) {
        message.replay(pause, call);
    }
    Ok(message)
}
