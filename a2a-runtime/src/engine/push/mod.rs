//! Push notifications. A config is a reader of its task's log whose place is kept in the store.

mod address;
mod configs;
mod delivery;

use super::stream::Replay;
use super::{Result, store_failed};
use crate::protocol::{PushConfig, Timestamp, json};
use crate::store::Hook;
use serde::{Deserialize, Serialize};
use std::net::IpAddr;
use std::sync::Arc;
use tokio::sync::Notify;

/// Turns push notifications on, and says which addresses they may go to.
///
/// ```
/// # use a2a_runtime::{Push, Server};
/// # fn with(server: Server) -> Server {
/// server.push(Push::to(|address| Push::is_public(address) || address.is_loopback()))
/// # }
/// ```
pub struct Push {
    allowed: address::Allowed,
    wake: Arc<Notify>,
}

impl Push {
    /// Delivers to public addresses only.
    pub fn public() -> Self {
        Self::to(Self::is_public)
    }

    /// Delivers to the addresses that `allowed` takes, which it is asked after name resolution.
    pub fn to(allowed: impl Fn(IpAddr) -> bool + Send + Sync + 'static) -> Self {
        Self { allowed: Arc::new(allowed), wake: Arc::default() }
    }

    /// Whether an address is outside every private, local and reserved range.
    pub fn is_public(address: IpAddr) -> bool {
        address::is_public(address)
    }
}

/// The body of a hook. A change to it is a change of the store's format.
#[derive(Clone, Serialize, Deserialize)]
struct Subscription {
    config: PushConfig,
    v0_3: bool,
    /// How much of the log has been delivered.
    position: u64,
    replay: Replay,
    /// Since when, and how often, delivery has failed.
    failing: Option<(Timestamp, u32)>,
}

impl Subscription {
    fn of(hook: &Hook) -> Result<Self> {
        json::read(str::from_utf8(&hook.body).map_err(store_failed)?).map_err(store_failed)
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("protocol types have only string keys")
}
