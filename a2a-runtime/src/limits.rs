//! How much a server takes.

use crate::protocol::Error;
use std::time::Duration;

/// How much a server takes. Past a limit it refuses, and no task changes.
///
/// ```
/// # use a2a_runtime::{Limits, Server};
/// # fn with(server: Server) -> Server {
/// server.limits(Limits { body_bytes: 1 << 20, ..Limits::default() })
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of a request's body. 16 MiB, and at most 512 MiB.
    pub body_bytes: usize,
    /// How deeply a request's JSON nests. 128, and at most 256.
    pub nesting: usize,
    /// The objects in a request's JSON, each of which takes far more memory than its text. 250,000.
    pub json_objects: usize,
    /// The values of any type in it. 2,000,000.
    pub json_values: usize,
    /// The length of an id that a caller chooses. 256 bytes, and at most 1,024.
    pub id_bytes: usize,
    /// The tasks in one page of a list. 100.
    pub page_size: usize,
    /// The messages of one task, after which it can only be accepted, denied or canceled. 1,000.
    pub messages_per_task: u32,
    /// The size of one task's messages, with the same effect. 64 MiB.
    pub history_bytes: u64,
    /// All that one task emits and returns. 256 MiB. A step that passes it fails with `too_large`.
    pub artifact_bytes: u64,
    /// The memory that requests, replies and the steps that they start hold together, as estimated. 512 MiB.
    pub memory_bytes: u64,
    /// How much of that one authenticated caller may hold. 384 MiB.
    pub memory_bytes_per_caller: u64,
    /// The steps that run at once. 10,000. Those that a wait or a clean-up starts take at most half of the places.
    /// One authenticated caller gets at most three quarters of the places, and of that half.
    pub running_steps: usize,
    /// The open streams of one authenticated caller. 1,000.
    pub streams_per_caller: usize,
    /// The unfinished tasks of one authenticated caller, past which it starts none that can pause. 100,000.
    pub paused_per_caller: u64,
    /// The push notification configs of one task. 10.
    pub push_configs_per_task: usize,
    /// The clean-ups that one call of a skill has registered at a time. 100. A step that passes it fails with `too_large`.
    pub clean_ups_per_call: usize,
    /// The calls of one `.delegate_all`. 100. A step that passes it fails with `too_large`.
    pub calls_per_delegation: usize,
    /// The length of a chain of delegations, which stops agents that call each other in a loop. 8.
    pub delegation_depth: u32,
    /// The size of a signal's value as JSON. 64 KiB.
    pub signal_bytes: usize,
    /// The signals that are kept at a time. 1,000,000.
    pub signals: u64,
    /// How long a client may stall while it sends a request. 30 seconds.
    pub request_stall: Duration,
    /// How long a connection may wait for its next request. 620 seconds, which is longer than load balancers keep one.
    pub idle_connection: Duration,
    /// How long a client may leave a response unread. 60 seconds.
    pub reader_stall: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 16 << 20,
            nesting: 128,
            json_objects: 250_000,
            json_values: 2_000_000,
            id_bytes: 256,
            page_size: 100,
            messages_per_task: 1000,
            history_bytes: 64 << 20,
            artifact_bytes: 256 << 20,
            memory_bytes: 512 << 20,
            memory_bytes_per_caller: 384 << 20,
            running_steps: 10_000,
            streams_per_caller: 1000,
            paused_per_caller: 100_000,
            push_configs_per_task: 10,
            clean_ups_per_call: 100,
            calls_per_delegation: 100,
            delegation_depth: 8,
            signal_bytes: 64 << 10,
            signals: 1_000_000,
            request_stall: Duration::from_secs(30),
            idle_connection: Duration::from_secs(620),
            reader_stall: Duration::from_secs(60),
        }
    }
}

/// Neither database holds a value of more than about 1 GB.
pub(crate) const LARGEST_ENTRY: usize = 512 << 20;

impl Limits {
    /// The upper bounds are what a thread's stack, a PostgreSQL index and a stored entry can hold.
    pub(crate) fn check(&self) -> Result<(), String> {
        let ranges = [
            ("nesting", self.nesting, 8..=256),
            ("id_bytes", self.id_bytes, 36..=1024),
            ("page_size", self.page_size, 1..=10_000),
            ("body_bytes", self.body_bytes, 0..=LARGEST_ENTRY),
            ("signal_bytes", self.signal_bytes, 0..=LARGEST_ENTRY),
        ];
        match ranges.into_iter().find(|(_, value, range)| !range.contains(value)) {
            Some((name, value, range)) => {
                Err(format!("The limit `{name}` is {value}, but must be from {} to {}.", range.start(), range.end()))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn check_id(&self, field: &str, id: &str) -> Result<(), Error> {
        match id.len() {
            0 => Err(Error::invalid(field, "is required")),
            length if length > self.id_bytes => {
                Err(Error::invalid(field, format!("is longer than {} bytes", self.id_bytes)))
            }
            _ => Ok(()),
        }
    }
}
