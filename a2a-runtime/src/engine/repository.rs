//! Loads records, commits their next versions, and tells whoever waits for them.

use super::alarm::Alarms;
use super::fault::Fault;
use super::happening::{self, Happening};
use super::hub::{Hub, Watch};
use super::log;
use super::memory::Reservation;
use super::metrics::Metrics;
use crate::protocol::TaskState;
use crate::store::{Edit, Hint, ItemKind, Listed, Row, Store, Uuid};
use crate::task::change::NextVersion;
use crate::task::record::Record;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Notify, broadcast};

/// The kind of [`Hint`] which says that a task has reached a version.
pub const CHANGED: u8 = 0;
/// The kind which says that a cancel keeps losing to the writes of the task's step.
pub const CONTENDED: u8 = 1;
/// The kind which says when a task must be woken, if that is too soon for the others to learn of it by polling.
pub const DUE_SOON: u8 = 2;
const SOON: Duration = Duration::from_secs(3);

pub struct Repository {
    pub store: Box<dyn Store>,
    pub hub: Hub,
    pub alarms: Alarms,
    pub metrics: Metrics,
    /// If push notifications are on, this is told whenever one may have become due.
    pub push_signal: Option<Arc<Notify>>,
    happenings: broadcast::Sender<Happening>,
}

impl Repository {
    pub fn new(
        store: Box<dyn Store>,
        metrics: Metrics,
        happenings: broadcast::Sender<Happening>,
        pushes: bool,
    ) -> Self {
        Self {
            store,
            metrics,
            hub: Hub::default(),
            alarms: Alarms::default(),
            push_signal: pushes.then(Arc::default),
            happenings,
        }
    }

    pub fn pushes(&self) -> bool {
        self.push_signal.is_some()
    }

    pub async fn load(&self, task: Uuid) -> Result<Arc<Record>, Fault> {
        let (began, row) = (Instant::now(), self.store.read(task).await);
        self.metrics.store("read", row.is_ok(), began.elapsed());
        decode(task, &row.map_err(Fault::store)?.ok_or(Fault::Gone(task))?)
    }

    /// Also reserves the `footprint` of the work on it. A record can be large, so it is not held during a wait.
    pub async fn load_within(
        &self,
        task: Uuid,
        memory: &mut Reservation,
        footprint: impl Fn(&Record) -> crate::protocol::Result<u64>,
    ) -> crate::protocol::Result<Arc<Record>> {
        loop {
            let record = self.load(task).await?;
            let bytes = footprint(&record)?;
            if memory.try_grow(bytes).is_ok() {
                return Ok(record);
            }
            drop(record);
            memory.grow(bytes).await?;
        }
    }

    pub async fn load_listed(&self, Listed { position: (_, task), row }: Listed) -> Result<Arc<Record>, Fault> {
        match row {
            Some(row) => decode(task, &row),
            None => self.load(task).await,
        }
    }

    /// Tells local watchers of a version that another server wrote, or that it has erased the task.
    pub async fn refresh(&self, task: Uuid) {
        match self.load(task).await {
            Ok(record) => _ = self.hub.watch(task).publish(&record),
            Err(Fault::Gone(_)) => self.hub.report_gone(task),
            Err(_) => {}
        }
    }

    /// Returns `false` if another change came first.
    pub async fn commit(&self, next: &NextVersion, watch: &Watch) -> Result<bool, Fault> {
        let (began, written) = (Instant::now(), self.store.write(next.write.clone()).await);
        self.metrics.store("write", written.is_ok(), began.elapsed());
        let won = written.map_err(Fault::store)?;
        if won {
            self.announce(next, watch);
        }
        Ok(won)
    }

    /// A store can fail after it has committed. This finds out whether it did.
    pub async fn has_landed(&self, next: &NextVersion, watch: &Watch) -> Result<bool, Fault> {
        let stored = self.store.read(next.record.id).await.map_err(Fault::store)?;
        let has_landed = stored.is_some_and(|row| row.version == next.record.version && row.body == next.write.body);
        if has_landed {
            self.announce(next, watch);
        }
        Ok(has_landed)
    }

    fn announce(&self, next: &NextVersion, watch: &Watch) {
        log::committed(next);
        self.count_ending(&next.record);
        watch.publish(&next.record);
        // Nobody can be waiting on a task that did not exist.
        if next.record.version > 1 {
            self.tell_others(CHANGED, next.record.id, next.record.version);
        }
        if self.happenings.receiver_count() > 0 {
            happening::all_in(next).for_each(|happening| self.tell_host(happening));
        }
        self.set_alarms(next);
        self.signal_push();
    }

    fn count_ending(&self, record: &Record) {
        let outcome = match record.state {
            TaskState::Completed => "completed",
            TaskState::Failed => "failed",
            TaskState::Rejected => "rejected",
            TaskState::Canceled => "canceled",
            _ => return,
        };
        self.metrics.call(record.skill.as_deref(), outcome, record.updated.since(record.created()));
    }

    fn set_alarms(&self, NextVersion { record, write, .. }: &NextVersion) {
        if let Some(wake) = write.head.wake {
            self.alarms.tasks.set(wake);
            // This server may be gone by then.
            if record.updated < wake && wake < record.updated + SOON {
                self.tell_others(DUE_SOON, record.id, wake.as_micros().cast_unsigned());
            }
        }
        for item in write.edits.iter().map(Edit::item) {
            match (item.kind, item.due) {
                (ItemKind::OWED_CLEAN_UPS, Some(due)) => self.alarms.clean_ups.set(due),
                (ItemKind::PEER_CANCEL, Some(due)) => self.alarms.peer_cancels.set(due),
                _ => {}
            }
        }
    }

    pub fn tell_host(&self, happening: Happening) {
        _ = self.happenings.send(happening);
    }

    pub fn signal_push(&self) {
        self.push_signal.iter().for_each(|signal| signal.notify_one());
    }

    /// Asks a task's step, on whichever server, to leave a gap between its writes.
    pub fn contend(&self, task: Uuid) {
        self.hub.contend(task);
        self.tell_others(CONTENDED, task, 0);
    }

    fn tell_others(&self, kind: u8, task: Uuid, number: u64) {
        if let Some(sharing) = self.store.sharing() {
            sharing.tell(Hint { kind, task, number });
        }
    }
}

fn decode(task: Uuid, row: &Row) -> Result<Arc<Record>, Fault> {
    Record::decode(row).map(Arc::new).map_err(|cause| Fault::damaged(task, cause))
}

/// For a read of several tasks, which one that is gone or damaged must not spoil.
pub fn unless_lost<T>(read: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match read {
        Err(Fault::Gone(_) | Fault::Damaged(_)) => Ok(None),
        other => other.map(Some),
    }
}
