//! Sends each push config its task's events, in order and at least once.

use super::background;
use super::fault::Fault;
use super::reader::{PAGES_PER_READ, Reader};
use super::state::Engine;
use crate::causes::causes;
use crate::protocol::{Event, StatusUpdate, Task, Timestamp, json, v0_3};
use crate::push::config::Stored;
use crate::push::courier::{Courier, LONGEST_DELAY, retry_delay};
use crate::push::queue::Queue;
use crate::push::{Push, notification};
use crate::store::{DueWalk, Edit, Item, ItemKind, Uuid};
use crate::task::entry::{EVENT_LANES, Entry, Lane};
use crate::task::log::{Frame, OpenLog};
use crate::task::record::Record;
use crate::task::replay::Replay;
use crate::task::snapshot::{Trail, View};
use crate::task::subscription::Subscription;
use crate::task::{footprint, format};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;

/// How long other servers leave a config alone once one has taken it. Each delivered event renews it.
const LEASE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(500);
/// Keeps a busy server from looking for due configs after every commit.
const SHORTEST_POLL: Duration = Duration::from_millis(10);

pub fn start(engine: &Arc<Engine>, push: &Push) -> reqwest::Result<()> {
    let (courier, signal) = (Courier::new(push)?, engine.tasks.push_signal.clone().unwrap_or_default());
    background::spawn(engine, |engine| dispatch(engine, courier, signal));
    Ok(())
}

async fn dispatch(weak: Weak<Engine>, courier: Courier, signal: Arc<Notify>) -> Option<()> {
    let (mut queue, mut deliveries) = (Queue::default(), JoinSet::new());
    loop {
        let began = Instant::now();
        queue.clear();
        _ = queue_due(&*weak.upgrade()?, &mut queue).await;
        // A long backlog takes time to read, and reading it must not take over the server.
        let next_look = async {
            tokio::time::sleep(SHORTEST_POLL.max(began.elapsed() * 4)).await;
            _ = tokio::time::timeout(POLL, signal.notified()).await;
        };
        let mut next_look = std::pin::pin!(next_look);
        loop {
            for (receiver, config) in queue.take() {
                let (engine, courier) = (weak.upgrade()?, courier.clone());
                deliveries.spawn(async move {
                    deliver_some(&engine, &courier, config).await;
                    receiver
                });
            }
            tokio::select! {
                () = &mut next_look => break,
                Some(Ok(receiver)) = deliveries.join_next() => queue.finish(&receiver),
            }
        }
    }
}

async fn queue_due(engine: &Engine, queue: &mut Queue) -> Result<(), Fault> {
    let now = engine.clock.now();
    queue_all(engine, queue, DueWalk::new(ItemKind::PUSH_CONFIG, None, Some(now))).await?;
    // Nothing is put off this far, so the clock has been set back since.
    queue_all(engine, queue, DueWalk::new(ItemKind::PUSH_CONFIG, Some(now + 2 * LONGEST_DELAY), None)).await
}

async fn queue_all(engine: &Engine, queue: &mut Queue, mut walk: DueWalk) -> Result<(), Fault> {
    let store = &*engine.tasks.store;
    while let Some(batch) = walk.next(store).await.map_err(Fault::store)? {
        for item in batch {
            match Stored::of(item.clone()) {
                Ok(config) => queue.push(config),
                Err(cause) => {
                    Fault::damaged(item.task.unwrap_or_default(), cause);
                    store.edit(vec![Edit::Delete(item)], None).await.map_err(Fault::store)?;
                }
            }
        }
    }
    Ok(())
}

/// Delivers one read of the log, so that a long task does not keep others waiting.
async fn deliver_some(engine: &Engine, courier: &Courier, Stored { item, subscription }: Stored) {
    let task = item.task.unwrap_or_default();
    let mut delivery = Delivery { engine, courier, task, item, subscription };
    // A task that cannot be read would otherwise stay due, and so never be deleted.
    if let Err(Fault::Damaged(_)) = delivery.run().await {
        _ = delivery.save(None, None).await;
    }
}

struct Delivery<'a> {
    engine: &'a Engine,
    courier: &'a Courier,
    task: Uuid,
    /// As it was last read or written.
    item: Item,
    subscription: Subscription,
}

impl Delivery<'_> {
    /// Returns `false` if the config has been replaced or deleted, or if the task is no longer at `version`.
    async fn save(&mut self, due: Option<Timestamp>, version: Option<u64>) -> Result<bool, Fault> {
        let (revision, body) = (self.item.revision.wrapping_add(1), format::encode(&self.subscription));
        let saved = Item { revision, due, body, ..self.item.clone() };
        let (edits, unchanged) =
            (vec![Edit::Replace(saved.clone(), self.item.revision)], version.map(|version| (self.task, version)));
        let is_saved = self.engine.tasks.store.edit(edits, unchanged).await.map_err(Fault::store)?;
        if is_saved {
            self.item = saved;
        }
        Ok(is_saved)
    }

    async fn renew_lease(&mut self) -> Result<bool, Fault> {
        self.save(Some(self.engine.clock.now() + LEASE), None).await
    }

    async fn run(&mut self) -> Result<(), Fault> {
        if !self.renew_lease().await? {
            return Ok(());
        }
        let (engine, task) = (self.engine, self.task);
        let record = engine.tasks.load(task).await?;
        let reader = Reader { store: &*engine.tasks.store, record: &record };
        // If there is no room, the config is due again when its lease runs out.
        let mut memory = engine.memory.reservation(&record.owner);
        let whole_task = if self.subscription.v0_3 { footprint::of_snapshot(&record, View::WHOLE) } else { 0 };
        memory.grow(footprint::of_read(&record, self.subscription.position, PAGES_PER_READ) + whole_task).await?;
        let (mut log, mut end) = (OpenLog::default(), self.subscription.position);
        let copy = |frame: Frame| {
            log.push_frame(frame);
            Ok(())
        };
        reader.read_on(&mut end, EVENT_LANES, copy).await?;
        let entries =
            log.frames().filter_map(|frame| Some(frame.entry().transpose()?.map(|entry| (frame.position, entry))));
        let entries = entries.collect::<Result<Vec<_>, _>>().map_err(|cause| Fault::damaged(task, cause))?;
        let has_status = entries.iter().any(|(_, entry)| matches!(entry, Entry::Status { .. }));
        let trail = if has_status { trail_before(reader, self.subscription.position).await? } else { Trail::default() };
        let mut replay = Replay::after(&record, trail);
        for run in entries.chunk_by(|(_, entry), (_, next)| notification::go_together(entry, next)) {
            let body = self.notification(reader, &mut replay, run).await?;
            if let Some(body) = body
                && !self.post(body, run[run.len() - 1].0 + 1).await?
            {
                return Ok(());
            }
        }
        self.subscription.position = end;
        self.finish(&record).await
    }

    /// In 0.3 a notification is the whole task, with each status that it has had.
    async fn notification(
        &self,
        reader: Reader<'_>,
        replay: &mut Replay,
        run: &[(u64, Entry<'_>)],
    ) -> Result<Option<String>, Fault> {
        let damaged = |cause| Fault::damaged(self.task, cause);
        let event = notification::event(replay, reader.record, run.iter().map(|(_, entry)| entry)).map_err(damaged)?;
        Ok(match (event, self.subscription.v0_3, &run[0].1) {
            (Some(Event::StatusUpdate(StatusUpdate { status, metadata, .. })), true, Entry::Status { .. }) => {
                let task = reader.snapshot(View::WHOLE).await?.into_task().map_err(damaged)?;
                Some(v0_3::task(&Task { status, metadata, ..task }).to_string())
            }
            (Some(event), false, _) => Some(json::to_text(&event)),
            _ => None,
        })
    }

    /// Posts the notification for the entries up to `end`, and returns whether to go on with the next.
    async fn post(&mut self, body: String, end: u64) -> Result<bool, Fault> {
        match self.courier.post(&self.subscription, body).await {
            Ok(()) => (self.subscription.failures, self.subscription.failing_since) = (0, None),
            Err(error) => {
                let now = self.engine.clock.now();
                // Once one is dropped, each later one gets a single try, until one arrives.
                let delay = retry_delay(&mut self.subscription, &error, now);
                let fate = if delay.is_some() { "will be tried again" } else { "is dropped" };
                tracing::warn!(task = %self.task, "a push notification failed and {fate}: {}", causes(&*error));
                if let Some(delay) = delay {
                    return self.save(Some(now + delay), None).await.map(|_| false);
                }
            }
        }
        self.subscription.position = end;
        self.renew_lease().await
    }

    /// A config that has caught up is idle until the task's next write makes it due.
    async fn finish(&mut self, record: &Record) -> Result<(), Fault> {
        if self.subscription.position < record.positions.end || !self.save(None, Some(record.version)).await? {
            self.save(Some(self.engine.clock.now()), None).await?;
            self.engine.tasks.signal_push();
        }
        Ok(())
    }
}

async fn trail_before(reader: Reader<'_>, end: u64) -> Result<Trail, Fault> {
    let mut trail = Trail::default();
    let add = |position, entry: Entry| {
        if let Entry::Evidence(evidence) = &entry
            && position < end
        {
            trail.evidence.push(evidence.into());
        }
        Ok(())
    };
    reader.scan(Lane::Evidence, 0, add).await?;
    Ok(trail)
}
