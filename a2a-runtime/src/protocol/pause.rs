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
///
/// An agent of another toolkit says less. Its pause has no method, no expiry, and mostly no effect id or schema.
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
    /// The answer's JSON Schema, or `null` if there is none.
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
    /// Whether it waits for someone other than the task's owner.
    pub is_for_approver: bool,
    /// Whether the answer must be marked as a person's.
    pub is_for_person: bool,
    /// Whether the skill is `transient`, so that an answer which lets it go on must bring its arguments again.
    pub needs_replay: bool,
    pub(crate) context_id: Option<String>,
    /// Tells it from the task's other pauses.
    pub(crate) mark: String,
}

impl Pause {
    /// The pause that a status message announces, if it announces one.
    pub fn of(message: &Message) -> Option<Self> {
        let continuation = message.metadata.get("continuation")?;
        let effect_id: String = continuation["effectId"].as_str()?.into();
        Some(Self {
            task_id: message.task_id.clone()?,
            method: continuation["tool"].as_str()?.into(),
            mark: effect_id.clone(),
            question: message.parts.last()?.as_text()?.into(),
            schema: message.parts.first()?.as_data()?.clone(),
            expires_at: Timestamp::deserialize(message.metadata.get("expiresAt")?).ok()?,
            asked_by: message.metadata.get("askedBy").and_then(Value::as_str).map(Into::into),
            takes_files: message.metadata.contains_key("files"),
            is_for_approver: message.metadata.contains_key("waitsFor"),
            needs_replay: message.metadata.contains_key("needsReplay"),
            effect_id,
            ..Self::in_words(message, PauseKind::deserialize(&continuation["kind"]).ok()?)
        })
    }

    /// What the parts of a status message say, without its metadata.
    pub(super) fn in_words(message: &Message, kind: PauseKind) -> Self {
        let tagged =
            message.parts.iter().filter_map(|part| Some((part.as_data()?, part.metadata.get(STRUCTURED_INPUT)?)));
        let (schema, tag) =
            tagged.into_iter().find(|(_, tag)| tag["type"] == "input_schema").unwrap_or((&Value::Null, &Value::Null));
        let shown = message.parts.iter().filter(|part| !part.metadata.contains_key(STRUCTURED_INPUT));
        Self {
            task_id: message.task_id.clone().unwrap_or_default(),
            kind,
            method: String::new(),
            effect_id: tag["id"].as_str().unwrap_or_default().into(),
            question: message.text().unwrap_or_default().into(),
            schema: schema.clone(),
            expires_at: Timestamp::from_micros(i64::MAX),
            shown: shown.filter_map(Part::as_data).cloned().collect(),
            files: message.parts.iter().filter_map(File::of).collect(),
            asked_by: None,
            takes_files: false,
            is_for_approver: false,
            is_for_person: tag["answer_from"] == "person",
            needs_replay: false,
            context_id: message.context_id.clone(),
            mark: String::new(),
        }
    }

    /// Whether it is the pause that had this mark. Some agents move its message to the history as they take the answer,
    /// which leaves only the mark's end.
    pub(crate) fn is_marked(&self, mark: Option<&str>) -> bool {
        mark.is_some_and(|mark| mark == self.mark || (self.mark.starts_with(' ') && mark.ends_with(&self.mark)))
    }

    /// Whether an agent of this toolkit has made it.
    pub(crate) fn is_of_this_toolkit(&self) -> bool {
        !self.method.is_empty()
    }

    /// The parts of an answer that only this pause takes, as far as its agent can tell.
    pub(crate) fn parts_of_answer(&self, answer: Value) -> Vec<Part> {
        let id = Some(&self.effect_id).filter(|id| !id.is_empty());
        let bound = |answer| {
            let tag = [("type", "structured_input")].into_iter().chain(id.map(|id| ("id", &**id)));
            Part::tagged(answer, tag.collect())
        };
        match (self.takes_files.then(|| File::parts_of(answer.get("feedback").unwrap_or(&answer))), answer) {
            (Some(Ok(files)), _) => [bound(json!({}))].into_iter().chain(files).collect(),
            (_, Value::String(text)) if self.schema.is_null() => vec![Part::text(text)],
            (_, answer) if self.schema.is_null() => vec![Part::data(answer)],
            (_, answer) => vec![bound(answer)],
        }
    }
}

impl Message {
    /// Makes an answer to a `transient` skill's pause bring the arguments and files of its call again.
    #[cfg(any(feature = "client", feature = "mcp"))]
    pub(crate) fn replay(&mut self, pause: &Pause, call: &Self) {
        let answer = self.parts.first().and_then(Part::as_data).cloned().unwrap_or_default();
        if answer["granted"] == false {
            return;
        }
        let in_text = || {
            let text = call.text()?;
            Some(
                serde_json::from_str(&text)
                    .ok()
                    .filter(|json: &Value| json.get("skill").is_some())
                    .unwrap_or(text.into()),
            )
        };
        let mut input = call.parts.iter().find_map(Part::as_data).cloned().or_else(in_text).unwrap_or(json!({}));
        input.as_object_mut().map(|arguments| arguments.remove("skill"));
        let continuation =
            json!({"kind": pause.kind, "tool": pause.method, "effectId": pause.effect_id, "input": input});
        let approval = (pause.kind == PauseKind::Approval).then_some(answer);
        self.metadata.insert("resume".into(), json!({"continuation": continuation, "approval": approval}));
        self.parts.extend(call.files().cloned());
    }
}

impl Part {
    /// Says of an answer's data part that a person has given it.
    pub(crate) fn mark_as_persons(&mut self) {
        if let Some(Value::Object(tag)) = self.metadata.get_mut(STRUCTURED_INPUT) {
            tag.insert("answered_by".into(), "person".into());
        }
    }

    /// A data part with a tag of the structured-input extension.
    pub(crate) fn tagged(data: Value, tag: Value) -> Self {
        let mut part = Self::data(data);
        part.metadata.insert(STRUCTURED_INPUT.into(), tag);
        part
    }
}
