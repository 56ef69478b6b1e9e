//! What a message means to a pause.

use super::catalog::Callable;
use super::form::{Purpose, not_json};
use super::statements::{Statement, Statements, tag};
use super::text::{self, Parsed};
use super::{Form, Losses, Problem, words};
use crate::agent::approval::Decision;
use crate::agent::keys::AnswerType;
use crate::agent::schema;
use crate::limits::Limits;
use crate::protocol::{Message, PauseKind};
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

pub static APPROVAL: LazyLock<Form> =
    LazyLock::new(|| Form::new(schema::of_input::<Decision>()).expect("a fixed schema is valid"));

/// `None` if this build lacks the method whose form the answer must fit.
type Reading = Result<Option<Meaning>, Problem>;

#[derive(Debug, PartialEq)]
pub enum Meaning {
    /// An object that has passed the form.
    Value(Value),
    /// With the other fields of a grant, which have passed the form.
    Decision(Decision, Map<String, Value>),
    Accept,
    Cancel,
    /// Any message would have done.
    GoOn,
}

/// A pause, as far as it decides what an answer means.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub kind: PauseKind,
    /// What the pause leads to, if this build has it.
    pub callable: Option<&'a Callable>,
    /// Whether the last draft can be accepted, though the pause is for a budget.
    pub has_draft: bool,
    /// Whether the answer brings the arguments and files of the call again.
    pub needs_replay: bool,
    pub limits: &'a Limits,
    /// Those of the request that carried the answer.
    pub losses: &'a Losses,
}

impl Question<'_> {
    pub fn read(&self, said: &Statements) -> Reading {
        if let Some(key) = &self.losses.repeated_key {
            return Err(Problem::new(format!("the key {key:?} is given twice")));
        }
        let with_files = self.callable.filter(|callable| !callable.files.parameters.is_empty());
        if let (Some(callable), PauseKind::Input | PauseKind::Review) = (with_files, self.kind) {
            return self.read_files(callable, said).map(Some);
        }
        let Some(meaning) = self.read_one(&said.main)? else { return Ok(None) };
        if said.others.iter().any(|other| self.contradicts(other, &meaning)) {
            return Err(disagreement());
        }
        let is_grant = matches!(meaning, Meaning::Decision(Decision { granted: true, .. }, _));
        if is_grant && with_files.is_some() && !said.files.is_empty() && !self.needs_replay {
            return Err(Problem::new("it has a file, but a grant is for the files that the call came with"));
        }
        Ok(Some(meaning))
    }

    /// For a method whose answer is files. Prose beside them is a caption, but data would be lost.
    fn read_files(&self, callable: &Callable, said: &Statements) -> Result<Meaning, Problem> {
        let (is_review, mut says_more) = (self.kind == PauseKind::Review, false);
        let has_data = || Err(Problem::new("it has data, but the answer is made of file parts"));
        for statement in [&said.main].into_iter().chain(&said.others) {
            let accepts = is_review && matches!(self.review(statement), Ok(Some(Meaning::Accept)));
            let is_alone = said.files.is_empty() && said.others.is_empty();
            match statement {
                Statement::Stale => return Err(stale()),
                Statement::Text(text) if words::is_cancel(text) && is_alone => return Ok(Meaning::Cancel),
                _ if accepts && is_alone => return Ok(Meaning::Accept),
                Statement::Text(text) if text::trimmed(text) == "{}" => {}
                Statement::Text(text) if words::is_cancel(text) || accepts => return Err(disagreement()),
                Statement::Text(text) if words::yes_or_no(text) == Some(false) && !is_alone => {
                    return Err(disagreement());
                }
                Statement::Text(text) if text::looks_like_json(text, self.limits) => return has_data(),
                Statement::Value(value) if **value != json!({}) => return has_data(),
                Statement::Value(_) | Statement::Empty => {}
                Statement::Text(_) | Statement::Unusable(_) => says_more = true,
            }
        }
        let answer = callable.files.give(json!({}), &said.files)?;
        if says_more && said.files.is_empty() {
            return Err(Problem::new("it has no file; if you mean to send none, answer {}"));
        }
        Ok(Meaning::Value(answer))
    }

    /// What the message would decide if the pause were an approval.
    pub fn as_decision(&self, said: &Statements) -> Option<Decision> {
        let is_candidate = match &said.main {
            Statement::Text(text) => words::yes_or_no(text).is_some() || text::looks_like_json(text, self.limits),
            Statement::Value(value) => value.is_boolean() || value.get("granted").is_some(),
            _ => false,
        };
        match is_candidate.then(|| Self { kind: PauseKind::Approval, ..*self }.read(said))? {
            Ok(Some(Meaning::Decision(decision, _))) => Some(decision),
            _ => None,
        }
    }

    /// Whether the message answers this pause with something that is not free text.
    pub fn is_answered_by(&self, said: &Statements) -> bool {
        match (self.read(said), &said.main) {
            (_, Statement::Empty) | (Ok(None | Some(Meaning::GoOn)), _) => false,
            (Ok(Some(Meaning::Value(_))), main) => !self.is_free_text(main),
            (reading, _) => reading.is_ok(),
        }
    }

    /// Whether the text is JSON, or a number where the pause takes no free text. It then tries to be an answer.
    pub fn is_attempted_by(&self, text: &str) -> bool {
        let is_number = text::trimmed(text).chars().all(|c| c.is_ascii_digit() || "+-.,/: ".contains(c));
        text::looks_like_json(text, self.limits)
            || (is_number && self.kind == PauseKind::Input && !self.takes_free_text())
    }

    fn takes_free_text(&self) -> bool {
        self.kind != PauseKind::Approval && self.callable.is_some_and(|callable| callable.form.takes_free_text())
    }

    fn is_free_text(&self, statement: &Statement) -> bool {
        matches!(statement, Statement::Text(text) if self.takes_free_text() && !text::looks_like_json(text, self.limits))
    }

    /// Beside a grant or an acceptance, anything else might be a condition. Beside other answers, prose is a caption.
    fn contradicts(&self, other: &Statement, meaning: &Meaning) -> bool {
        let text = if let Statement::Text(text) = other { &**text } else { "" };
        match (meaning, self.read_one(other)) {
            (_, Ok(Some(Meaning::Cancel))) => true,
            _ if matches!(other, Statement::Stale) => true,
            (Meaning::GoOn, _) => false,
            (Meaning::Decision(main, fields), Ok(Some(Meaning::Decision(other, other_fields)))) => {
                main.granted != other.granted || (!other_fields.is_empty() && *fields != other_fields)
            }
            (Meaning::Decision(main, _), _) => main.granted != words::agrees(text),
            (_, Ok(Some(same))) if same == *meaning => false,
            (Meaning::Accept, _) | (_, Ok(Some(Meaning::Accept))) => true,
            (_, reading) => words::yes_or_no(text) == Some(false) || (reading.is_ok() && !self.is_free_text(other)),
        }
    }

    fn read_one(&self, statement: &Statement) -> Reading {
        let meaning = match (self.kind, statement, self.callable) {
            (_, Statement::Stale, _) => return Err(stale()),
            (_, Statement::Text(text), _) if words::is_cancel(text) => Meaning::Cancel,
            (PauseKind::Budget, ..) if self.has_draft && self.accepts_in_so_many_words(statement) => Meaning::Accept,
            (PauseKind::Auth | PauseKind::Budget | PauseKind::Model, ..) => Meaning::GoOn,
            (PauseKind::Input, _, Some(callable)) if callable.method.answer_type == AnswerType::Unit => Meaning::GoOn,
            (_, Statement::Empty, Some(callable)) if callable.method.answer_type == AnswerType::Free => {
                return Err(Problem::new("the message is empty"));
            }
            (PauseKind::Input, _, Some(callable)) if callable.method.answer_type == AnswerType::Free => Meaning::GoOn,
            (_, Statement::Unusable(why), _) => return Err(Problem::new(*why)),
            (PauseKind::Review, ..) => return self.review(statement),
            (_, Statement::Empty, _) => return Err(Problem::new("the message is empty")),
            (PauseKind::Approval, Statement::Value(value), _) => self.decision((*value).clone(), self.losses)?,
            (PauseKind::Approval, Statement::Text(text), _) => match words::yes_or_no(text) {
                Some(granted) => self.decision(granted.into(), self.losses)?,
                None if text::looks_like_json(text, self.limits) => {
                    let Parsed { value, losses } = self.json_in(text)?;
                    self.decision(value, &losses)?
                }
                None => return Err(Problem::new("it is neither \"yes\" nor \"no\"")),
            },
            (PauseKind::Input, _, None) => return Ok(None),
            (PauseKind::Input, Statement::Value(value), Some(callable)) => {
                Meaning::Value(callable.form.read_value((*value).clone(), self.losses)?)
            }
            (PauseKind::Input, Statement::Text(text), Some(callable)) => {
                Meaning::Value(callable.form.read_text(text, Purpose::Answer, self.limits)?)
            }
        };
        Ok(Some(meaning))
    }

    /// A denial needs none of a grant's fields, and does without any that it has.
    fn decision(&self, answer: Value, losses: &Losses) -> Result<Meaning, Problem> {
        let with_fields = self.callable.filter(|callable| callable.takes_grant_with_fields());
        let (decision, fields) = match answer {
            Value::Object(answer) if with_fields.is_some() => {
                let (decision, fields) = Decision::split(answer);
                (decision.into(), fields)
            }
            other => (other, Map::new()),
        };
        let decision: Decision = crate::agent::json::read(&APPROVAL.read_value(decision, losses)?)?;
        let Some(callable) = with_fields.filter(|_| decision.granted) else {
            return Ok(Meaning::Decision(decision, Map::new()));
        };
        let grant = fields.into_iter().chain([("granted".into(), true.into())]).collect();
        let grant = serde_json::from_value(callable.form.read_object(grant, losses)?).unwrap_or_default();
        Ok(Meaning::Decision(decision, Decision::split(grant).1))
    }

    /// `yes`, `ok` and an empty message ask a budget to try again, so they cannot accept there.
    fn accepts_in_so_many_words(&self, statement: &Statement) -> bool {
        let is_explicit = match statement {
            Statement::Text(text) => words::accepts_draft(text) || text::holds_key(text, "accept", self.limits),
            other => matches!(other, Statement::Value(_)),
        };
        is_explicit && matches!(self.review(statement), Ok(Some(Meaning::Accept)))
    }

    fn json_in(&self, text: &str) -> Result<Parsed, Problem> {
        text::parse(text::unfenced(text), self.limits).map_err(|cause| not_json(&cause))
    }

    fn review(&self, statement: &Statement) -> Reading {
        match statement {
            Statement::Empty => Ok(Some(Meaning::Accept)),
            Statement::Text(text) if words::agrees(text) => Ok(Some(Meaning::Accept)),
            Statement::Text(text) if words::yes_or_no(text).is_some() => Err(no_feedback()),
            Statement::Text(text) if self.is_review_object(text) => {
                let Parsed { value, losses } = self.json_in(text)?;
                self.review_object(&value, &losses)
            }
            Statement::Text(text) => self.feedback(|form| form.read_text(text, Purpose::Answer, self.limits)),
            Statement::Value(value) => self.review_object(value, self.losses),
            Statement::Stale | Statement::Unusable(_) => Err(no_feedback()),
        }
    }

    /// Other JSON can be the feedback itself, if that is typed or the JSON has the parameter's name.
    fn is_review_object(&self, text: &str) -> bool {
        let holds = |key| text::holds_key(text, key, self.limits);
        let is_feedback = !self.takes_free_text() || self.callable.and_then(Callable::wrapper).is_some_and(holds);
        holds("accept") || holds("feedback") || (!is_feedback && text::looks_like_json(text, self.limits))
    }

    fn review_object(&self, answer: &Value, losses: &Losses) -> Reading {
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
            (false, None) => Err(no_feedback()),
            (false, Some(value)) => match self.callable.and_then(Callable::wrapper) {
                Some(name) => self.feedback(|form| form.read_object(json!({name: value}), losses)),
                None => self.feedback(|form| form.read_value(value.clone(), losses)),
            },
        }
    }

    fn feedback(&self, read: impl FnOnce(&Form) -> Result<Value, Problem>) -> Reading {
        let Some(callable) = self.callable else { return Ok(None) };
        let feedback = read(&callable.form).map_err(|problem| problem.moved(callable.wrapper(), "feedback"))?;
        Ok(Some(Meaning::Value(feedback)))
    }
}

/// Whether a message can only be an answer, whatever the pause: a word such as `yes`, or a part that says so.
pub fn is_plainly_an_answer(message: &Message) -> bool {
    let is_word = |text: &str| words::is_known(text) || words::with_pause_id(text).is_some();
    let is_decision = |data: &Value| data["granted"].is_boolean() || data["accept"].is_boolean();
    message.text().is_some_and(|text| is_word(&text))
        || message.latest_turn().iter().any(|part| tag(part).is_some() || part.as_data().is_some_and(is_decision))
}

fn no_feedback() -> Problem {
    Problem::new("it does not say what to change")
}

fn stale() -> Problem {
    Problem::new("its `id` is not that of this question")
}

fn disagreement() -> Problem {
    Problem::new("its parts do not say the same; send the answer alone, as text or as data")
}
