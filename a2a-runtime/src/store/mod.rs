//! Where tasks are kept.
//!
//! A store keeps bytes and a few fields to search by; it knows nothing of their meaning. A task is
//! one row, changed only by compare-and-set, and pages that are added and never changed. A host that
//! brings its own implements [`Store`] and passes it to [`Server::store`](crate::Server::store).

mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod sql;
mod sqlite;

pub use bytes::Bytes;
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use sqlite::SqliteStore;
pub use uuid::Uuid;

use crate::BoxError;
use crate::protocol::{TaskState, Timestamp};
use std::sync::Arc;
use tokio::sync::broadcast;

/// The result of a call on a store. An error is logged, and no caller sees its text.
pub type Result<T> = std::result::Result<T, BoxError>;

/// Durable storage for one agent.
///
/// Each method that writes is atomic, and returns only once its work would survive a crash. A read
/// sees every write that has returned.
#[async_trait::async_trait]
pub trait Store: Send + Sync + 'static {
    /// Where the store is, for the log. It must hold no password.
    fn location(&self) -> String;

    /// Keeps `candidate` if the store has no identity yet, and returns the one that it has.
    async fn claim(&self, candidate: Identity) -> Result<Identity>;

    /// Applies all of a write, or none of it and returns `false`.
    ///
    /// Version 1 is refused if the id or the receipt is taken. Any later one is refused unless the
    /// stored version is one less.
    async fn write(&self, write: Arc<Write>) -> Result<bool>;

    /// A task's latest body.
    async fn read(&self, task: Uuid) -> Result<Option<Vec<u8>>>;

    /// The task that was made with this receipt.
    async fn find(&self, receipt: Receipt) -> Result<Option<Uuid>>;

    /// The first `limit` pages whose `end` is above `after`, in order; bulk ones only if asked for.
    async fn pages(&self, task: Uuid, after: u64, bulk: bool, limit: usize) -> Result<Vec<Page>>;

    /// The first `limit` matching tasks below `before`, in descending order of position.
    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>>;

    /// How many tasks match.
    async fn count(&self, filter: &Filter) -> Result<u64>;

    /// The id and version of each working task that no *other* live server is running.
    async fn working(&self) -> Result<Vec<(Uuid, u64)>>;

    /// Up to `limit` tasks whose `expires` is at or before `now`.
    async fn expired(&self, now: Timestamp, limit: usize) -> Result<Vec<Uuid>>;

    /// Deletes a small batch of tasks that ended before a time, with their pages, hooks and charges.
    /// Returns whether there may be more.
    async fn purge(&self, before: Timestamp) -> Result<bool>;

    /// Adds a cost to an account, unless that would pass the limit. An effect that was charged before
    /// succeeds and adds nothing.
    async fn spend(&self, spend: Spend) -> Result<bool>;

    /// Adds or replaces a hook, due at once.
    /// Returns `false` if the task is gone or already has `limit` others.
    async fn put_hook(&self, hook: Hook, limit: usize) -> Result<bool>;

    /// A task's hooks, in order of id.
    async fn hooks(&self, task: Uuid) -> Result<Vec<Hook>>;

    /// Deletes a hook, if it is there.
    async fn delete_hook(&self, task: Uuid, id: &str) -> Result<()>;

    /// Takes up to `limit` hooks that are due, longest due first: adds one to the revision of each,
    /// and makes it due at `until`.
    async fn take_hooks(&self, now: Timestamp, until: Timestamp, limit: usize) -> Result<Vec<Hook>>;

    /// Stores a hook's body and when it is next due, if its revision is still the stored one.
    async fn update_hook(&self, hook: Hook, due: Due) -> Result<bool>;

    /// For a store that several servers share: how they tell each other of changes.
    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    /// Lets go of the store. Nothing is called after it.
    async fn close(&self) {}
}

/// What servers that share a store need beyond [`Store`].
#[async_trait::async_trait]
pub trait Sharing: Send + Sync {
    /// Hints from the other servers. A lost one only costs time.
    fn hints(&self) -> broadcast::Receiver<Hint>;

    /// Sends [`Hint::Contended`] to the other servers.
    fn contend(&self, task: Uuid);

    /// The stored version of each of these tasks that exists.
    async fn versions(&self, tasks: &[Uuid]) -> Result<Vec<(Uuid, u64)>>;
}

/// News from another server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The task has reached this version.
    Changed(Uuid, u64),
    /// A cancel keeps losing to the writes of the task's running step.
    Contended(Uuid),
}

/// Whose store it is.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    /// The agent's name.
    pub agent: String,
    /// Lets the server recognise the context ids that it issued.
    pub secret: [u8; 32],
}

/// A digest of the message that started a task, by which a retry finds it.
pub type Receipt = [u8; 32];

/// The next version of a task.
#[derive(Clone, Debug)]
pub struct Write {
    /// What the task is searched by.
    pub head: Head,
    /// All the rest.
    pub body: Bytes,
    /// Pages to add.
    pub pages: Vec<Page>,
    /// Only with version 1.
    pub receipt: Option<Receipt>,
    /// A hook to add or replace, whatever the limit.
    pub hook: Option<Hook>,
    /// Whether to make the task's idle hooks due.
    pub wake_hooks: bool,
}

/// The fields of a task that a store searches by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// The task.
    pub id: Uuid,
    /// From 1.
    pub version: u64,
    /// Empty for the anonymous caller. It never changes, and may hold any character.
    pub owner: String,
    /// It never changes, and may hold any character.
    pub context: String,
    /// The task's state.
    pub state: TaskState,
    /// When its status last changed.
    pub updated: Timestamp,
    /// When its pause runs out.
    pub expires: Option<Timestamp>,
    /// The scope whose holders may answer its pause.
    pub approver: Option<String>,
}

/// A run of entries of a task's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// How many entries the log holds up to the end of this page. Unique within the task.
    pub end: u64,
    /// Whether it holds only artifacts and progress, which many reads can do without.
    pub bulk: bool,
    /// The entries.
    pub body: Vec<u8>,
}

/// Which tasks to list or count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    /// Whose they are.
    pub whose: Whose,
    /// Only in this context.
    pub context: Option<String>,
    /// Only in this state.
    pub state: Option<TaskState>,
    /// Only if updated at or after this time.
    pub since: Option<Timestamp>,
}

/// Whose tasks a filter matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Whose {
    /// This owner's. For the anonymous one the filter names a context.
    Owner(String),
    /// Those that wait for a holder of `scope`, unless `except` owns them.
    Approver {
        /// Matched against [`Head::approver`].
        scope: String,
        /// The owner to leave out.
        except: String,
    },
    /// Anyone's. The filter names a state.
    Anyone,
}

/// A task's place in a list: when it was updated, then its id.
pub type Position = (Timestamp, Uuid);

/// One task of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// Its place.
    pub position: Position,
    /// Its body, unless that is longer than [`Listed::LARGEST_BODY`].
    pub body: Option<Vec<u8>>,
}

impl Listed {
    /// Keeps the memory of one list small.
    pub const LARGEST_BODY: usize = 64 << 10;
}

/// A charge to a caller's allowance.
#[derive(Clone, Debug)]
pub struct Spend {
    /// The caller.
    pub account: String,
    /// An account starts again from nothing when this is above every period that it has seen.
    pub period: i64,
    /// The task that is charged for.
    pub task: Uuid,
    /// The step that is charged for.
    pub effect: Uuid,
    /// How much. At most `i64::MAX`.
    pub cost: u64,
    /// The most that the account may reach. At most `i64::MAX`.
    pub limit: u64,
}

/// A push notification config, with how far its delivery has come.
#[derive(Clone, PartialEq, Eq)]
pub struct Hook {
    /// The task.
    pub task: Uuid,
    /// Unique within the task. It may hold any character.
    pub id: String,
    /// Changes whenever the hook is replaced or taken. A new hook brings a random one.
    pub revision: i64,
    /// All the rest. It holds credentials.
    pub body: Vec<u8>,
}

impl std::fmt::Debug for Hook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hook").field("task", &self.task).field("id", &self.id).finish_non_exhaustive()
    }
}

/// When a hook is next due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// At this time.
    At(Timestamp),
    /// Once a write above this version wakes it, which may have happened already.
    AfterVersion(u64),
}

/// How many tasks, and how many pages, one call of [`Store::purge`] deletes.
const PURGE_BATCH: usize = 256;
