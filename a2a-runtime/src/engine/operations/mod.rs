//! The operations that bindings call. Each takes and gives typed values, checks its own limits, and decides who may see
//! what, so that a binding only translates.
//!
//! A task comes back as a [`Snapshot`](crate::task::snapshot::Snapshot). That is written as an A2A task, or converts
//! into a [`Task`](crate::protocol::Task), whose `pause` says as data what it waits for.

mod accept;
mod checks;
mod direct_reply;
mod events;
mod list;
#[cfg(feature = "push")]
pub mod push_configs;
#[cfg(feature = "mcp")]
pub mod repeats;
mod routing;
mod send;
mod task;

pub use accept::{Origin, Sent};
pub use checks::{check_tenant, push_is_off, task_id};
pub use events::{Events, subscribe};
pub use list::{Page, list};
pub use send::{send, send_streaming};
pub use task::{cancel, get, to_task};
#[cfg(feature = "mcp")]
pub use task::{cancel_only, get_by_state};
