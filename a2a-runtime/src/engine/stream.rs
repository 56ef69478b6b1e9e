//! A task's log, replayed as events.

use super::hub::Watch;
use super::log::View;
use super::quota::Held;
use super::record::{Entry, Record};
use super::send::check_tenant;
use super::snapshot::{Fold, Trail};
use super::{Actor, Engine, Result};
use crate::protocol::{
    ArtifactUpdate, ErrorKind, Event, Metadata, StatusUpdate, TaskRequest, TaskState, TaskStatus, Timestamp,
};
use serde_json::json;
use std::sync::Arc;

/// The events of one stream, in batches. An error is the last item.
pub struct Events {
    opening: Vec<Event>,
    rest: Option<Box<Follower>>,
}

struct Follower {
    engine: Arc<Engine>,
    record: Arc<Record>,
    watch: Watch,
    position: u64,
    replay: Replay,
    /// A send's stream ends at a pause; a subscription stays open through it.
    ends_at_pause: bool,
    _held: Option<Held>,
}

/// Turns entries into events. It must see every status and evidence entry, in order.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Replay {
    trail: Trail,
    state: TaskState,
    at: Timestamp,
}

impl Replay {
    /// For what follows this version, whose log so far has this trail.
    pub fn after(record: &Record, trail: Trail) -> Self {
        Self { trail, state: record.state, at: record.updated }
    }

    pub fn event(&mut self, record: &Record, entry: &Entry) -> Option<Event> {
        let (message, metadata) = match entry {
            Entry::Status { state, at, message, failure } => {
                (self.state, self.at, self.trail.error) = (*state, *at, failure.clone());
                (message.as_ref(), if *state == TaskState::Working { Metadata::new() } else { self.trail.metadata() })
            }
            Entry::Progress { at, message } => {
                self.at = *at;
                (Some(message), Metadata::new())
            }
            Entry::Evidence(evidence) => {
                self.trail.evidence.push(evidence.clone());
                // While the task is paused, an update would read as a new pause. The last update has this item too.
                (
                    None,
                    (self.state == TaskState::Working)
                        .then(|| Metadata::from_iter([("evidence".into(), json!(evidence))]))?,
                )
            }
            other => {
                let (append, last_chunk) =
                    if let Entry::Chunk { append, last, .. } = other { (*append, *last) } else { (false, true) };
                let (artifact, task_id, context_id) =
                    (other.artifact(record)?, record.id.to_string(), record.context.clone());
                return Some(Event::ArtifactUpdate(ArtifactUpdate {
                    task_id,
                    context_id,
                    artifact,
                    append,
                    last_chunk,
                }));
            }
        };
        let status = TaskStatus {
            state: self.state,
            message: message.map(|message| message.message().clone()),
            timestamp: Some(self.at),
        };
        Some(Event::StatusUpdate(StatusUpdate {
            task_id: record.id.to_string(),
            context_id: record.context.clone(),
            status,
            metadata,
        }))
    }
}

impl Events {
    pub(super) fn only(event: Event) -> Self {
        Self { opening: vec![event], rest: None }
    }

    pub async fn next(&mut self) -> Option<Result<Vec<Event>>> {
        if !self.opening.is_empty() {
            return Some(Ok(std::mem::take(&mut self.opening)));
        }
        let follower = self.rest.as_mut()?;
        let batch = follower.next().await;
        if batch.is_err() || follower.is_over() {
            self.rest = None;
        }
        Some(batch)
    }

    /// Whether nothing follows what [`Self::next`] has returned.
    pub fn is_over(&self) -> bool {
        self.opening.is_empty() && self.rest.is_none()
    }
}

impl Follower {
    fn is_over(&self) -> bool {
        self.replay.state.is_terminal() || (self.ends_at_pause && self.replay.state.is_paused())
    }

    async fn next(&mut self) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        while events.is_empty() {
            while self.position == self.record.log_length() {
                self.record = self.watch.after(self.record.version).await?;
            }
            // Boxed, so that a stream which only waits stays small.
            for entry in Box::pin(self.engine.read_on(&self.record, &mut self.position, true)).await? {
                let event = self.replay.event(&self.record, &entry);
                let is_last = matches!(*entry, Entry::Status { .. }) && self.is_over();
                events.extend(event);
                if is_last {
                    break;
                }
            }
        }
        Ok(events)
    }
}

impl Engine {
    /// `SubscribeToTask`.
    pub async fn subscribe(self: &Arc<Self>, actor: &Actor, request: TaskRequest) -> Result<Events> {
        check_tenant(request.tenant.as_ref())?;
        let (id, held) = (self.task_id("id", &request.id)?, self.admit_stream(actor)?);
        let watch = self.hub.watch(id);
        let record = self.owned(actor, id).await?;
        if record.state.is_terminal() {
            return Err(ErrorKind::Unsupported.because(format!(
                "The task has ended in {}, so nothing follows. Get it instead.",
                record.state.as_str()
            )));
        }
        self.hub.publish(&record);
        self.follower(record, watch, false, held).open(false, View::WHOLE).await
    }

    pub(super) async fn stream_send(
        self: &Arc<Self>,
        record: Arc<Record>,
        watch: Watch,
        is_new: bool,
        view: View,
        held: Option<Held>,
    ) -> Result<Events> {
        self.follower(record, watch, true, held).open(is_new, view).await
    }

    fn follower(
        self: &Arc<Self>,
        record: Arc<Record>,
        watch: Watch,
        ends_at_pause: bool,
        held: Option<Held>,
    ) -> Box<Follower> {
        let replay = Replay::after(&record, Trail::default());
        Box::new(Follower {
            engine: self.clone(),
            position: record.log_length(),
            record,
            watch,
            replay,
            ends_at_pause,
            _held: held,
        })
    }
}

impl Follower {
    /// With `is_new`, the evidence of the step that just began follows the snapshot as updates.
    async fn open(mut self: Box<Self>, is_new: bool, view: View) -> Result<Events> {
        let (begins_step, record) = (is_new && self.record.running().is_some(), &self.record);
        let (mut fold, mut following, mut position) = (Fold::default(), Vec::new(), 0);
        while position < record.log_length() {
            following.extend(self.engine.read_on(record, &mut position, true).await?);
            let may_follow =
                |entry: &&Arc<Entry>| begins_step && matches!(***entry, Entry::Evidence(_) | Entry::Receipt(_));
            let held = following.split_off(following.len() - following.iter().rev().take_while(may_follow).count());
            fold.extend(record, &std::mem::replace(&mut following, held));
        }
        self.replay.trail = fold.trail.clone();
        let mut opening = vec![Event::Task(fold.finish(&self.record, view).into())];
        opening.extend(following.iter().filter_map(|entry| self.replay.event(&self.record, entry)));
        Ok(Events { opening, rest: (!self.is_over()).then_some(self) })
    }
}
