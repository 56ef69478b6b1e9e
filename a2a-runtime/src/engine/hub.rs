//! Tells those who wait on a task in this process of its latest version.
//!
//! Only the latest is kept. A reader that lags finds what it missed in the log, so it holds up nobody.

use super::record::Record;
use super::{Result, shutting_down, store_is_failing};
use crate::lock;
use crate::store::Uuid;
use foldhash::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, Weak};
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub struct Hub(Arc<Mutex<Boards>>);

#[derive(Default)]
struct Boards {
    by_task: HashMap<Uuid, Weak<Board>>,
    closed: bool,
}

/// It lasts while its task has a watch. Dropping it takes the hub's lock, so none is dropped under that.
struct Board {
    hub: Hub,
    task: Uuid,
    news: Mutex<News>,
    changed: Notify,
    /// Only for a fault or a shutdown. A request that drives a step would wake itself by `changed`.
    troubled: Notify,
}

impl Board {
    fn alarm(&self, edit: impl FnOnce(&mut News)) {
        edit(&mut lock(&self.news));
        self.changed.notify_waiters();
        self.troubled.notify_waiters();
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        // A new board may have taken its place already.
        if let Entry::Occupied(known) = lock(&self.hub.0).by_task.entry(self.task)
            && known.get().strong_count() == 0
        {
            known.remove();
        }
    }
}

#[derive(Default)]
struct News {
    record: Option<Arc<Record>>,
    /// How often the task's step failed to write.
    faults: u64,
    runners: usize,
    contended: bool,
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
        let mut boards = lock(&self.0);
        let closed = boards.closed;
        let known = boards.by_task.entry(task).or_default();
        let board = known.upgrade().unwrap_or_else(|| {
            let news = Mutex::new(News { closed, ..News::default() });
            let board =
                Arc::new(Board { hub: self.clone(), task, news, changed: Notify::new(), troubled: Notify::new() });
            *known = Arc::downgrade(&board);
            board
        });
        drop(boards);
        Watch::on(board, false)
    }

    /// Does nothing if nobody here watches the task.
    fn with<T>(&self, task: Uuid, act: impl FnOnce(&mut News) -> T) -> Option<T> {
        let board = lock(&self.0).by_task.get(&task)?.upgrade()?;
        Some(act(&mut lock(&board.news)))
    }

    /// Asks the task's step to leave a gap between its writes.
    pub fn contend(&self, task: Uuid) {
        self.with(task, |news| news.contended = true);
    }

    pub fn is_attended(&self, task: Uuid) -> bool {
        self.with(task, |news| news.runners > 0).unwrap_or(false)
    }

    /// Whether someone here waits on the task and has not heard of this version.
    pub fn is_behind(&self, task: Uuid, version: u64) -> bool {
        self.with(task, |news| news.version() < version).unwrap_or(false)
    }

    pub fn watched(&self) -> Vec<Uuid> {
        lock(&self.0).by_task.keys().copied().collect()
    }

    pub fn close(&self) {
        lock(&self.0).closed = true;
        for task in self.watched() {
            self.watch(task).board.alarm(|news| news.closed = true);
        }
    }
}

pub struct Watch {
    board: Arc<Board>,
    runs: bool,
    faults: u64,
}

impl Watch {
    fn on(board: Arc<Board>, runs: bool) -> Self {
        let mut news = lock(&board.news);
        news.runners += usize::from(runs);
        let faults = news.faults;
        drop(news);
        Self { board, runs, faults }
    }

    /// Another watch, which keeps the sweep from taking the task for an orphan.
    pub fn attend(&self) -> Self {
        Self::on(self.board.clone(), true)
    }

    /// `record` must be committed.
    pub fn publish(&self, record: &Arc<Record>) {
        let mut news = lock(&self.board.news);
        // Each new subscriber publishes what it read, which must not wake all the others.
        if record.version > news.version() {
            news.record = Some(record.clone());
            drop(news);
            self.board.changed.notify_waiters();
        }
    }

    pub fn report_fault(&self) {
        self.board.alarm(|news| news.faults += 1);
    }

    pub fn take_contention(&self) -> bool {
        std::mem::take(&mut lock(&self.board.news).contended)
    }

    async fn until<T>(&self, signal: &Notify, read: impl Fn(&News) -> Option<T>) -> T {
        loop {
            // Made first, so that it hears of a change that follows the read.
            let changed = signal.notified();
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
        self.until(&self.board.changed, |news| match &news.record {
            Some(record) if record.version > version => Some(Ok(record.clone())),
            _ if news.closed => Some(Err(shutting_down())),
            _ => (news.faults > self.faults).then(|| Err(store_is_failing())),
        })
        .await
    }

    /// Waits until the store fails the task's step, or the server stops its steps.
    pub async fn trouble(&self) {
        self.until(&self.board.troubled, |news| (news.faults > self.faults || news.closed).then_some(())).await;
    }

    /// Waits until someone else has changed the task, or the server stops its steps.
    pub async fn superseded(&self, version: u64) {
        self.until(&self.board.changed, |news| news.supersedes(version).then_some(())).await;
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
        if self.runs {
            lock(&self.board.news).runners -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Caller;
    use crate::engine::change::Change;
    use futures_util::FutureExt;

    #[test]
    fn only_a_newer_version_wakes_readers() {
        let first: Arc<Record> = Change::first(Caller::anonymous(), "context".into()).record.into();
        let watch = Hub::default().watch(first.id);
        let wakes = |record| {
            let changed = watch.board.changed.notified();
            watch.publish(record);
            changed.now_or_never().is_some()
        };
        let second = Change::after(&first).record.into();
        assert_eq!([&first, &first, &second, &first].map(wakes), [true, false, true, false]);
    }

    #[test]
    fn a_task_is_attended_and_known_only_while_its_watches_last() {
        let (hub, task) = (Hub::default(), Uuid::max());
        let watch = hub.watch(task);
        let runner = watch.attend();
        assert!(hub.is_attended(task));
        drop(runner);
        assert_eq!((hub.is_attended(task), hub.watched()), (false, vec![task]));
        drop(watch);
        assert!(hub.watched().is_empty());
    }
}
