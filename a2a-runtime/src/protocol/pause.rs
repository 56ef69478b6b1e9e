use super::{File, Message, Part, STRUCTURED_INPUT, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a pause waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PauseKind {
    /// The answer to a question.
    Input,
    /// A grant or a denial.
    Approval,
    /// Acceptance of a draft, or feedback on it.
    Review,
    /// A credential that arrives by another channel.
    Auth,
    /// Room in the budget.
    Budget,
    /// The model's provider, or leave to take more turns.
    Model,
}

/// A pause, read from a task's status message.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pause {
    /// The task that waits.
    pub task_id: String,
    /// What it waits for.
    pub kind: PauseKind,
    /// The skill or resume method that the answer leads to.
    pub method: String,
    /// Binds an answer to this pause. The step that follows runs under it.
    pub effect_id: String,
    /// The question, and how to answer it in text.
    pub question: String,
    /// The answer's JSON Schema.
    pub schema: Value,
    /// When the task is canceled for want of an answer, or goes on without one if the pause has a deadline.
    pub expires_at: Timestamp,
    /// The data that the question shows.
    pub shown: Vec<Value>,
    /// The files that come with the question.
    pub files: Vec<File>,
    /// The id of the task's owner, if the pause waits for someone else.
    pub asked_by: Option<String>,
    /// Whether the answer is made of files.
    pub takes_files: bool,
}

impl Pause {
    /// The pause that a status message announces, if it announces one.
    pub fn of(message: &Message) -> Option<Self> {
        let continuation = message.metadata.get("continuation")?;
        let shown = message.parts.iter().filter(|part| !part.metadata.contains_key(STRUCTURED_INPUT));
        Some(Self {
            task_id: message.task_id.clone()?,
            kind: PauseKind::deserialize(&continuation["kind"]).ok()?,
            method: continuation["tool"].as_str()?.into(),
            effect_id: continuation["effectId"].as_str()?.into(),
            question: message.parts.last()?.as_text()?.into(),
            schema: message.parts.first()?.as_data()?.clone(),
            expires_at: Timestamp::deserialize(message.metadata.get("expiresAt")?).ok()?,
            shown: shown.filter_map(Part::as_data).cloned().collect(),
            files: message.parts.iter().filter_map(File::of).collect(),
            asked_by: message.metadata.get("askedBy").and_then(Value::as_str).map(Into::into),
            takes_files: message.metadata.contains_key("files"),
        })
    }

    /// The parts of an answer that only this pause takes.
    pub(crate) fn parts_of_answer(&self, answer: Value) -> Vec<Part> {
        let bound = |answer| Part::tagged(answer, json!({"type": "structured_input", "id": self.effect_id}));
        let files = answer.get("feedback").unwrap_or(&answer);
        match self.takes_files.then(|| File::parts_of(files)) {
            Some(Ok(files)) => [bound(json!({}))].into_iter().chain(files).collect(),
            _ => vec![bound(answer)],
        }
    }
}

impl Part {
    /// A data part with a tag of the structured-input extension.
    pub(crate) fn tagged(data: Value, tag: Value) -> Self {
        let mut part = Self::data(data);
        part.metadata.insert(STRUCTURED_INPUT.into(), tag);
        part
    }
}
