//! A task's log, folded into the task that callers see.

use super::approvers::PastAnswer;
use super::artifacts::Artifacts;
use super::entry::{Entry, Json, Lane};
use super::format::Unreadable;
use super::overview::Overview;
use super::record::Record;
use crate::protocol::json::Verbatim;
use crate::protocol::{
    Error, Evidence, Failure, Message, Metadata, Part, Role, Task, TaskState, TaskStatus, Timestamp, json,
};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::VecDeque;
use uuid::Uuid;

/// How much of a task to show.
#[derive(Clone, Copy)]
pub struct View {
    /// The most messages of the history.
    pub history: usize,
    pub artifacts: bool,
    pub evidence: bool,
}

impl View {
    pub const WHOLE: Self = Self { history: usize::MAX, artifacts: true, evidence: true };
    /// All that an approver sees.
    pub const STATUS: Self = Self { history: 0, artifacts: false, evidence: false };

    pub fn shows(self, lane: u8) -> bool {
        let lanes = [(Lane::Messages, true), (Lane::Artifacts, self.artifacts), (Lane::Evidence, self.evidence)];
        lanes.into_iter().any(|(known, is_shown)| is_shown && known as u8 == lane)
    }

    pub fn with_history(field: &str, length: Option<i32>) -> Result<Self, Error> {
        let history = length.map_or(Ok(usize::MAX), usize::try_from);
        Ok(Self { history: history.map_err(|_| Error::invalid(field, "must not be negative"))?, ..Self::WHOLE })
    }
}

/// [`json::write_reply`] writes it as a [`Task`], with its messages as the JSON that was stored.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub id: Uuid,
    context_id: String,
    status: Status,
    #[serde(skip_serializing_if = "Artifacts::is_left_out")]
    pub artifacts: Artifacts,
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    history: VecDeque<Verbatim>,
    #[serde(skip_serializing_if = "Trail::is_empty")]
    pub metadata: Trail,
    /// How much of the evidence came before the last status.
    #[serde(skip)]
    pub settled_evidence: usize,
}

#[derive(Serialize)]
struct Status {
    state: TaskState,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Verbatim>,
    timestamp: Timestamp,
}

/// A task's metadata.
#[derive(Clone, Default, Serialize)]
pub struct Trail {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// For operators.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overview: Option<Box<Overview>>,
}

impl Trail {
    fn is_empty(&self) -> bool {
        self.error.is_none() && self.evidence.is_empty() && self.overview.is_none()
    }

    pub fn to_metadata(&self) -> Metadata {
        if let Value::Object(metadata) = json!(self) { metadata } else { Metadata::new() }
    }
}

impl Snapshot {
    /// The task before any entry has been added.
    pub fn of(record: &Record) -> Self {
        Self {
            id: record.id,
            context_id: record.context.clone(),
            status: Status {
                state: record.state,
                message: record.progress.clone().map(Verbatim),
                timestamp: record.updated,
            },
            artifacts: Artifacts::default(),
            history: VecDeque::new(),
            metadata: Trail::default(),
            settled_evidence: 0,
        }
    }

    /// All that an approver still sees of a task: what came of its answer.
    pub fn of_answer(record: &Record, answer: &PastAnswer) -> Self {
        let outcome = answer.granted.map_or("answered", |granted| if granted { "granted" } else { "denied" });
        let message = Message {
            message_id: answer.effect.into(),
            context_id: Some(record.context.clone()),
            task_id: Some(record.id.into()),
            role: Role::Agent,
            parts: vec![Part::text(format!(
                "You have {outcome} this request. What follows is for the task's owner to see."
            ))],
            metadata: Metadata::from_iter([(
                "answered".into(),
                json!({"effectId": answer.effect, "outcome": outcome}),
            )]),
            ..Message::default()
        };
        let status =
            Status { state: answer.state, message: Some(Verbatim(json::to_text(&message))), timestamp: answer.at };
        Self { status, ..Self::of(record) }
    }

    /// Takes the entries of each lane in order. The lanes may come in any.
    pub fn add(&mut self, record: &Record, view: View, position: u64, entry: &Entry) -> Result<(), Unreadable> {
        if let Some(message) = entry.history().filter(|_| view.history > 0) {
            if self.history.len() == view.history {
                self.history.pop_front();
            }
            self.history.push_back(Verbatim(message.0.into()));
        }
        match entry {
            Entry::Status { message, failure, .. } if position == record.positions.last_status => {
                if record.progress.is_none() {
                    self.status.message = message.map(|message| Verbatim(message.0.into()));
                }
                self.metadata.error = failure.map(Json::read).transpose()?;
            }
            Entry::Evidence(evidence) if view.evidence => {
                self.metadata.evidence.push(evidence.into());
                self.settled_evidence += usize::from(position < record.positions.last_status);
            }
            _ if view.artifacts && position >= record.positions.artifacts_from => {
                self.artifacts.add(record.id, entry)?
            }
            _ => {}
        }
        Ok(())
    }

    pub fn history_length(&self) -> usize {
        self.history.len()
    }

    pub fn status_message(&self) -> Result<Option<Message>, Unreadable> {
        self.status.message.as_ref().map(|message| Json(&message.0).read()).transpose()
    }

    pub fn set_status_message(&mut self, message: &Message) {
        self.status.message = Some(Verbatim(json::to_text(message)));
    }

    pub fn into_task(self) -> Result<Task, Unreadable> {
        let Status { state, timestamp, .. } = self.status;
        Ok(Task {
            id: self.id.into(),
            status: TaskStatus { state, message: self.status_message()?, timestamp: Some(timestamp) },
            context_id: self.context_id,
            artifacts: self.artifacts.into_list(),
            history: self.history.into_iter().map(|message| Json(&message.0).read()).collect::<Result<_, _>>()?,
            metadata: self.metadata.to_metadata(),
        })
    }
}
