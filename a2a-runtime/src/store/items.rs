//! Small values that are kept by key.

use super::{Bytes, Result, Uuid};
use crate::protocol::Timestamp;
use std::ops::RangeInclusive;

/// Keeps items.
#[async_trait::async_trait]
pub trait Items: Send + Sync {
    /// Applies all of the edits, or none of them and returns `false`. No two of them have the same kind and key.
    ///
    /// They are refused if one finds another revision than it expects, or puts an item for a task that does not exist.
    /// With `unchanged`, they are also refused unless that task is at that version.
    async fn edit(&self, edits: Vec<Edit>, unchanged: Option<(Uuid, u64)>) -> Result<bool>;

    /// The first `limit` items of a kind whose keys are in a range, in order of key.
    async fn items(&self, kind: ItemKind, keys: RangeInclusive<Vec<u8>>, limit: usize) -> Result<Vec<Item>>;

    /// The item of a kind with this key.
    async fn item(&self, kind: ItemKind, key: &[u8]) -> Result<Option<Item>> {
        Ok(self.items(kind, key.to_vec()..=key.to_vec(), 1).await?.pop())
    }

    /// The first `limit` items of a kind that are due at any time, in order of that time and then of key, from the
    /// first that is above `after`.
    async fn due(&self, kind: ItemKind, after: Option<(Timestamp, Vec<u8>)>, limit: usize) -> Result<Vec<Item>>;
}

/// What an item is for. Each kind has keys of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemKind(pub u8);

// Stored items have these numbers.
impl ItemKind {
    /// The format that all stored bytes are known to have. Its key is empty.
    pub const FORMAT: Self = Self(0);
    /// A message that a task has accepted. Its key is a keyed digest of the message, and its body is empty.
    pub const RECEIPT: Self = Self(1);
    /// A push notification config. Its key is the task's id, then a number of four bytes, big-endian.
    pub const PUSH_CONFIG: Self = Self(2);
    /// What a caller has spent of an allowance. Its key is the caller's id.
    pub const ACCOUNT: Self = Self(3);
    /// A step that an allowance has paid for. Its key is the effect id, and its body is empty.
    pub const CHARGE: Self = Self(4);
    /// What the readiness check writes. Its key and its body are empty.
    pub const READINESS: Self = Self(5);
    /// A signal that has been set. Its key is the signal's.
    pub const SIGNAL: Self = Self(6);
    /// One of the numbers that add up to how many signals there are. Its key is one byte.
    pub const SIGNAL_COUNT: Self = Self(7);
    /// A clean-up that a step has registered. Its key is the task's id, then the clean-up's effect id.
    pub const CLEAN_UP: Self = Self(8);
    /// The clean-ups that an abandoned call has still to run. Its key is that of the oldest.
    pub const OWED_CLEAN_UPS: Self = Self(9);
    /// A pause that a caller is shut out of. Its key is a digest of the caller's id, then the pause's effect id.
    pub const SHUT_OUT: Self = Self(10);
    /// Another agent's task that is to be canceled. Its key is the id of the task that delegated, then 17 more bytes.
    pub const PEER_CANCEL: Self = Self(11);
    /// The keys of a sealed store, encrypted with the host's. Its key is empty.
    pub const SEAL: Self = Self(12);
    /// A task that is to be erased once its clean-ups have run. Its key is the task's id, and its body is empty.
    pub const ERASURE: Self = Self(13);
    /// How often a question has been put again to a caller who polls. Its key is made as that of [`Self::SHUT_OUT`].
    pub const REPEATS: Self = Self(14);
}

/// A value, and what it is found by.
#[derive(Clone, PartialEq, Eq)]
pub struct Item {
    /// What it is for.
    pub kind: ItemKind,
    /// Unique within the kind. At most 1,024 bytes.
    pub key: Vec<u8>,
    /// The task with which it is deleted.
    pub task: Option<Uuid>,
    /// Tells this value from the earlier ones of its key.
    pub revision: i64,
    /// When a server must next look at it.
    pub due: Option<Timestamp>,
    /// All the rest. It can hold credentials.
    pub body: Bytes,
}

impl std::fmt::Debug for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, task, revision, due, .. } = self;
        f.debug_tuple("Item").field(kind).field(task).field(revision).field(due).finish_non_exhaustive()
    }
}

/// A change to one item, by compare-and-set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Adds an item, unless its key is taken.
    Insert(Item),
    /// Replaces an item, if the stored one has this revision.
    Replace(Item, i64),
    /// Deletes an item, if the stored one has its revision.
    Delete(Item),
}

impl Edit {
    /// Stores `item` in the place of what was read under its key, with the next revision.
    pub(crate) fn put(item: Item, stored: Option<&Item>) -> Self {
        match stored {
            None => Self::Insert(item),
            Some(stored) => Self::Replace(Item { revision: stored.revision + 1, ..item }, stored.revision),
        }
    }

    pub(crate) fn item(&self) -> &Item {
        let (Self::Insert(item) | Self::Replace(item, _) | Self::Delete(item)) = self;
        item
    }

    pub(super) fn is_delete(&self) -> bool {
        matches!(self, Self::Delete(_))
    }

    /// `None` if the key must be free.
    pub(super) fn expected_revision(&self) -> Option<i64> {
        match self {
            Self::Insert(_) => None,
            Self::Replace(_, revision) | Self::Delete(Item { revision, .. }) => Some(*revision),
        }
    }

    /// The task that must exist.
    pub(super) fn needed_task(&self) -> Option<Uuid> {
        self.item().task.filter(|_| !self.is_delete())
    }
}
