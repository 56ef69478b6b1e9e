//! How many steps run at once.

use crate::lock;
use crate::protocol::{ErrorKind, Result, Timestamp};
use std::sync::{Arc, Mutex};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Steps {
    limit: usize,
    load: Arc<Mutex<Load>>,
    /// For the steps that no caller starts. They get half of the places, so that callers are not refused because of them.
    turns: Arc<Semaphore>,
}

struct Load {
    running: usize,
    begun: u64,
    /// When the server last went from idle to busy, or back.
    since: Timestamp,
}

pub struct StepPlace(Arc<Mutex<Load>>);

/// Leave to start a step that no caller waits for.
pub type Turn = OwnedSemaphorePermit;

impl Steps {
    pub(super) fn new(limit: usize) -> Self {
        let turns = Arc::new(Semaphore::new((limit / 2).clamp(1, Semaphore::MAX_PERMITS)));
        Self { limit, turns, load: Arc::new(Mutex::new(Load { running: 0, begun: 0, since: Timestamp::now() })) }
    }

    pub(super) fn admit(&self) -> Result<StepPlace> {
        let mut load = lock(&self.load);
        if load.running >= self.limit {
            return Err(ErrorKind::Unavailable
                .because(format!("The server is running its limit of {} steps. Try again shortly.", self.limit)));
        }
        Ok(self.place(&mut load))
    }

    /// For a step that has been told to stop, and may still be running after it has given up its own place.
    pub(super) fn for_stopping(&self) -> StepPlace {
        self.place(&mut lock(&self.load))
    }

    fn place(&self, load: &mut Load) -> StepPlace {
        (load.running, load.begun) = (load.running + 1, load.begun + 1);
        if load.running == 1 {
            load.since = Timestamp::now();
        }
        StepPlace(self.load.clone())
    }

    pub(super) fn take_turn(&self) -> Option<Turn> {
        self.turns.clone().try_acquire_owned().ok()
    }

    pub(super) async fn wait_for_turn(&self) -> Option<Turn> {
        self.turns.clone().acquire_owned().await.ok()
    }

    pub fn running(&self) -> usize {
        self.load().0
    }

    /// The running steps, and when the server last went from idle to busy or back.
    pub fn load(&self) -> (usize, Timestamp) {
        let load = lock(&self.load);
        (load.running, load.since)
    }

    /// How many steps have begun in all, unless one is running.
    pub(super) fn begun_if_idle(&self) -> Option<u64> {
        let load = lock(&self.load);
        (load.running == 0).then_some(load.begun)
    }
}

impl Drop for StepPlace {
    fn drop(&mut self) {
        let mut load = lock(&self.0);
        load.running -= 1;
        if load.running == 0 {
            load.since = Timestamp::now();
        }
    }
}
