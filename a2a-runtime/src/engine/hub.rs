//! Tells those who wait on a task in this process of its latest version.
//!
//! Only the latest is kept, and not its calls. A reader that lags finds what it missed in the log, so it holds up nobody.

use super::fault::Fault;
use crate::lock;
use crate::store::Uuid;
use crate::task::record::Record;
use foldhash::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Hub(Arc<Mutex<Channels>>);

#[derive(Default)]
struct Channels {
    by_task: HashMap<Uuid, Weak<Channel>>,
    is_closed: bool,
}

/// It lasts while its task has a watch. Dropping it takes the hub's lock, so none is dropped under that.
struct Channel {
    hub: Hub,
    task: Uuid,
    news: watch::Sender<News>,
    runners: AtomicUsize,
    /// Whether a cancel keeps losing to the writes of the task's step.
    is_contended: AtomicBool,
}

impl Drop for Channel {
    fn drop(&mut self) {
        // A new channel may have taken its place already.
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
    is_closed: bool,
    /// Whether another server has erased the task.
    is_gone: bool,
}

impl News {
    fn version(&self) -> u64 {
        self.record.as_ref().map_or(0, |record| record.version)
    }

    fn supersedes(&self, version: u64) -> bool {
        self.version() > version || self.is_closed || self.is_gone
    }
}

impl Hub {
    /// Call this before reading the task, so that no change falls between the two.
    pub fn watch(&self, task: Uuid) -> Watch {
        let mut channels = lock(&self.0);
        let is_closed = channels.is_closed;
        let known = channels.by_task.entry(task).or_default();
        let channel = known.upgrade().unwrap_or_else(|| {
            let news = watch::Sender::new(News { is_closed, ..News::default() });
            let channel =
                Arc::new(Channel { hub: self.clone(), task, news, runners: 0.into(), is_contended: false.into() });
            *known = Arc::downgrade(&channel);
            channel
        });
        drop(channels);
        Watch::on(channel, false)
    }

    /// `None` if nobody here watches the task.
    fn channel(&self, task: Uuid) -> Option<Arc<Channel>> {
        lock(&self.0).by_task.get(&task)?.upgrade()
    }

    /// Asks the task's step to leave a gap between its writes.
    pub fn contend(&self, task: Uuid) {
        if let Some(channel) = self.channel(task) {
            channel.is_contended.store(true, Ordering::Relaxed);
        }
    }

    pub fn has_runner(&self, task: Uuid) -> bool {
        self.channel(task).is_some_and(|channel| channel.runners.load(Ordering::SeqCst) > 0)
    }

    /// Whether someone here waits on the task and has not heard of this version.
    pub fn is_behind(&self, task: Uuid, version: u64) -> bool {
        self.channel(task).is_some_and(|channel| channel.news.borrow().version() < version)
    }

    /// Whether someone here waits on the task, and has seen a version of it.
    pub fn has_seen(&self, task: Uuid) -> bool {
        self.channel(task).is_some_and(|channel| channel.news.borrow().version() > 0)
    }

    /// Stops the step of a task that is no longer stored, and ends every wait on it.
    pub fn report_gone(&self, task: Uuid) {
        if let Some(channel) = self.channel(task) {
            channel.news.send_modify(|news| news.is_gone = true);
        }
    }

    pub fn watched(&self) -> Vec<Uuid> {
        lock(&self.0).by_task.keys().copied().collect()
    }

    /// Stops every step and ends every wait, for a shutdown.
    pub fn close(&self) {
        lock(&self.0).is_closed = true;
        for channel in self.watched().into_iter().filter_map(|task| self.channel(task)) {
            channel.news.send_modify(|news| news.is_closed = true);
        }
    }
}

pub struct Watch {
    channel: Arc<Channel>,
    is_runners: bool,
    /// The faults that came before it.
    faults: u64,
}

impl Watch {
    fn on(channel: Arc<Channel>, is_runners: bool) -> Self {
        channel.runners.fetch_add(is_runners.into(), Ordering::SeqCst);
        let faults = channel.news.borrow().faults;
        Self { channel, is_runners, faults }
    }

    /// Another watch, which keeps the sweep from taking the task's step for one that was cut off.
    pub fn for_runner(&self) -> Self {
        Self::on(self.channel.clone(), true)
    }

    /// `record` must be committed. Returns whether it was news.
    pub fn publish(&self, record: &Arc<Record>) -> bool {
        let mut is_newer = false;
        self.channel.news.send_if_modified(|news| {
            // Each new subscriber publishes what it read, which must not wake all the others.
            is_newer = record.version > news.version();
            if is_newer {
                news.record = Some(record.for_followers());
            }
            // Waking nobody is not free. Whoever begins to wait after this looks at the news first.
            is_newer && self.channel.news.receiver_count() > 0
        });
        is_newer
    }

    pub fn report_fault(&self) {
        self.channel.news.send_modify(|news| news.faults += 1);
    }

    pub fn take_contention(&self) -> bool {
        self.channel.is_contended.swap(false, Ordering::Relaxed)
    }

    pub fn latest(&self) -> Option<Arc<Record>> {
        self.channel.news.borrow().record.clone()
    }

    async fn until(&self, is_met: impl FnMut(&News) -> bool) {
        // The channel holds the sender, so it cannot close.
        _ = self.channel.news.subscribe().wait_for(is_met).await;
    }

    /// The next version, unless the store fails the task's step or the server stops first.
    pub async fn after(&self, version: u64) -> Result<Arc<Record>, Fault> {
        self.until(|news| news.supersedes(version) || news.faults > self.faults).await;
        let news = self.channel.news.borrow();
        let newer = news.record.clone().filter(|record| record.version > version);
        newer.ok_or(match *news {
            News { is_closed: true, .. } => Fault::ShuttingDown,
            News { is_gone: true, .. } => Fault::Gone(self.channel.task),
            _ => Fault::Store,
        })
    }

    /// Whether the store has failed the task's step since this watch began.
    pub fn has_faulted(&self) -> bool {
        self.channel.news.borrow().faults > self.faults
    }

    /// Waits until someone else has changed the task, or the server stops its steps.
    pub async fn superseded(&self, version: u64) {
        self.until(|news| news.supersedes(version)).await;
    }

    pub fn is_superseded(&self, version: u64) -> bool {
        self.channel.news.borrow().supersedes(version)
    }

    pub async fn closed(&self) {
        self.until(|news| news.is_closed).await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.channel.runners.fetch_sub(self.is_runners.into(), Ordering::SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Caller;
    use crate::protocol::Timestamp;
    use crate::task::call::{Call, Target};
    use crate::task::entry::Entry;
    use crate::task::log::OpenLog;
    use crate::task::phase::{Phase, Trigger, Waiting};

    #[test]
    fn only_a_newer_version_wakes_readers() {
        let version =
            |version| Arc::new(Record { version, ..Record::new(Uuid::max(), Caller::anonymous(), "context".into()) });
        let watch = Hub::default().watch(Uuid::max());
        let wakes = |number| {
            let reader = watch.channel.news.subscribe();
            watch.publish(&version(number));
            reader.has_changed().unwrap()
        };
        assert_eq!([1, 1, 2, 1].map(wakes), [true, false, true, false]);
    }

    #[test]
    fn followers_keep_nothing_of_a_large_call() {
        let call = Call::new(Target::Resume("r".into()), "x".repeat(1 << 20).into(), 0);
        let expires = Timestamp::default();
        let phase = Phase::Waiting(Waiting { call, trigger: Trigger::Time(expires), expires, on_expiry: None }.into());
        let mut record = Record { version: 1, phase, ..Record::new(Uuid::max(), Caller::anonymous(), "c".into()) };
        let mut entries = OpenLog::default();
        entries.push(0, &Entry::ToolResult("t"));
        let (body, watch) = (record.encode_with(&entries), Hub::default().watch(Uuid::max()));
        watch.publish(&record.into());
        let followed = watch.latest().unwrap();
        assert!(body.is_unique() && followed.phase.calls().all(|call| call.fields.is_null()));
        assert_eq!((followed.tail.bytes(), followed.phase.wake()), (entries.bytes(), Some(expires)));
    }

    #[test]
    fn a_task_has_a_runner_and_is_known_only_while_its_watches_last() {
        let (hub, task) = (Hub::default(), Uuid::max());
        let watch = hub.watch(task);
        let runner = watch.for_runner();
        assert!(hub.has_runner(task));
        drop(runner);
        assert_eq!((hub.has_runner(task), hub.watched()), (false, vec![task]));
        drop(watch);
        assert!(hub.watched().is_empty());
    }
}
