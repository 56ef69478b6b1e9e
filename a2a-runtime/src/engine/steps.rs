//! How many steps run at once.

use super::tally::{Hold, Tally};
use super::turns::Turns;
use crate::agent::caller::Caller;
use crate::lock;
use crate::protocol::{ErrorKind, Result, Timestamp};
use std::sync::{Arc, Mutex};

pub struct Steps {
    limit: usize,
    load: Arc<Mutex<Load>>,
    by_caller: Tally,
    /// For the steps that no request starts. They get half of the places, so that callers are not refused because of them.
    pub(super) turns: Turns,
}

struct Load {
    running: usize,
    begun: u64,
    /// When the server last went from idle to busy, or back.
    since: Timestamp,
}

pub struct StepPlace {
    load: Arc<Mutex<Load>>,
    _of_caller: Option<Hold>,
}

/// How many of some places one authenticated caller may hold.
fn share_of(places: usize) -> usize {
    places - places / 4
}

impl Steps {
    pub(super) fn new(limit: usize) -> Self {
        let (load, turns) = (Load { running: 0, begun: 0, since: Timestamp::now() }, (limit / 2).max(1));
        Self {
            limit,
            load: Arc::new(load.into()),
            by_caller: Tally::default(),
            turns: Turns::new(turns, share_of(turns)),
        }
    }

    /// Anonymous callers cannot be told apart, so only the limit holds them.
    pub(super) fn admit(&self, caller: &Caller) -> Result<StepPlace> {
        let (of_caller, held) = caller.id().map(|id| self.by_caller.hold(id)).unzip();
        let (mut load, share) = (lock(&self.load), share_of(self.limit));
        if load.running >= self.limit {
            return Err(ErrorKind::Unavailable
                .because(format!("The server is running its limit of {} steps. Try again shortly.", self.limit)));
        }
        if held.is_some_and(|held| held > share) {
            return Err(ErrorKind::OverQuota
                .because(format!("The task's owner is running its limit of {share} steps. Try again shortly.")));
        }
        Ok(self.place(&mut load, of_caller))
    }

    /// For a step that has been told to stop, and may still be running after it has given up its own place.
    pub(super) fn for_stopping(&self) -> StepPlace {
        self.place(&mut lock(&self.load), None)
    }

    fn place(&self, load: &mut Load, of_caller: Option<Hold>) -> StepPlace {
        (load.running, load.begun) = (load.running + 1, load.begun + 1);
        if load.running == 1 {
            load.since = Timestamp::now();
        }
        StepPlace { load: self.load.clone(), _of_caller: of_caller }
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
        let mut load = lock(&self.load);
        load.running -= 1;
        if load.running == 0 {
            load.since = Timestamp::now();
        }
    }
}
