//! Streams of a task's events, and `SubscribeToTask`.

use super::checks::{check_tenant, task_id};
use crate::engine::fault::Fault;
use crate::engine::hub::Watch;
use crate::engine::memory::Reservation;
use crate::engine::overviews;
use crate::engine::reader::{PAGES_PER_READ, Reader};
use crate::engine::state::Engine;
use crate::engine::tally::Hold;
use crate::machine::access::Actor;
use crate::protocol::{ErrorKind, Event, Result, TaskRequest};
use crate::task::entry::EVENT_LANES;
use crate::task::footprint;
use crate::task::log::Frame;
use crate::task::record::Record;
use crate::task::replay::Replay;
use crate::task::snapshot::View;
use serde_json::json;
use std::sync::Arc;

/// The events of one stream, in batches. An error is the last item.
pub struct Events {
    opening: Vec<Event>,
    rest: Option<Box<Cursor>>,
    /// For the last batch. A binding asks for the next only once it has passed that one on.
    memory: Reservation,
}

/// Why a stream was opened.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// It stays open through pauses.
    Subscription,
    /// It ends at the next pause. If the message began a step, the evidence of that follows the snapshot as updates.
    Send { began_step: bool },
}

/// A reader's place in a task's log.
struct Cursor {
    engine: Arc<Engine>,
    record: Arc<Record>,
    watch: Watch,
    position: u64,
    replay: Replay,
    purpose: Purpose,
    _hold: Option<Hold>,
}

/// `view` is that of the opening snapshot.
pub async fn subscribe(
    engine: &Arc<Engine>,
    actor: &Actor,
    memory: &mut Reservation,
    request: TaskRequest,
    view: View,
) -> Result<Events> {
    check_tenant(request.tenant.as_ref())?;
    let id = task_id(engine, "id", &request.id)?;
    let (hold, watch) = (engine.quotas.admit_stream(actor, &engine.setup.limits)?, engine.tasks.hub.watch(id));
    let actor = &actor.overseeing(&engine.setup);
    let footprint = |record: &Record| actor.check_controls(record).map(|()| footprint::of_snapshot(record, view));
    let record = engine.tasks.load_within(id, memory, footprint).await?;
    if record.state.is_terminal() {
        let state = record.state.as_str();
        return Err(ErrorKind::Unsupported
            .because(format!("The task has ended in {state}, so nothing follows. Get it instead.")));
    }
    let overview = match actor {
        Actor::Operator(_) => Some(json!(overviews::of(engine, &record).await?)),
        _ => None,
    };
    // The hub's copy, so that all who follow a task share one.
    watch.publish(&record);
    let record = watch.latest().filter(|latest| latest.version == record.version).unwrap_or(record);
    let mut events =
        Events::open(engine, record, watch, Purpose::Subscription, view, hold, std::mem::take(memory)).await?;
    if let (Some(Event::Task(task)), Some(overview)) = (events.opening.first_mut(), overview) {
        task.metadata.insert("overview".into(), overview);
    }
    Ok(events)
}

impl Events {
    pub(super) fn only(event: Event, memory: Reservation) -> Self {
        Self { opening: vec![event], rest: None, memory }
    }

    /// Opens with a snapshot of this version. `watch` must be older than the record.
    pub(super) async fn open(
        engine: &Arc<Engine>,
        record: Arc<Record>,
        watch: Watch,
        purpose: Purpose,
        view: View,
        hold: Option<Hold>,
        mut memory: Reservation,
    ) -> Result<Self, Fault> {
        memory.grow_patiently(footprint::of_snapshot(&record, view)).await?;
        let mut snapshot = Reader { store: &*engine.tasks.store, record: &record }.snapshot(view).await?;
        let following = match purpose {
            Purpose::Send { began_step: true } => snapshot.metadata.evidence.split_off(snapshot.settled_evidence),
            _ => Vec::new(),
        };
        let mut replay = Replay::after(&record, snapshot.metadata.clone());
        let mut opening = vec![Event::Task(snapshot.into_task().map_err(|cause| Fault::damaged(record.id, cause))?)];
        opening.extend(following.into_iter().filter_map(|evidence| replay.evidence_update(&record, evidence)));
        let (position, record) = (record.positions.end, record.for_followers());
        let cursor = Cursor { engine: engine.clone(), record, watch, position, replay, purpose, _hold: hold };
        Ok(Self { opening, rest: (!has_ended(&cursor.replay, purpose)).then(|| cursor.into()), memory })
    }

    pub async fn next(&mut self) -> Option<Result<Vec<Event>>> {
        if !self.opening.is_empty() {
            return Some(Ok(std::mem::take(&mut self.opening)));
        }
        let cursor = self.rest.as_mut()?;
        let batch = cursor.next(&mut self.memory).await.map_err(|fault| match cursor.purpose {
            Purpose::Subscription => fault.into(),
            Purpose::Send { .. } => fault.interrupting(cursor.record.id),
        });
        if batch.is_err() || has_ended(&cursor.replay, cursor.purpose) {
            self.rest = None;
        }
        Some(batch)
    }

    /// Whether nothing follows what [`Self::next`] has returned.
    pub fn is_over(&self) -> bool {
        self.opening.is_empty() && self.rest.is_none()
    }
}

fn has_ended(replay: &Replay, purpose: Purpose) -> bool {
    replay.state.is_terminal() || (purpose != Purpose::Subscription && replay.state.is_paused())
}

impl Cursor {
    async fn next(&mut self, memory: &mut Reservation) -> Result<Vec<Event>, Fault> {
        let mut events = Vec::new();
        while events.is_empty() {
            memory.shrink(0);
            while self.position == self.record.positions.end {
                let unlogged = self.replay.unlogged_status(&self.record);
                if let Some(status) = unlogged.map_err(|cause| Fault::damaged(self.record.id, cause))? {
                    return Ok(vec![status]);
                }
                self.record = self.watch.after(self.record.version).await?;
            }
            let Self { engine, record, position, replay, purpose, .. } = self;
            memory.grow_patiently(footprint::of_read(record, *position, PAGES_PER_READ)).await?;
            let add = |frame: Frame| {
                if let Some(entry) = frame.entry()?.filter(|_| !has_ended(replay, *purpose)) {
                    events.extend(replay.event(record, &entry)?);
                }
                Ok(())
            };
            // Boxed, so that a stream which only waits stays small.
            Box::pin(Reader { store: &*engine.tasks.store, record }.read_on(position, EVENT_LANES, add)).await?;
        }
        Ok(events)
    }
}
