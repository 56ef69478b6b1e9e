//! The messages that the client sends, and how it learns that an answer was refused.

use super::error::CallError;
use crate::agent::{json, schema};
use crate::protocol::{Message, Pause, Role, SendRequest, Task};
use crate::random;
use serde::Serialize;
use serde_json::{Value, json};

pub(super) fn request(message: Message) -> SendRequest {
    let message = Message { message_id: random::id().to_string(), role: Role::User, ..message };
    SendRequest { message: Some(message), ..SendRequest::default() }
}

pub(super) fn answer_request(pause: &Pause, answer: &impl Serialize) -> Result<SendRequest, String> {
    let answer = json::write(answer).map_err(|cause| format!("The answer cannot be written as JSON: {cause}."))?;
    let parts = pause.parts_of_answer(if pause.takes_files { answer } else { as_object(answer, &pause.schema) });
    Ok(request(Message {
        task_id: Some(pause.task_id.clone()),
        context_id: pause.context_id.clone(),
        parts,
        ..Message::default()
    }))
}

/// An answer whose type is not always an object is published as the one property of a closed object.
fn as_object(answer: Value, form: &Value) -> Value {
    let only = schema::only(schema::properties(form)).filter(|_| form["additionalProperties"] == false);
    let is_whole = |name| {
        let keys_fit = answer.as_object().is_some_and(|object| object.keys().all(|key| key == name));
        keys_fit && schema::required(form).all(|needed| answer.get(needed).is_some())
    };
    match only {
        Some((name, _)) if !is_whole(name) => json!({name: answer}),
        _ if answer.is_null() => json!({}),
        _ => answer,
    }
}

/// The server meets a bad or stale answer with the pending pause again, in a message that it keeps out of the history.
pub(super) fn refuse_bad_answer<E>(task: &Task) -> Result<(), CallError<E>> {
    let is_kept = task.status.message.as_ref().is_some_and(|message| task.history.contains(message));
    task.pause()
        .filter(|pause| pause.is_of_this_toolkit() && !is_kept)
        .map_or(Ok(()), |pending| Err(CallError::BadAnswer(pending.question)))
}
