//! Finds the answer in a message, in each of the forms that the message has.

use super::catalog::metadata;
use super::{spelling, text, words};
use crate::agent::schema::only;
use crate::protocol::Result;
use crate::protocol::{Error, File, Message, Part, PauseKind, STRUCTURED_INPUT};
use crate::task::call::Target;
use crate::task::phase::Paused;
use serde_json::{Value, json};
use std::borrow::Cow;

/// Where an answer repeats the arguments of the call that waits for it.
pub const REPLAY_FIELD: &str = "metadata.resume.continuation.input";

/// All that a message says to a pause.
pub struct Statements<'a> {
    /// The first form that is present.
    pub main: Statement<'a>,
    /// The other forms, which must not contradict it.
    pub others: Vec<Statement<'a>>,
    /// Whether the message names the pause's effect id, and so cannot be meant for another question.
    pub is_bound: bool,
    pub by_person: bool,
    pub files: Vec<&'a Part>,
}

#[derive(Clone)]
pub enum Statement<'a> {
    Value(&'a Value),
    Text(Cow<'a, str>),
    Empty,
    /// It was meant for another pause.
    Stale,
    /// There is something, but it is no answer.
    Unusable(&'static str),
}

impl<'a> Statements<'a> {
    /// An error only for a `metadata.resume` that does not match the pause.
    pub fn find(message: &'a Message, paused: &Paused, structured_input: bool) -> Result<Self> {
        let (text, text_is_bound) = text_statement(message, paused);
        let (tagged, untagged): (Vec<_>, Vec<_>) =
            message.latest_turn().iter().filter(|part| part.as_data().is_some()).partition(|part| tag(part).is_some());
        let input = metadata(message, "input");
        let data = tagged.iter().chain(&untagged).filter_map(|part| part.as_data());
        let mut others: Vec<_> = input.into_iter().chain(data).map(Statement::Value).chain(text.clone()).collect();
        // A blank turn at the end of a transcript is not an empty message, which would accept a draft.
        let is_whole = message.latest_turn().len() == message.parts.len();
        let is_empty = others.is_empty() && message.files().next().is_none() && is_whole;
        let (mut is_bound, mut by_person) = (text_is_bound, false);

        let main = if let Some(resume) = metadata(message, "resume") {
            check_continuation(&resume["continuation"], paused)?;
            is_bound = true;
            by_person =
                only(tagged.iter().filter_map(|part| tag(part))).is_some_and(|tag| tag["answered_by"] == "person");
            let approval = resume.get("approval").filter(|approval| !approval.is_null());
            match if paused.kind == PauseKind::Approval { approval } else { input } {
                Some(value) => Statement::Value(value),
                None if paused.kind == PauseKind::Approval => {
                    Statement::Unusable("`metadata.resume` has no `approval`")
                }
                None if is_empty && approval.is_none() => Statement::Empty,
                None => Statement::Unusable("with `metadata.resume`, the answer goes in `metadata.input`"),
            }
        } else if let Some((value, tag)) = tagged.first().and_then(|part| part.as_data().zip(tag(part))) {
            let id = tag.get("id").filter(|id| !id.is_null() && *id != "");
            (is_bound, by_person) = (is_bound || id.is_some(), tag["answered_by"] == "person");
            match id {
                _ if tagged.len() > 1 => Statement::Unusable("the message has more than one `structured_input` part"),
                Some(id) if *id != paused.effect.to_string() => Statement::Stale,
                _ => Statement::Value(value),
            }
        } else {
            match (input.or_else(|| only(untagged.iter().filter_map(|part| part.as_data()))), text) {
                (Some(value), _) => Statement::Value(value),
                _ if is_empty => Statement::Empty,
                _ if untagged.len() > 1 => Statement::Unusable("the message has not exactly one data part"),
                (_, Some(Statement::Text(text))) if structured_input && !words::is_cancel(&text) => {
                    Statement::Unusable("the request activates structured input, so the answer goes in a data part")
                }
                (_, Some(text)) => {
                    others.clear();
                    text
                }
                _ => Statement::Unusable("the message has no text, and not exactly one data part"),
            }
        };
        if let Statement::Value(main) = main {
            others.retain(|other| !matches!(other, Statement::Value(value) if std::ptr::eq(*value, main)));
        }
        Ok(Self { main, others, is_bound, by_person, files: message.latest_files().collect() })
    }
}

/// The message's text, unless it is blank, and whether it names the pause.
fn text_statement<'a>(message: &'a Message, paused: &Paused) -> (Option<Statement<'a>>, bool) {
    let Some(text) = message.text().filter(|text| !text::trimmed(text).is_empty()) else { return (None, false) };
    match words::with_pause_id(&text) {
        Some((word, id)) if id == paused.effect => (Some(Statement::Text(word.to_owned().into())), true),
        Some(_) => (Some(Statement::Stale), false),
        None => (Some(Statement::Text(text)), false),
    }
}

/// The tag by which a data part says that it is an answer.
pub fn tag(part: &Part) -> Option<&Value> {
    part.metadata.get(STRUCTURED_INPUT).filter(|tag| tag["type"] == "structured_input")
}

/// What a message has at [`REPLAY_FIELD`].
pub fn replay_in(message: &Message) -> Option<&Value> {
    metadata(message, "resume")?["continuation"].get("input").filter(|input| !input.is_null())
}

/// The state stays on the server, so what a caller sends back is compared with it and never used.
fn check_continuation(sent: &Value, paused: &Paused) -> Result<()> {
    let refuse = |key: &str, why: &str| Err(Error::invalid(format!("message.metadata.resume.continuation.{key}"), why));
    for (key, pending) in
        [("kind", json!(paused.kind)), ("tool", json!(paused.call.target.name())), ("effectId", json!(paused.effect))]
    {
        if sent[key] != pending {
            return refuse(key, "is not that of the pending pause");
        }
    }
    let is_gate = matches!(paused.call.target, Target::Skill(_)) && paused.kind != PauseKind::Review;
    match sent.get("input").filter(|input| is_gate && !input.is_null() && !paused.needs_replay()) {
        Some(input) if !is_same(input, &paused.call.fields) => refuse("input", "differs from the stored arguments"),
        _ => Ok(()),
    }
}

/// Equal but for how an integer is spelled.
fn is_same(sent: &Value, stored: &Value) -> bool {
    match (sent, stored) {
        (Value::Object(sent), Value::Object(stored)) => {
            // Files came as parts of their own, and were added to the arguments here.
            let are_files = |stored: &Value| !stored.is_null() && File::parts_of(stored).is_ok();
            sent.keys().all(|key| stored.contains_key(key))
                && stored
                    .iter()
                    .all(|(key, stored)| sent.get(key).map_or_else(|| are_files(stored), |sent| is_same(sent, stored)))
        }
        (Value::Array(sent), Value::Array(stored)) => {
            sent.len() == stored.len() && sent.iter().zip(stored).all(|(a, b)| is_same(a, b))
        }
        (Value::String(digits), Value::Number(stored)) => *digits == stored.to_string(),
        (Value::Number(a), Value::Number(b)) => {
            a == b || (a.as_f64() == b.as_f64() && a.as_f64().is_some_and(spelling::is_exact))
        }
        _ => sent == stored,
    }
}
