//! What comes back from another agent.

use super::reply::Reply;
use crate::protocol::{Artifact, Event, Failure, File, Message, Part, Role, Task};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a resume method takes as its `#[result]`: the other agent's result, or why there is none.
pub type Delegated<T = PeerOutput> = Result<T, PeerError>;

/// All that another agent has given back, for a call whose result has no type.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PeerOutput {
    /// The artifacts of its task.
    pub artifacts: Vec<Artifact>,
    /// Its direct reply, or else its last word in the task.
    pub message: Option<Message>,
    /// Whether it is a task of this toolkit, whose typed result is the artifact `output` or nothing.
    pub(crate) is_own: bool,
}

impl PeerOutput {
    /// `None` for an event that is neither a task nor a direct reply.
    pub(crate) fn of(reply: Event) -> Option<Self> {
        match reply {
            Event::Message(message) => Some(Self { message: Some(message), ..Self::default() }),
            Event::Task(Task { artifacts, status, mut history, metadata, .. }) => Some(Self {
                is_own: metadata.get("evidence").is_some_and(|evidence| evidence[0].get("effectId").is_some()),
                artifacts,
                message: status.message.or(history.pop().filter(|last| last.role == Role::Agent)),
            }),
            _ => None,
        }
    }

    /// The parts of its result: those of the artifact `output`, or else of all artifacts, or else of the message.
    pub fn parts(&self) -> Vec<&Part> {
        match (self.artifacts.iter().find(|artifact| artifact.name == "output"), &self.message) {
            (Some(output), _) => output.parts.iter().collect(),
            (None, Some(message)) if self.artifacts.is_empty() => message.parts.iter().collect(),
            (None, _) => self.artifacts.iter().flat_map(|artifact| &artifact.parts).collect(),
        }
    }

    /// The text of those parts. Chunks of one artifact are joined as they are, and artifacts by a newline.
    pub fn text(&self) -> String {
        let join = |parts: &[Part]| parts.iter().filter_map(Part::as_text).collect::<String>();
        match self.artifacts.iter().find(|artifact| artifact.name == "output") {
            Some(output) => join(&output.parts),
            None if self.artifacts.is_empty() => {
                self.message.as_ref().and_then(Message::text).unwrap_or_default().into()
            }
            None => {
                let texts = self.artifacts.iter().map(|artifact| join(&artifact.parts)).filter(|text| !text.is_empty());
                texts.collect::<Vec<_>>().join("\n")
            }
        }
    }

    /// The files among those parts.
    pub fn files(&self) -> Vec<File> {
        self.parts().into_iter().filter_map(File::of).collect()
    }
}

/// Why a delegation has no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{} ({})", failure.message, failure.code)]
#[non_exhaustive]
pub struct PeerError {
    /// What went wrong.
    pub kind: PeerErrorKind,
    /// The peer's own failure, if it has published one. Otherwise its code is the kind's name in snake case.
    pub failure: Box<Failure>,
    /// The peer's task, if one is known.
    pub task_id: Option<String>,
}

/// The error type of a [`PeerCall`](crate::PeerCall) that knows none of its agent's errors. It has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, thiserror::Error)]
pub enum NoPublicError {}

/// The ways in which a delegation ends with no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PeerErrorKind {
    /// The peer's task failed.
    Failed,
    /// The peer rejected the task, or an approval in it was denied.
    Rejected,
    /// The peer's task was canceled, or the peer no longer has it.
    Canceled,
    /// The peer refused the call, as for bad arguments or credentials. Nothing ran.
    Refused,
    /// The peer asked a question that could not be passed on, so its task is being canceled.
    Paused,
    /// The call may or may not have reached a peer that would not know it again, so it was not repeated.
    UnknownFate,
    /// The peer's reply is too large or is not valid A2A, or its result is of another type. The call has run, or may have.
    Unreadable,
    /// The chain of delegations that led here is too long, so nothing was sent.
    TooDeep,
}

impl PeerError {
    /// An error whose code is its kind's. It is also for calling a resume method directly in a test.
    pub fn new(kind: PeerErrorKind, message: impl Into<String>) -> Self {
        Self { kind, failure: Failure::new(json!(kind).as_str().unwrap_or_default(), message).into(), task_id: None }
    }

    /// Its failure as one of the peer's public errors, such as an enum that was generated from the peer's card.
    pub fn read_as<E: DeserializeOwned>(&self) -> Option<E> {
        let is_peers_own = matches!(self.kind, PeerErrorKind::Failed | PeerErrorKind::Rejected);
        is_peers_own.then(|| read_failure(&self.failure))?
    }
}

pub(crate) fn read_failure<E: DeserializeOwned>(failure: &Failure) -> Option<E> {
    read_value(&json!(failure)).ok()
}

/// How one delegated call ended, as it is kept until its method runs. Its JSON is part of the stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PeerEnding {
    Output { artifacts: Vec<Artifact>, message: Box<Option<Message>>, is_own: bool, task: Option<String> },
    Error(PeerError),
}

impl PeerEnding {
    pub(crate) fn read<T: Received>(self) -> Delegated<T> {
        match self {
            Self::Error(error) => Err(error),
            Self::Output { artifacts, message, is_own, task } => {
                T::from_output(PeerOutput { artifacts, message: *message, is_own }).map_err(|cause| {
                    let problem = format!("The peer's result is not of the type that was expected: {cause}.");
                    PeerError { task_id: task, ..PeerError::new(PeerErrorKind::Unreadable, problem) }
                })
            }
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from an agent's reply",
    label = "needs `Deserialize`",
    note = "add `#[derive(serde::Deserialize)]` to the type"
)]
pub trait Received: Sized {
    fn from_output(output: PeerOutput) -> Result<Self, String>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Received for T {
    fn from_output(mut output: PeerOutput) -> Result<T, String> {
        if output.is_own {
            output.artifacts.retain(|artifact| artifact.name == "output");
            output.message = None;
        }
        let (parts, text, files) = (output.parts(), output.text(), output.files());
        let mut data = parts.iter().filter_map(|part| part.as_data());
        let as_json =
            || serde_json::from_str(&text).map_err(|cause| cause.to_string()).and_then(|json| read_value(&json));
        let nothing = || read_value(&Value::Null).or_else(|_| read_value(&json!([])));
        match (data.next(), data.next()) {
            (Some(_), Some(_)) => Err("it has several data parts".into()),
            (Some(data), None) => read_value(data),
            _ if !files.is_empty() => read_value(&json!(files)).or_else(|cause| match &files[..] {
                [only] => read_value(&json!(only)),
                _ => Err(cause),
            }),
            _ if parts.is_empty() => nothing(),
            // JSON's `null` comes as text alone, and so does all but an object in A2A 0.3.
            _ if text == "null\n" => as_json().or_else(|_| read_value(&text.as_str().into())),
            // `()` leaves its preview behind.
            _ => read_value(&text.as_str().into()).or_else(|cause| as_json().or_else(|_| unit().ok_or(cause))),
        }
    }
}

/// `()`, but not the `None` of an `Option`, which would hide a result of the wrong type.
fn unit<T: DeserializeOwned>() -> Option<T> {
    T::deserialize(Value::Null).ok().filter(|_| size_of::<T>() == 0)
}

/// An agent that keeps data as protobuf writes every number as a float, so `3.0` is read as `3` where that fits better.
fn read_value<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    fn with_integers(value: &Value) -> Value {
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        match (value, value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0 && number.abs() < EXACT)) {
            (_, Some(whole)) => (whole as i64).into(),
            (Value::Array(items), _) => items.iter().map(with_integers).collect(),
            (Value::Object(fields), _) => fields.iter().map(|(name, field)| (name, with_integers(field))).collect(),
            (other, None) => other.clone(),
        }
    }
    T::deserialize(value).or_else(|_| T::deserialize(with_integers(value))).map_err(|cause| cause.to_string())
}

#[diagnostic::do_not_recommend]
impl Received for PeerOutput {
    fn from_output(output: PeerOutput) -> Result<Self, String> {
        Ok(output)
    }
}

#[diagnostic::do_not_recommend]
impl Received for Reply {
    fn from_output(output: PeerOutput) -> Result<Self, String> {
        Ok(Self(output.parts().into_iter().cloned().collect()))
    }
}
