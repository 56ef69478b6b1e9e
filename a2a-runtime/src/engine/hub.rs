//! Tells those who wait on a task in this process of its latest version.
//!
//! Only the latest is kept. A reader that lags finds what it missed in the log, so it holds up nobody.

use super::record::Record;
use super::{Result, shutting_down, store_is_failing};
use crate::store::Uuid;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Hub(Arc<Mutex<Slots>>);

#[derive(Default)]
struct Slots {
    by_task: HashMap<Uuid, Slot>,
    closed: bool,
}

struct Slot {
    news: watch::Sender<News>,
    watchers: usize,
    runners: usize,
    contended: bool,
}

#[derive(Default)]
struct News {
    record: Option<Arc<Record>>,
    /// How often the task's step failed to write.
    faults: u64,
    closed: bool,
}

impl News {
    fn version(&self) -> u64 {
        self.record.as_ref().map_or(0, |record| record.version)
    }
}

impl Hub {
    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call this before reading the task, so that no change falls between the two.
    pub fn watch(&self, task: Uuid) -> Watch {
        self.join(task, false)
    }

    /// Like [`Self::watch`], and keeps the sweep from taking the task for an orphan.
    pub fn attend(&self, task: Uuid) -> Watch {
        self.join(task, true)
    }

    fn join(&self, task: Uuid, runs: bool) -> Watch {
        let Slots { by_task, closed } = &mut *self.slots();
        let empty = || Slot {
            news: watch::Sender::new(News { closed: *closed, ..News::default() }),
            watchers: 0,
            runners: 0,
            contended: false,
        };
        let slot = by_task.entry(task).or_insert_with(empty);
        slot.watchers += 1;
        slot.runners += usize::from(runs);
        let faults = slot.news.borrow().faults;
        Watch { hub: self.clone(), task, runs, faults, news: slot.news.subscribe() }
    }

    fn with<T>(&self, task: Uuid, act: impl FnOnce(&mut Slot) -> T) -> Option<T> {
        self.slots().by_task.get_mut(&task).map(act)
    }

    /// `record` must be committed.
    pub fn publish(&self, record: &Arc<Record>) {
        // Readers are woken outside the lock that all tasks share.
        if let Some(news) = self.with(record.id, |slot| slot.news.clone()) {
            news.send_if_modified(|news| {
                let is_newer = record.version > news.version();
                if is_newer {
                    news.record = Some(record.clone());
                }
                is_newer
            });
        }
    }

    pub fn report_fault(&self, task: Uuid) {
        self.with(task, |slot| slot.news.send_modify(|news| news.faults += 1));
    }

    /// Asks the task's step to leave a gap between its writes.
    pub fn contend(&self, task: Uuid) {
        self.with(task, |slot| slot.contended = true);
    }

    pub fn take_contention(&self, task: Uuid) -> bool {
        self.with(task, |slot| std::mem::take(&mut slot.contended)).unwrap_or(false)
    }

    pub fn is_attended(&self, task: Uuid) -> bool {
        self.with(task, |slot| slot.runners > 0).unwrap_or(false)
    }

    /// Whether someone here waits on the task and has not heard of this version.
    pub fn is_behind(&self, task: Uuid, version: u64) -> bool {
        self.with(task, |slot| slot.news.borrow().version() < version).unwrap_or(false)
    }

    pub fn watched(&self) -> Vec<Uuid> {
        self.slots().by_task.keys().copied().collect()
    }

    pub fn close(&self) {
        let mut slots = self.slots();
        slots.closed = true;
        slots.by_task.values().for_each(|slot| slot.news.send_modify(|news| news.closed = true));
    }
}

pub struct Watch {
    hub: Hub,
    task: Uuid,
    runs: bool,
    faults: u64,
    news: watch::Receiver<News>,
}

impl Watch {
    /// The next version, or an error if the store failed the task's step or the server is stopping.
    pub async fn after(&mut self, version: u64) -> Result<Arc<Record>> {
        let faults = self.faults;
        let news = self.news.wait_for(|news| news.version() > version || news.faults > faults || news.closed).await;
        match news.as_deref() {
            Ok(News { record: Some(record), .. }) if record.version > version => Ok(record.clone()),
            Ok(News { closed: false, .. }) => Err(store_is_failing()),
            _ => Err(shutting_down()),
        }
    }

    /// Waits until someone else has changed the task, or the server stops its steps.
    pub async fn superseded(&mut self, version: u64) {
        _ = self.news.wait_for(|news| news.version() > version || news.closed).await;
    }

    pub fn is_superseded(&self, version: u64) -> bool {
        let news = self.news.borrow();
        news.version() > version || news.closed
    }

    pub async fn closed(&mut self) {
        self.superseded(u64::MAX).await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let by_task = &mut self.hub.slots().by_task;
        let Some(slot) = by_task.get_mut(&self.task) else { return };
        slot.watchers -= 1;
        slot.runners -= usize::from(self.runs);
        if slot.watchers == 0 {
            by_task.remove(&self.task);
        }
    }
}
