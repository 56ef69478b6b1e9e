//! What a task's status means to the client that follows it.

use crate::agent::caller::{Caller, Who};
use crate::protocol::{Pause, Task, TaskStatus};
use serde::Deserialize;
use serde_json::Value;

pub enum Standing {
    /// A step is running.
    Runs,
    /// It waits for a time, a signal, another agent or someone else's answer.
    Waits,
    /// It waits for this caller's answer.
    Asks(Box<Pause>),
    /// It has ended, or this caller has answered as an approver and sees no more of it.
    Ended,
}

impl Standing {
    /// An operator sees other callers' questions, which are not theirs to answer or decline.
    pub fn of_task(task: &Task, caller: &Caller) -> Self {
        let is_asked = |overview: &Value| match Who::deserialize(&overview["waitsFor"]["who"]) {
            Ok(who) if who.is_approver() => who.means_approver(caller),
            _ => overview["owner"].as_str() == caller.id(),
        };
        match Self::of(&task.status, caller) {
            Self::Asks(_) if !task.metadata.get("overview").is_none_or(is_asked) => Self::Waits,
            standing => standing,
        }
    }

    pub fn of(status: &TaskStatus, caller: &Caller) -> Self {
        let says = |key| status.message.as_ref().is_some_and(|message| message.metadata.contains_key(key));
        match status.message.as_ref().filter(|_| status.state.is_paused()).and_then(Pause::of) {
            _ if status.state.is_terminal() || says("answered") => Self::Ended,
            Some(pause) if pause.is_for_approver && pause.asked_by.as_deref() == caller.id() => Self::Waits,
            Some(pause) => Self::Asks(pause.into()),
            None if says("wait") => Self::Waits,
            None => Self::Runs,
        }
    }
}

/// The text of a status. That of a pause is without its last paragraph, which says how to answer over A2A.
pub fn words(status: &TaskStatus) -> Option<String> {
    let text = status.message.as_ref()?.text()?;
    let question = text.rsplit_once("\n\n").filter(|_| status.state.is_paused()).map(|(question, _)| question);
    Some(question.unwrap_or(&text).into())
}
