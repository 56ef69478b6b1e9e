use super::{Message, Metadata, Task, TaskState, Timestamp, spelling, time};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The parameters of `SendMessage` and `SendStreamingMessage`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SendRequest {
    /// Always refused, since the card declares no tenant.
    #[serde(deserialize_with = "spelling::text", skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// The message. Required.
    #[serde(deserialize_with = "spelling::object")]
    pub message: Option<Message>,
    /// How to reply.
    #[serde(deserialize_with = "spelling::object_or_default")]
    pub configuration: Configuration,
    /// Passed to the skill.
    #[serde(deserialize_with = "spelling::or_default", skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

/// How the caller wants its reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Configuration {
    /// The media types that it can read.
    #[serde(
        alias = "accepted_output_modes",
        deserialize_with = "spelling::or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub accepted_output_modes: Vec<String>,
    /// Where to send the task's updates.
    #[serde(
        alias = "task_push_notification_config",
        deserialize_with = "spelling::object",
        skip_serializing_if = "Option::is_none"
    )]
    pub task_push_notification_config: Option<PushConfig>,
    /// The most messages of history to return.
    #[serde(alias = "history_length", deserialize_with = "spelling::integer", skip_serializing_if = "Option::is_none")]
    pub history_length: Option<i32>,
    /// Whether to reply before the task pauses or ends.
    #[serde(alias = "return_immediately", deserialize_with = "spelling::or_default")]
    pub return_immediately: bool,
}

/// The parameters of `GetTask`, `CancelTask` and `SubscribeToTask`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskRequest {
    /// Always refused, since the card declares no tenant.
    #[serde(deserialize_with = "spelling::text")]
    pub tenant: Option<String>,
    /// The task.
    #[serde(deserialize_with = "spelling::or_default")]
    pub id: String,
    /// The most messages of history to return.
    #[serde(alias = "history_length", deserialize_with = "spelling::integer")]
    pub history_length: Option<i32>,
}

/// The parameters of `ListTasks`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListRequest {
    /// Always refused, since the card declares no tenant.
    #[serde(deserialize_with = "spelling::text")]
    pub tenant: Option<String>,
    /// Only tasks of this context.
    #[serde(alias = "context_id", deserialize_with = "spelling::text")]
    pub context_id: Option<String>,
    /// Only tasks in this state, unless it is unspecified.
    pub status: TaskState,
    /// The most tasks to return; 50 if unset.
    #[serde(alias = "page_size", deserialize_with = "spelling::integer")]
    pub page_size: Option<i32>,
    /// The previous page's `next_page_token`.
    #[serde(alias = "page_token", deserialize_with = "spelling::text")]
    pub page_token: Option<String>,
    /// The most messages of history to return for each task.
    #[serde(alias = "history_length", deserialize_with = "spelling::integer")]
    pub history_length: Option<i32>,
    /// Only tasks whose status is this recent.
    #[serde(alias = "status_timestamp_after", deserialize_with = "time::optional")]
    pub status_timestamp_after: Option<Timestamp>,
    /// Whether to return artifacts.
    #[serde(alias = "include_artifacts", deserialize_with = "spelling::or_default")]
    pub include_artifacts: bool,
}

/// One page of tasks, the most recently updated first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskPage {
    /// The tasks.
    #[serde(deserialize_with = "spelling::or_default")]
    pub tasks: Vec<Task>,
    /// Empty on the last page.
    #[serde(alias = "next_page_token", deserialize_with = "spelling::or_default")]
    pub next_page_token: String,
    /// The page size that was used.
    #[serde(alias = "page_size", deserialize_with = "spelling::count")]
    pub page_size: u32,
    /// How many tasks match, on all pages.
    #[serde(alias = "total_size", deserialize_with = "spelling::count")]
    pub total_size: u32,
}

/// Where to send a task's updates. Its `Debug` leaves out the secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PushConfig {
    /// Always refused, since the card declares no tenant.
    #[serde(deserialize_with = "spelling::text", skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// Unique within the task.
    #[serde(deserialize_with = "spelling::or_default")]
    pub id: String,
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "spelling::or_default")]
    pub task_id: String,
    /// The receiver.
    #[serde(deserialize_with = "spelling::or_default")]
    pub url: String,
    /// Sent back with each notification.
    #[serde(deserialize_with = "spelling::text", skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// How to authenticate to the receiver.
    #[serde(deserialize_with = "spelling::object", skip_serializing_if = "Option::is_none")]
    pub authentication: Option<PushAuthentication>,
}

/// The parameters of the methods that get, list and delete push notification configs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PushRequest {
    /// Always refused, since the card declares no tenant.
    #[serde(deserialize_with = "spelling::text")]
    pub tenant: Option<String>,
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "spelling::or_default")]
    pub task_id: String,
    /// The config to get or delete.
    #[serde(deserialize_with = "spelling::or_default")]
    pub id: String,
    /// The most configs to list.
    #[serde(alias = "page_size", deserialize_with = "spelling::integer")]
    pub page_size: Option<i32>,
    /// The previous page's `nextPageToken`.
    #[serde(alias = "page_token", deserialize_with = "spelling::text")]
    pub page_token: Option<String>,
}

/// The `Authorization` header of a notification.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PushAuthentication {
    /// Such as `Bearer`.
    #[serde(deserialize_with = "spelling::or_default")]
    pub scheme: String,
    /// What follows the scheme.
    #[serde(deserialize_with = "spelling::text", skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
}

impl fmt::Debug for PushConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushConfig").field("id", &self.id).field("task_id", &self.task_id).finish_non_exhaustive()
    }
}
