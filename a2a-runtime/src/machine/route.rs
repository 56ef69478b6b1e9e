//! A message that names no task can still answer one. Some clients send only the context's id, or name the paused task
//! in `referenceTaskIds`.

use super::access::may_list;
use super::delegation::question_of;
use super::{Sending, Setup};
use crate::agent::caller::Caller;
use crate::input::answer::is_plainly_an_answer;
use crate::input::choice::{Choice, refuse};
use crate::input::statements::Statements;
use crate::protocol::{Message, PauseKind, Result};
use crate::task::phase::Paused;
use crate::task::record::Record;
use std::collections::BTreeSet;
use std::sync::Arc;
use uuid::Uuid;

/// How many waiting tasks a reply names.
pub const MOST_NAMED: usize = 10;

pub enum Route {
    Start(Choice),
    Answer(Arc<Record>),
}

/// Where to look for the task that a message may answer.
#[derive(Debug, PartialEq)]
pub enum Clue<'a> {
    References(BTreeSet<Uuid>),
    Context(&'a str),
}

/// `None` if the message can only start a task.
pub fn clue<'a>(setup: &Setup, caller: &Caller, sending: &'a Sending) -> Option<Clue<'a>> {
    let message = &sending.message;
    let clue = if message.reference_task_ids.is_empty() {
        Clue::Context(message.context_id.as_deref().filter(|context| may_list(setup, caller, Some(context)))?)
    } else {
        let ids = message.reference_task_ids.iter().filter_map(|id| Uuid::try_parse(id.trim()).ok());
        Clue::References(ids.take(setup.limits.page_size).collect())
    };
    // A blank message would accept a draft, which is too much to read into it.
    let is_blank = message.latest_turn().iter().all(|part| part.as_text().is_some()) && !message.has_text();
    (!is_blank && !setup.rules(caller, sending).names_a_skill(message)).then_some(clue)
}

/// `waiting` are the sender's own paused tasks among those that the message refers to.
pub fn by_reference(setup: &Setup, caller: &Caller, sending: &Sending, waiting: &[Arc<Record>]) -> Result<Route> {
    match waiting {
        [] => setup.rules(caller, sending).choose(&sending.message).map(Route::Start),
        [only] => Ok(Route::Answer(only.clone())),
        several => ask_which(&sending.message, several),
    }
}

/// Whether a message goes to its `choice` of skill, whatever else waits in its context. `latest` is the context's latest task.
pub fn is_new_request(setup: &Setup, sending: &Sending, choice: &Result<Choice>, latest: Option<&Record>) -> bool {
    let takes_any_text = match choice {
        Ok(Choice::Skill { place, .. }) => setup.catalog.skill_at(*place).1.form.takes_free_text(),
        Ok(Choice::Model) => true,
        Ok(Choice::Rejected { .. }) | Err(_) => return false,
    };
    let is_meant_for = |paused: &Paused| {
        let relayed = question_of(&paused.call);
        let question = setup.question(paused, relayed.as_ref(), sending);
        Statements::find(&sending.message, paused, false).is_ok_and(|said| question.is_answered_by(&said))
            || (takes_any_text && sending.message.text().is_some_and(|text| question.is_attempted_by(&text)))
    };
    !is_plainly_an_answer(&sending.message) && !latest.and_then(open_question).is_some_and(is_meant_for)
}

/// For a message that is not [a new request](is_new_request). `waiting` are the context's paused tasks.
pub fn by_context(
    message: &Message,
    choice: Result<Choice>,
    latest: Option<Arc<Record>>,
    waiting: &[Arc<Record>],
) -> Result<Route> {
    let has_taker = matches!(choice, Ok(Choice::Skill { .. } | Choice::Model));
    match (waiting, latest.filter(|latest| open_question(latest).is_some())) {
        (_, Some(latest)) if waiting.iter().all(|only| only.id == latest.id) => Ok(Route::Answer(latest)),
        ([], _) => choice.map(Route::Start),
        ([_], _) if has_taker => choice.map(Route::Start),
        (several, _) => ask_which(message, several),
    }
}

/// Any message would end a pause of another kind, so only one that names the task may.
fn open_question(record: &Record) -> Option<&Paused> {
    let paused = record.paused()?;
    matches!(paused.kind, PauseKind::Input | PauseKind::Approval | PauseKind::Review).then_some(paused)
}

fn ask_which(message: &Message, waiting: &[Arc<Record>]) -> Result<Route> {
    let name = |record: &Arc<Record>| format!("{} (`{}`)", record.id, record.skill.as_deref().unwrap_or("model"));
    let names: Vec<_> = waiting.iter().take(MOST_NAMED).map(name).collect();
    let problem = format!(
        "The message names no skill, and it is not clear which task it answers. These wait: {}. \
         Send it again with the id of one as `taskId`.",
        names.join(", ")
    );
    refuse(message, "which_task", "message.taskId", problem).map(Route::Start)
}
