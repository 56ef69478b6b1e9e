//! A store as a whole.

use super::{Items, Result, Search, Tasks, Uuid};
use tokio::sync::broadcast;

/// Durable storage for one agent. The [module](super) has the rules that all of its methods follow.
#[async_trait::async_trait]
pub trait Store: Tasks + Search + Items + 'static {
    /// Where the store is, for the log. It must hold no password.
    fn location(&self) -> String;

    /// Whether what it holds outlasts the process. Only then does the card promise that a resent message is known.
    fn is_durable(&self) -> bool {
        true
    }

    /// Keeps `candidate` if the store has no identity yet, and returns the one that it has.
    async fn claim(&self, candidate: Identity) -> Result<Identity>;

    /// For a store that several servers share: how they tell each other of changes.
    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    /// Lets go of the store. Nothing is called after it.
    async fn close(&self) {}
}

/// Whose store it is.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    /// The agent's name.
    pub agent: String,
    /// Lets the server recognise the context ids that it issued.
    pub secret: [u8; 32],
}

/// What servers that share a store need beyond [`Store`].
#[async_trait::async_trait]
pub trait Sharing: Send + Sync {
    /// Hints from the other servers. A lost one only costs time.
    fn hints(&self) -> broadcast::Receiver<Hint>;

    /// Sends a hint to the other servers, without waiting.
    fn tell(&self, hint: Hint);

    /// The stored version of each of these tasks that exists.
    async fn versions(&self, tasks: &[Uuid]) -> Result<Vec<(Uuid, u64)>>;
}

/// News for the other servers. A store passes it on as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hint {
    /// What has happened. A server ignores a kind that it does not know.
    pub kind: u8,
    /// The task that it has happened to.
    pub task: Uuid,
    /// A version or a time, as the kind says.
    pub number: u64,
}
