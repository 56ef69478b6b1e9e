//! What all parts of the engine share.

use super::fault::Fault;
use super::history::Histories;
use super::memory::Memory;
use super::metrics::Metrics;
use super::peer::Peer;
use super::quota::Quotas;
use super::repository::Repository;
use super::steps::Steps;
use super::stranded::Stranded;
use super::tally::Tally;
use crate::budget::Budget;
use crate::clock::Clock;
use crate::input::choice::Chooser;
use crate::limits::Limits;
use crate::machine::Setup;
use crate::random;
use crate::seal::SealKeys;
use crate::store::Uuid;
use crate::task::ids::Now;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// What the host plugs in.
#[derive(Default)]
pub struct Options {
    pub limits: Limits,
    pub clock: Clock,
    /// Whether anonymous callers may be strangers to each other.
    pub is_public: bool,
    pub operators: Option<String>,
    pub chooser: Option<Chooser>,
    pub budget: Option<Box<dyn Budget>>,
    pub peers: BTreeMap<String, Peer>,
    pub seal_keys: Option<SealKeys>,
    #[cfg(feature = "model")]
    pub model: Option<crate::model::ModelLoop>,
    #[cfg(feature = "push")]
    pub push: Option<crate::push::Push>,
}

#[derive(Clone, Copy, Debug)]
pub struct Times {
    pub pause_ttl: Duration,
    pub retention: Duration,
    pub step_timeout: Duration,
    pub shutdown_grace: Duration,
}

pub struct Engine {
    pub setup: Setup,
    pub steps: Steps,
    pub memory: Memory,
    /// Cancelled when a shutdown begins.
    pub stopping: CancellationToken,
    pub(super) tasks: Repository,
    pub(super) is_sealed: bool,
    pub(super) times: Times,
    pub(super) clock: Clock,
    pub(super) quotas: Quotas,
    pub(super) histories: Histories,
    pub(super) stranded: Stranded,
    /// The lists of owed clean-ups that this server is working on.
    pub(super) owed_in_hand: Tally,
    /// Every commit and running step, which a shutdown waits for.
    pub(super) work: TaskTracker,
    /// When the store was last checked, and whether it worked.
    pub(super) last_readiness: Mutex<Option<(Instant, bool)>>,
    /// Whether anything has been deleted since the store was last scrubbed.
    pub(super) owes_scrub: AtomicBool,
    pub(super) peers: BTreeMap<String, Peer>,
    pub(super) budget: Option<Box<dyn Budget>>,
    #[cfg(feature = "model")]
    pub(super) model: Option<crate::model::ModelLoop>,
}

impl Engine {
    pub(super) fn now(&self) -> Now {
        Now { time: self.clock.now(), id_at: random::id_at }
    }

    /// For work that a shutdown must wait for, unless one has begun.
    pub(super) fn join_work(&self) -> Result<TaskTrackerToken, Fault> {
        Some(self.work.token()).filter(|_| !self.work.is_closed()).ok_or(Fault::ShuttingDown)
    }

    pub(super) async fn delete(&self, tasks: &[Uuid]) -> Result<(), Fault> {
        self.tasks.store.delete(tasks).await.map_err(Fault::store)?;
        self.histories.forget(tasks);
        self.note_deletion();
        Ok(())
    }

    pub fn metrics(&self) -> &Metrics {
        &self.tasks.metrics
    }

    pub(super) fn note_deletion(&self) {
        self.owes_scrub.store(true, Ordering::Relaxed);
    }

    pub fn is_durable(&self) -> bool {
        self.tasks.store.is_durable()
    }

    /// Whether push notifications are on.
    pub fn pushes(&self) -> bool {
        self.tasks.pushes()
    }

    pub async fn close_store(&self) {
        self.tasks.store.close().await;
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stopping.cancel();
    }
}
