//! What a message says to a pause.

use super::{Form, Problem, text};
use crate::agent::approval::Decision;
use crate::agent::keys::AnswerType;
use crate::agent::schema::{self, only};
use crate::engine::Result;
use crate::engine::catalog::{Callable, metadata};
use crate::engine::limits::Limits;
use crate::engine::record::{Paused, Target};
use crate::protocol::{Error, Message, Part, PauseKind, STRUCTURED_INPUT};
use serde_json::{Value, json};
use std::sync::LazyLock;

pub static APPROVAL: LazyLock<Form> =
    LazyLock::new(|| Form::new(schema::of_input::<Decision>()).expect("a fixed schema is valid"));

/// An answer as it came, in the first form that the message has.
pub struct Given<'a> {
    content: Content<'a>,
    /// Whether it names the pause's effect id, and so cannot be meant for another question.
    pub is_bound: bool,
    pub by_person: bool,
}

enum Content<'a> {
    Value(&'a Value),
    Text(&'a str),
    Empty,
    /// It was meant for another pause.
    Stale,
    /// There is something, but it is no answer.
    Unusable(&'static str),
}

/// What an answer means.
pub enum Meaning {
    /// An object that has passed the form.
    Value(Value),
    Decision(Decision),
    Accept,
    /// Any message would have done.
    GoOn,
}

pub fn is_cancel(message: &Message) -> bool {
    message.text().is_some_and(|text| text::is_word(text, &["/cancel"]))
}

impl<'a> Given<'a> {
    /// An error only for a `metadata.resume` that does not match the pause.
    pub fn find(message: &'a Message, paused: &Paused, structured_input: bool) -> Result<Self> {
        let given = |content, is_bound| Self { content, is_bound, by_person: false };
        let is_empty =
            message.parts.iter().all(|part| part.as_text().is_some_and(|text| text::trimmed(text).is_empty()));
        let input = metadata(message, "input");
        if let Some(resume) = metadata(message, "resume") {
            check_continuation(&resume["continuation"], paused)?;
            let approval = resume.get("approval").filter(|approval| !approval.is_null());
            let content = match if paused.kind == PauseKind::Approval { approval } else { input } {
                Some(value) => Content::Value(value),
                None if paused.kind == PauseKind::Approval => Content::Unusable("`metadata.resume` has no `approval`"),
                None if is_empty && approval.is_none() => Content::Empty,
                None => Content::Unusable("with `metadata.resume`, the answer goes in `metadata.input`"),
            };
            return Ok(given(content, true));
        }
        let mut tagged = message.parts.iter().filter_map(|part| Some((part.as_data()?, tag(part)?)));
        if let Some((value, tag)) = tagged.next() {
            let id = tag.get("id").filter(|id| !id.is_null() && *id != "");
            let content = match id {
                _ if tagged.next().is_some() => {
                    Content::Unusable("the message has more than one `structured_input` part")
                }
                Some(id) if *id != paused.effect.to_string() => Content::Stale,
                _ => Content::Value(value),
            };
            return Ok(Self { by_person: tag["answered_by"] == "person", ..given(content, id.is_some()) });
        }
        let content = match (input.or_else(|| only(message.parts.iter().filter_map(Part::as_data))), message.text()) {
            (Some(value), _) => Content::Value(value),
            _ if is_empty => Content::Empty,
            (_, Some(_)) if structured_input => {
                Content::Unusable("the request activates structured input, so the answer goes in a data part")
            }
            (_, Some(text)) if !text::trimmed(text).is_empty() => Content::Text(text),
            _ => Content::Unusable("the message has no text, and not exactly one data part"),
        };
        Ok(given(content, false))
    }

    /// What was said, without what two clicks on one button could differ in.
    pub fn gist(&self) -> Value {
        match self.content {
            Content::Value(value) => value.clone(),
            Content::Text(text) => text::trimmed(text).trim_end_matches('.').to_lowercase().into(),
            Content::Empty | Content::Stale | Content::Unusable(_) => Value::Null,
        }
    }

    /// `callable` is what the pause leads to, if this build has it.
    pub fn read(
        &self,
        kind: PauseKind,
        callable: Option<&Callable>,
        limits: &Limits,
    ) -> std::result::Result<Option<Meaning>, Problem> {
        let meaning = match (kind, &self.content, callable) {
            (_, Content::Stale, _) => return Err(Problem::new("its `id` is not that of this question")),
            (PauseKind::Auth | PauseKind::Budget | PauseKind::Model, ..) => Meaning::GoOn,
            (PauseKind::Input, _, Some(callable)) if callable.method.answer_type == AnswerType::Unit => Meaning::GoOn,
            (_, Content::Unusable(why), _) => return Err(Problem::new(*why)),
            (PauseKind::Review, ..) => return self.review(callable, limits),
            (_, Content::Empty, _) => return Err(Problem::new("the message is empty")),
            (PauseKind::Approval, Content::Value(value), _) => decision((*value).clone())?,
            (PauseKind::Approval, Content::Text(text), _) => {
                let value = text::yes_or_no(text).map(Value::Bool).or_else(|| text::object(text, limits));
                decision(value.ok_or_else(|| Problem::new("it is neither \"yes\" nor \"no\""))?)?
            }
            (PauseKind::Input, _, None) => return Ok(None),
            (PauseKind::Input, Content::Value(value), Some(callable)) => {
                Meaning::Value(callable.form.read_value((*value).clone())?)
            }
            (PauseKind::Input, Content::Text(text), Some(callable)) => {
                Meaning::Value(callable.form.read_text(text, true, limits)?)
            }
        };
        Ok(Some(meaning))
    }

    fn review(&self, callable: Option<&Callable>, limits: &Limits) -> std::result::Result<Option<Meaning>, Problem> {
        const KEYS: [&str; 2] = ["accept", "feedback"];
        let feedback = |read: &dyn Fn(&Form) -> std::result::Result<Value, Problem>| {
            let read = |callable: &Callable| {
                read(&callable.form).map_err(|problem| problem.moved(callable.wrapper(), "feedback"))
            };
            callable.map(|callable| read(callable).map(Meaning::Value)).transpose()
        };
        let answer = match self.content {
            Content::Text(text) if text::is_word(text, &["accept"]) => json!({"accept": true}),
            Content::Text(text) => match (text::yes_or_no(text), text::object(text, limits)) {
                (Some(accept), _) => json!({"accept": accept}),
                (_, Some(object)) if KEYS.iter().any(|key| object.get(key).is_some()) => object,
                _ => return feedback(&|form| form.read_text(text, true, limits)),
            },
            Content::Value(value) => value.clone(),
            Content::Empty => return Ok(Some(Meaning::Accept)),
            Content::Stale | Content::Unusable(_) => Value::Null,
        };
        let is_known = |(key, value): (&String, &Value)| {
            key == "feedback" || (key == "accept" && (value.is_boolean() || value.is_null()))
        };
        if !answer.as_object().is_some_and(|object| object.iter().all(is_known)) {
            return Err(Problem::new("a review takes an object with `accept`, which is true or false, or `feedback`"));
        }
        let is_given = |feedback: &&Value| {
            !feedback.is_null() && feedback.as_str().is_none_or(|text| !text::trimmed(text).is_empty())
        };
        match (answer["accept"] == true, answer.get("feedback").filter(is_given)) {
            (true, None) => Ok(Some(Meaning::Accept)),
            (true, Some(_)) => {
                Err(Problem::new("it both accepts the draft and gives feedback; accept it, or say what to change"))
            }
            (false, None) => Err(Problem::new("it does not say what to change")),
            (false, Some(value)) => match callable.and_then(Callable::wrapper) {
                Some(name) => feedback(&|form| form.check(json!({name: value}))),
                None => feedback(&|form| form.read_value(value.clone())),
            },
        }
    }
}

fn tag(part: &Part) -> Option<&Value> {
    part.metadata.get(STRUCTURED_INPUT).filter(|tag| tag["type"] == "structured_input")
}

fn decision(value: Value) -> std::result::Result<Meaning, Problem> {
    Ok(Meaning::Decision(crate::agent::json::read(&APPROVAL.read_value(value)?)?))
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
    match sent.get("input").filter(|input| is_gate && !input.is_null()) {
        Some(input) if !is_same(input, &paused.call.fields) => refuse("input", "differs from the stored arguments"),
        _ => Ok(()),
    }
}

/// Equal but for how an integer is spelled.
fn is_same(sent: &Value, stored: &Value) -> bool {
    match (sent, stored) {
        (Value::Object(sent), Value::Object(stored)) => {
            sent.len() == stored.len()
                && stored.iter().all(|(key, stored)| sent.get(key).is_some_and(|sent| is_same(sent, stored)))
        }
        (Value::Array(sent), Value::Array(stored)) => {
            sent.len() == stored.len() && sent.iter().zip(stored).all(|(a, b)| is_same(a, b))
        }
        (Value::String(digits), Value::Number(stored)) => *digits == stored.to_string(),
        (Value::Number(a), Value::Number(b)) => {
            a == b || (a.as_f64() == b.as_f64() && a.as_f64().is_some_and(super::integers::is_exact))
        }
        _ => sent == stored,
    }
}
