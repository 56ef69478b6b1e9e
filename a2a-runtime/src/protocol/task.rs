use super::{Message, Metadata, Part, Pause, PauseKind, Timestamp, spelling, time};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// A unit of work, as a caller sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Task {
    /// Made by the server.
    #[serde(deserialize_with = "spelling::or_default")]
    pub id: String,
    /// The conversation that it belongs to.
    #[serde(alias = "context_id", deserialize_with = "spelling::or_default")]
    pub context_id: String,
    /// Where it stands.
    #[serde(deserialize_with = "spelling::object_or_default")]
    pub status: TaskStatus,
    /// What it has made. The skill's return value is the one named `output`.
    #[serde(deserialize_with = "spelling::or_default", skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    /// Its messages, oldest first.
    #[serde(deserialize_with = "spelling::or_default", skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    /// Holds `evidence` and, after a failure, `error`.
    #[serde(deserialize_with = "spelling::or_default", skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

impl Task {
    /// What the task waits for, if it is paused.
    pub fn pause(&self) -> Option<Pause> {
        let own = || Pause::of(self.status.message.as_ref()?);
        self.status.state.is_paused().then(|| own().unwrap_or_else(|| self.pause_of_any_agent()))
    }

    /// An agent of another toolkit has at most the schema of the structured-input extension.
    fn pause_of_any_agent(&self) -> Pause {
        let (status, message) = (&self.status, self.status.message.clone().unwrap_or_default());
        let kind = if status.state == TaskState::AuthRequired { PauseKind::Auth } else { PauseKind::Input };
        // In milliseconds, which is all that is left of a time once the task has been written again.
        let time = status.timestamp.map(|time| time.as_micros() / 1000);
        let mark = format!("{}{:.200} {time:?}", message.message_id, message.text().unwrap_or_default());
        let message = Message { task_id: Some(self.id.clone()), context_id: Some(self.context_id.clone()), ..message };
        Pause { mark, ..Pause::in_words(&message, kind) }
    }

    /// Why the task failed or was rejected, if it did.
    pub fn failure(&self) -> Option<Failure> {
        Failure::deserialize(self.metadata.get("error")?).ok()
    }
}

/// A task's state and the message that goes with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskStatus {
    /// The state.
    pub state: TaskState,
    /// A question, a progress report or the reason for a failure.
    #[serde(deserialize_with = "spelling::object", skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    /// When the status was recorded.
    #[serde(deserialize_with = "time::if_readable", skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
}

/// The stage of a task's life. The numbers are the specification's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TaskState {
    /// Not given.
    #[default]
    Unspecified = 0,
    /// Accepted but not begun. This runtime begins a task as it accepts it.
    Submitted = 1,
    /// A step is running, or the task waits for a time or a signal.
    Working = 2,
    /// Finished with a result.
    Completed = 3,
    /// Finished with an error.
    Failed = 4,
    /// Finished because it was canceled or its pause expired.
    Canceled = 5,
    /// Paused for an answer.
    InputRequired = 6,
    /// Finished because the request was refused or an approval denied.
    Rejected = 7,
    /// Paused for a credential.
    AuthRequired = 8,
}

const STATE_NAMES: [&str; 9] = [
    "TASK_STATE_UNSPECIFIED",
    "TASK_STATE_SUBMITTED",
    "TASK_STATE_WORKING",
    "TASK_STATE_COMPLETED",
    "TASK_STATE_FAILED",
    "TASK_STATE_CANCELED",
    "TASK_STATE_INPUT_REQUIRED",
    "TASK_STATE_REJECTED",
    "TASK_STATE_AUTH_REQUIRED",
];

impl TaskState {
    /// Every state, in the order of its number.
    pub const ALL: [Self; 9] = {
        use TaskState::*;
        [Unspecified, Submitted, Working, Completed, Failed, Canceled, InputRequired, Rejected, AuthRequired]
    };

    /// Whether the task has finished, and so will never change.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }

    /// Whether the task waits for its caller.
    pub fn is_paused(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }

    /// The name on the wire, such as `TASK_STATE_WORKING`.
    pub fn as_str(self) -> &'static str {
        STATE_NAMES[self as usize]
    }
}

impl Serialize for TaskState {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for TaskState {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::ALL[spelling::enum_index(input, &STATE_NAMES)?])
    }
}

/// Something that a task made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    /// Unique within the task.
    #[serde(alias = "artifact_id", deserialize_with = "spelling::or_default")]
    pub artifact_id: String,
    /// Its name.
    #[serde(deserialize_with = "spelling::or_default")]
    pub name: String,
    /// Its content.
    #[serde(deserialize_with = "spelling::or_default")]
    pub parts: Vec<Part>,
}

/// One item of a stream. A reply to `SendMessage` is one of the first two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "SpelledEvent")]
pub enum Event {
    /// The task as it stands.
    Task(Task),
    /// A direct reply, with no task.
    Message(Message),
    /// A change of status.
    StatusUpdate(StatusUpdate),
    /// An artifact, or a chunk of one.
    ArtifactUpdate(ArtifactUpdate),
}

/// An enum would refuse unknown fields, and the unset members that some senders write as `null`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an event object")]
struct SpelledEvent {
    task: Option<Task>,
    message: Option<Message>,
    #[serde(alias = "status_update")]
    status_update: Option<StatusUpdate>,
    #[serde(alias = "artifact_update")]
    artifact_update: Option<ArtifactUpdate>,
}

impl TryFrom<SpelledEvent> for Event {
    type Error = &'static str;

    fn try_from(event: SpelledEvent) -> Result<Self, Self::Error> {
        match (event.task, event.message, event.status_update, event.artifact_update) {
            (Some(task), None, None, None) => Ok(Self::Task(task)),
            (None, Some(message), None, None) => Ok(Self::Message(message)),
            (None, None, Some(update), None) => Ok(Self::StatusUpdate(update)),
            (None, None, None, Some(update)) => Ok(Self::ArtifactUpdate(update)),
            _ => Err("an event holds one of `task`, `message`, `statusUpdate` and `artifactUpdate`"),
        }
    }
}

/// A change of a task's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatusUpdate {
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "spelling::or_default")]
    pub task_id: String,
    /// Its context.
    #[serde(alias = "context_id", deserialize_with = "spelling::or_default")]
    pub context_id: String,
    /// The new status.
    #[serde(deserialize_with = "spelling::object_or_default")]
    pub status: TaskStatus,
    /// One item of `evidence` or, at a pause or the end, the task's whole metadata.
    #[serde(deserialize_with = "spelling::or_default", skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

/// An artifact, or a chunk of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ArtifactUpdate {
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "spelling::or_default")]
    pub task_id: String,
    /// Its context.
    #[serde(alias = "context_id", deserialize_with = "spelling::or_default")]
    pub context_id: String,
    /// The new content.
    #[serde(deserialize_with = "spelling::object_or_default")]
    pub artifact: Artifact,
    /// Whether it adds to the artifact with this id. If not, it replaces it.
    #[serde(deserialize_with = "spelling::or_default")]
    pub append: bool,
    /// Whether the artifact is now whole.
    #[serde(alias = "last_chunk", deserialize_with = "spelling::or_default")]
    pub last_chunk: bool,
}

/// Why a task failed or was rejected: its `metadata.error`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Stable, for programs.
    pub code: String,
    /// For people and models.
    pub message: String,
    /// The fields of a public error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Failure {
    /// A failure with no data.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), data: None }
    }
}

/// One thing that happened in a task: an item of its `metadata.evidence`. It holds no payload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Evidence {
    /// Its place in the task's list, from 1.
    pub seq: u32,
    /// The skill or resume method.
    pub step: String,
    /// The part of the step.
    pub stage: Stage,
    /// How that part went.
    pub outcome: Outcome,
    /// Whether it has failed only because its task was canceled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub canceled: bool,
    /// The step's effect id.
    pub effect_id: String,
    /// Who answered: a caller's id, `anonymous` or `host`. An id that could be mistaken for those is `caller:<id>`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// In a delegation, the host's name for the other agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<String>,
    /// That agent's task, once it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer_task_id: Option<String>,
}

/// A part of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// A turn of the model.
    Model,
    /// The wait for an approval.
    Approval,
    /// The charge to the budget.
    Budget,
    /// The method's body.
    Run,
    /// A call of another agent, whose result the method waits for.
    Delegate,
    /// A cancel by an operator or the host, whom `by` names.
    Cancel,
}

/// How a stage went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// It began.
    Started,
    /// It succeeded.
    Ok,
    /// It paused the task.
    Paused,
    /// It was refused.
    Denied,
    /// It failed or was cut off.
    Failed,
}
