//! A task's row, and the pages of its log.

use super::{Bytes, Edit, ItemKind, Result, Uuid};
use crate::protocol::{TaskState, Timestamp};
use std::sync::Arc;

/// Keeps tasks.
#[async_trait::async_trait]
pub trait Tasks: Send + Sync {
    /// Applies all of a write, or none of it and returns `false`.
    ///
    /// Version 1 is refused if the id is taken. Any later one is refused unless the stored version is one less. So is
    /// a write with an edit that [`Items::edit`](super::Items::edit) would refuse.
    async fn write(&self, write: Arc<Write>) -> Result<bool>;

    /// A task's latest version.
    async fn read(&self, task: Uuid) -> Result<Option<Row>>;

    /// The head of a task's latest version. It is asked for when the body is not needed, or cannot be read.
    async fn head(&self, task: Uuid) -> Result<Option<Head>>;

    /// The first `limit` pages of these lanes whose `end` is above `after`, in order of `end` and then of `lane`.
    async fn pages(&self, task: Uuid, after: u64, lanes: Lanes, limit: usize) -> Result<Vec<Page>>;

    /// Deletes tasks with their pages and items. This alone need not be atomic: a task's last pages go first, so that
    /// a reader finds no gap in a log, and its row goes last, so that a call which was cut off can be made again.
    async fn delete(&self, tasks: &[Uuid]) -> Result<()>;

    /// Removes whatever copies of deleted or overwritten bytes the store's own files still hold, as far as it can.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }
}

/// The next version of a task.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Write {
    /// What the task is searched by.
    pub head: Head,
    /// All the rest.
    pub body: Bytes,
    /// Pages to add. One with the `end` and `lane` of a stored page replaces it, as when the format changes.
    pub pages: Vec<Page>,
    /// Changes to items.
    pub edits: Vec<Edit>,
    /// Makes the task's items of this kind due at this time, if they are not due at all. Their revisions stay.
    pub wake_items: Option<(ItemKind, Timestamp)>,
}

/// The fields of a task that a store searches by. Each write replaces all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// The task.
    pub id: Uuid,
    /// From 1.
    pub version: u64,
    /// Empty for the anonymous caller.
    pub owner: Vec<u8>,
    /// The conversation that the task belongs to.
    pub context: Vec<u8>,
    /// The task's state.
    pub state: TaskState,
    /// When its status last changed.
    pub updated: Timestamp,
    /// Whether a step is running, on the server that makes this write.
    pub is_running: bool,
    /// When a server must next look at the task, as when its pause runs out.
    pub wake: Option<Timestamp>,
    /// Who or what can let the task go on, if that is not its owner. An approver's scope is one such key.
    pub waits_for: Option<Vec<u8>>,
}

/// A stored version of a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// [`Head::version`].
    pub version: u64,
    /// [`Write::body`].
    pub body: Bytes,
}

/// The entries of one lane in a stretch of a task's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// How many entries the log holds up to the end of the stretch.
    pub end: u64,
    /// From 0 to 7. Entries are sorted into lanes, so that a read can do without those that it does not need.
    pub lane: u8,
    /// The entries.
    pub body: Bytes,
}

/// A set of lanes: the bit `1 << lane` stands for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes(pub u8);

impl Lanes {
    /// Every lane.
    pub const ALL: Self = Self(u8::MAX);

    /// Whether a lane is in the set.
    pub fn has(self, lane: u8) -> bool {
        self.0.checked_shr(lane.into()).is_some_and(|shifted| shifted & 1 == 1)
    }
}
