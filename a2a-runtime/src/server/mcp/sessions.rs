//! The sessions of the 2025 revisions. `rmcp` gives one to whoever has its id, and has no limit on them.

use crate::agent::caller::Caller;
use crate::limits::Limits;
use crate::protocol::{ErrorKind, Result};
use http::HeaderName;
use rmcp::transport::streamable_http_server::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;

pub static HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
/// How long a session keeps a reply, for a client whose stream broke off.
pub const REPLY_KEPT: Duration = Duration::from_secs(10);
/// A desktop client can be silent for long, and not all of them open a new session by themselves.
const LONGEST_IDLE: Duration = Duration::from_secs(30 * 60);
const MOST: usize = 10_000;

pub struct Sessions {
    pub manager: Arc<LocalSessionManager>,
    /// The key of each session's caller.
    owners: Mutex<HashMap<Arc<str>, String>>,
}

impl Sessions {
    pub fn new() -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.completed_cache_ttl = REPLY_KEPT;
        manager.session_config.keep_alive = Some(LONGEST_IDLE);
        Self { manager: manager.into(), owners: Mutex::default() }
    }

    pub async fn is_of(&self, id: &str, caller: &Caller) -> bool {
        self.owners.lock().await.get(id).is_some_and(|owner| owner == caller.key())
    }

    /// Gives a new session to its caller, or closes it if there are too many.
    pub async fn admit(&self, id: &str, caller: &Caller, limits: &Limits) -> Result<()> {
        let (id, mut owners, open) = (id.into(), self.owners.lock().await, self.manager.sessions.read().await);
        owners.retain(|id, _| open.contains_key(id));
        drop(open);
        let own = owners.values().filter(|owner| caller.id() == Some(owner)).count();
        let refusal = if own >= limits.streams_per_caller {
            ErrorKind::OverQuota.because(format!("You hold the limit of {own} sessions. End one first."))
        } else if owners.len() >= MOST {
            ErrorKind::Unavailable.because(format!("The server holds its limit of {MOST} sessions."))
        } else {
            owners.insert(id, caller.key().into());
            return Ok(());
        };
        drop(owners);
        _ = self.manager.close_session(&id).await;
        Err(refusal)
    }
}
