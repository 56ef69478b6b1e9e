//! Tells those who wait on a task in this process of its latest version.
//!
//! Only the latest is kept. A reader that lags finds what it missed in the log, so it holds up nobody.

use super::record::Record;
use super::{Result, shutting_down, store_is_failing};
use crate::lock;
use crate::store::Uuid;
use foldhash::HashMap;
use std::sync::{Arc, Mutex};
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub struct Hub(Arc<Mutex<Slots>>);

#[derive(Default)]
struct Slots {
    by_task: HashMap<Uuid, Slot>,
    closed: bool,
}

struct Slot {
    board: Arc<Board>,
    watchers: usize,
    runners: usize,
    contended: bool,
}

struct Board {
    news: Mutex<News>,
    changed: Notify,
}

impl Board {
    fn post(&self, edit: impl FnOnce(&mut News)) {
        edit(&mut lock(&self.news));
        self.changed.notify_waiters();
    }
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

    fn supersedes(&self, version: u64) -> bool {
        self.version() > version || self.closed
    }
}

impl Hub {
    /// Call this before reading the task, so that no change falls between the two.
    pub fn watch(&self, task: Uuid) -> Watch {
        self.join(task, false)
    }

    /// Like [`Self::watch`], and keeps the sweep from taking the task for an orphan.
    pub fn attend(&self, task: Uuid) -> Watch {
        self.join(task, true)
    }

    fn join(&self, task: Uuid, runs: bool) -> Watch {
        let Slots { by_task, closed } = &mut *lock(&self.0);
        let empty = || Slot {
            board: Arc::new(Board { news: News { closed: *closed, ..News::default() }.into(), changed: Notify::new() }),
            watchers: 0,
            runners: 0,
            contended: false,
        };
        let slot = by_task.entry(task).or_insert_with(empty);
        slot.watchers += 1;
        slot.runners += usize::from(runs);
        let faults = lock(&slot.board.news).faults;
        Watch { hub: self.clone(), task, runs, faults, board: slot.board.clone() }
    }

    fn with<T>(&self, task: Uuid, act: impl FnOnce(&mut Slot) -> T) -> Option<T> {
        lock(&self.0).by_task.get_mut(&task).map(act)
    }

    /// `record` must be committed.
    pub fn publish(&self, record: &Arc<Record>) {
        // Readers are woken outside the lock that all tasks share.
        let board = self.with(record.id, |slot| slot.board.clone());
        board.iter().for_each(|board| {
            board.post(|news| {
                if record.version > news.version() {
                    news.record = Some(record.clone());
                }
            })
        });
    }

    pub fn report_fault(&self, task: Uuid) {
        self.with(task, |slot| slot.board.post(|news| news.faults += 1));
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
        self.with(task, |slot| lock(&slot.board.news).version() < version).unwrap_or(false)
    }

    pub fn watched(&self) -> Vec<Uuid> {
        lock(&self.0).by_task.keys().copied().collect()
    }

    pub fn close(&self) {
        let mut slots = lock(&self.0);
        slots.closed = true;
        slots.by_task.values().for_each(|slot| slot.board.post(|news| news.closed = true));
    }
}

pub struct Watch {
    hub: Hub,
    task: Uuid,
    runs: bool,
    faults: u64,
    board: Arc<Board>,
}

impl Watch {
    async fn until<T>(&self, read: impl Fn(&News) -> Option<T>) -> T {
        loop {
            // Made first, so that it hears of a change that follows the read.
            let changed = self.board.changed.notified();
            if let Some(found) = read(&lock(&self.board.news)) {
                return found;
            }
            changed.await;
        }
    }

    pub fn latest(&self) -> Option<Arc<Record>> {
        lock(&self.board.news).record.clone()
    }

    /// The next version, or an error if the store failed the task's step or the server is stopping.
    pub async fn after(&self, version: u64) -> Result<Arc<Record>> {
        self.until(|news| match &news.record {
            Some(record) if record.version > version => Some(Ok(record.clone())),
            _ if news.closed => Some(Err(shutting_down())),
            _ => (news.faults > self.faults).then(|| Err(store_is_failing())),
        })
        .await
    }

    /// Whether the store has failed the task's step since this watch began.
    pub fn has_fault(&self) -> bool {
        lock(&self.board.news).faults > self.faults
    }

    /// Waits until someone else has changed the task, or the server stops its steps.
    pub async fn superseded(&self, version: u64) {
        self.until(|news| news.supersedes(version).then_some(())).await;
    }

    pub fn is_superseded(&self, version: u64) -> bool {
        lock(&self.board.news).supersedes(version)
    }

    pub async fn closed(&self) {
        self.superseded(u64::MAX).await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let by_task = &mut lock(&self.hub.0).by_task;
        let Some(slot) = by_task.get_mut(&self.task) else { return };
        slot.watchers -= 1;
        slot.runners -= usize::from(self.runs);
        if slot.watchers == 0 {
            by_task.remove(&self.task);
        }
    }
}
