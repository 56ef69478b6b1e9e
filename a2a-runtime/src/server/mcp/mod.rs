//! The MCP binding, on the official `rmcp`: the agent's skills as tools, over [`http`] or [`stdio`].
//!
//! Each transport finds out who sent a request, and passes that on as a [`sender`]. The [`handler`] names the operation.
//! A [`call`] follows its task through the engine, and turns each pause into a [`form`] and the end into a [`result`].
//!
//! - Nothing is kept here between requests, but for the [`sessions`] of the 2025 revisions. An MCP task is a stored task.
//! - Every answer names its pause, so one that is late or replayed runs nothing.
//! - Only an answer from a form is marked as a person's.

mod answer;
mod call;
mod elicit;
mod files;
mod form;
mod handler;
pub(super) mod http;
pub(super) mod local_store;
mod plain_call;
mod request;
mod request_state;
mod resource;
mod result;
mod sender;
mod sessions;
mod standing;
pub(super) mod stdio;
mod tasks;
mod tools;
mod watcher;
