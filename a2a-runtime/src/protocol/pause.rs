use super::{Message, Part, STRUCTURED_INPUT, Timestamp};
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
}

impl Pause {
    /// The pause that a status message announces, if it announces one.
    pub fn of(message: &Message) -> Option<Self> {
        let continuation = message.metadata.get("continuation")?;
        Some(Self {
            task_id: message.task_id.clone()?,
            kind: PauseKind::deserialize(&continuation["kind"]).ok()?,
            method: continuation["tool"].as_str()?.into(),
            effect_id: continuation["effectId"].as_str()?.into(),
            question: message.parts.last()?.as_text()?.into(),
            schema: message.parts.first()?.as_data()?.clone(),
            expires_at: Timestamp::deserialize(message.metadata.get("expiresAt")?).ok()?,
        })
    }
}

impl Part {
    /// A data part with a tag of the structured-input extension.
    pub(crate) fn tagged(data: Value, tag: Value) -> Self {
        let mut part = Self::data(data);
        part.metadata.insert(STRUCTURED_INPUT.into(), tag);
        part
    }

    /// An answer that only the pause with this effect id takes.
    pub(crate) fn answer(effect_id: &str, answer: Value) -> Self {
        Self::tagged(answer, json!({"type": "structured_input", "id": effect_id}))
    }
}
