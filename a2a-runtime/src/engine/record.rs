//! What is stored of a task. A change to these types is a change of the store's format.

use super::transcript::{Loop, Turn};
use crate::agent::caller::{Caller, Who};
use crate::protocol::{Content, Evidence, Failure, Metadata, Part, PauseKind, Said, Stage, TaskState, Timestamp};
use crate::store::{Head, Uuid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::Arc;

/// A task's row. It stays small however long the task's log grows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: Uuid,
    pub version: u64,
    pub context: String,
    pub owner: Caller,
    pub skill: Option<String>,
    pub state: TaskState,
    #[serde(with = "micros")]
    pub updated: Timestamp,
    pub phase: Phase,
    /// The latest progress message, for reads that skip the bulk of the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Arc<Said>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output_modes: Vec<String>,
    /// A digest of the last accepted answer and when it came, to catch a double click.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_answer: Option<(Uuid, Timestamp)>,
    /// Set if a model drives the task. `skill` is then that of its current call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Arc<Loop>>,
    pub counts: Counts,
    /// How many entries of the log are in pages.
    pub paged: u64,
    /// The entries after those. A short task never has a page.
    pub tail: Vec<Arc<Entry>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub messages: u32,
    pub evidence: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub drafts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_artifacts: bool,
    /// What counts against the limit on artifacts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub emitted: u64,
    /// Where in the log the last result or draft is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_output: Option<u64>,
    /// Roughly the bytes of the log but for its bulk, and of its tail.
    pub weight_without_bulk: u64,
    pub tail_weight: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running(Running),
    Paused(Arc<Paused>),
    Ended,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    pub step: String,
    pub stage: Stage,
    pub effect: Uuid,
    /// How often it was started.
    pub runs: u32,
    /// Whether the log's last [`Entry::Call`] is its own, so that it can start again after a crash.
    pub repeatable: bool,
}

/// Every kind of pause is a call that waits, and a rule for who may let it go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Paused {
    pub kind: PauseKind,
    pub effect: Uuid,
    pub expires: Timestamp,
    pub who: Who,
    pub call: Call,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub target: Target,
    /// A skill's arguments, or a resume method's state.
    pub fields: Value,
    /// As the method reads it: an object with the parameter's name.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub answer: Value,
    /// The place in the history of the message that gave the arguments or the answer.
    pub message: u32,
    /// The metadata of that message's request.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
    /// The effect id of a charge that failed, and so may have been made. Trying it again cannot cost twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsettled_charge: Option<Uuid>,
}

impl Call {
    pub fn new(target: Target, fields: Value, message: u32) -> Self {
        Self { target, fields, answer: Value::Null, message, metadata: Metadata::new(), unsettled_charge: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Skill(String),
    Resume(String),
    /// A turn of the model.
    Model,
}

impl Target {
    /// The stage in which it does its work.
    pub fn stage(&self) -> Stage {
        if *self == Self::Model { Stage::Model } else { Stage::Run }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Skill(name) | Self::Resume(name) => name,
            Self::Model => "model",
        }
    }
}

/// One item of a task's log. A snapshot folds them, and a stream replays them.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// From a caller.
    Message(Arc<Said>),
    /// A change of state. Its message is part of the history.
    Status {
        state: TaskState,
        #[serde(with = "micros")]
        at: Timestamp,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<Arc<Said>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<Failure>,
    },
    Progress {
        #[serde(with = "micros")]
        at: Timestamp,
        message: Arc<Said>,
    },
    Chunk {
        name: Arc<str>,
        part: Part,
        append: bool,
        last: bool,
    },
    /// A result or a draft, kept as a value so that later steps and tasks can read it typed.
    Output {
        value: Value,
        parts: OutputParts,
    },
    /// A failure's message as a last artifact, or some clients would take a half-made one for the result.
    FailureArtifact(String),
    Evidence(Evidence),
    /// An answer that was accepted, by which its retry is known.
    Receipt(Uuid),
    Call(Box<Call>),
    /// Of the request that gave a task to the model, for all of its calls.
    RequestMetadata(Metadata),
    /// A turn in which the model called tools.
    Turn(Box<Turn>),
    /// What came of the next of those calls.
    ToolResult(String),
}

/// Which parts an output is shown as.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputParts {
    None,
    Text,
    JsonText,
    Data(String),
    Both(String),
}

impl Entry {
    /// Whether a read that wants no artifacts can skip it.
    pub fn is_bulk(&self) -> bool {
        matches!(self, Self::Progress { .. } | Self::Chunk { .. } | Self::Output { .. } | Self::FailureArtifact(_))
    }

    /// The message that it adds to the history.
    pub fn history(&self) -> Option<&Arc<Said>> {
        match self {
            Self::Message(message) | Self::Status { message: Some(message), .. } => Some(message),
            _ => None,
        }
    }

    /// The bytes of what a caller or a skill put in it.
    pub fn size(&self) -> u64 {
        match self {
            Self::Message(message) => message.size(),
            Self::Status { message, failure, .. } => {
                message.as_deref().map_or(0, Said::size) + failure.as_ref().map_or(0, json_size)
            }
            Self::Progress { message, .. } => message.message().parts.iter().map(part_size).sum(),
            Self::Chunk { part, .. } => part_size(part),
            Self::Output { value: Value::String(text), .. } | Self::FailureArtifact(text) | Self::ToolResult(text) => {
                text.len() as u64
            }
            Self::Output { value, .. } => json_size(value),
            Self::Call(call) => json_size(call),
            Self::RequestMetadata(metadata) => json_size(metadata),
            Self::Turn(turn) => json_size(turn),
            Self::Evidence(_) | Self::Receipt(_) => 0,
        }
    }
}

pub fn part_size(part: &Part) -> u64 {
    let content = match &part.content {
        Content::Text(text) | Content::Url(text) => text.len() as u64,
        Content::Raw(bytes) => bytes.len() as u64,
        Content::Data(data) => json_size(data),
    };
    content + if part.metadata.is_empty() { 0 } else { json_size(&part.metadata) }
}

fn json_size(value: &impl Serialize) -> u64 {
    struct Counter(u64);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

impl Record {
    pub fn log_length(&self) -> u64 {
        self.paged + self.tail.len() as u64
    }

    pub fn paused(&self) -> Option<&Arc<Paused>> {
        if let Phase::Paused(paused) = &self.phase { Some(paused) } else { None }
    }

    pub fn running(&self) -> Option<&Running> {
        if let Phase::Running(running) = &self.phase { Some(running) } else { None }
    }

    /// The scope whose holders may answer the pause.
    pub fn approver(&self) -> Option<&str> {
        if let Who::Scope(scope) = &self.paused()?.who { Some(scope) } else { None }
    }

    pub fn head(&self) -> Head {
        Head {
            id: self.id,
            version: self.version,
            owner: self.owner.key().into(),
            context: self.context.clone(),
            state: self.state,
            updated: self.updated,
            expires: self.paused().map(|paused| paused.expires),
            approver: self.approver().map(Into::into),
        }
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1000);
    serde_json::to_writer(&mut bytes, value).expect("stored types have only string keys");
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    // A value that came in at the nesting limit lies a few levels deeper here.
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
}

/// Cheaper than the wire format, and keeps what that rounds away, by which lists are ordered.
mod micros {
    use super::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Timestamp, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_i64(time.as_micros())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Timestamp, D::Error> {
        i64::deserialize(input).map(Timestamp::from_micros)
    }
}
