//! A task's log, replayed as events.

use super::artifacts::artifact_of;
use super::entry::{Entry, Json};
use super::format::Unreadable;
use super::record::Record;
use super::snapshot::Trail;
use crate::protocol::{
    ArtifactUpdate, Event, Evidence, Message, Metadata, StatusUpdate, TaskState, TaskStatus, Timestamp,
};
use serde_json::json;

/// It must see every status and every item of evidence, in order.
pub struct Replay {
    pub trail: Trail,
    pub state: TaskState,
    at: Timestamp,
}

impl Replay {
    /// For the entries that follow this version, whose log so far has this trail.
    pub fn after(record: &Record, trail: Trail) -> Self {
        Self { trail, state: record.state, at: record.updated }
    }

    pub fn event(&mut self, record: &Record, entry: &Entry) -> Result<Option<Event>, Unreadable> {
        Ok(match entry {
            Entry::Status { state, at, message, failure } => {
                (self.state, self.at, self.trail.error) = (*state, *at, failure.map(Json::read).transpose()?);
                let metadata = if *state == TaskState::Working { Metadata::new() } else { self.trail.to_metadata() };
                Some(self.status_update(record, message.map(Json::read).transpose()?, metadata))
            }
            Entry::Progress { at, message } => {
                (self.state, self.at) = (TaskState::Working, *at);
                Some(self.status_update(record, Some(message.read()?), Metadata::new()))
            }
            Entry::Evidence(evidence) => self.evidence_update(record, evidence.into()),
            other => artifact_of(record.id, other)?.map(|artifact| {
                let (append, last_chunk) =
                    if let Entry::Chunk { append, last, .. } = other { (*append, *last) } else { (false, true) };
                let (task_id, context_id) = (record.id.into(), record.context.clone());
                Event::ArtifactUpdate(ArtifactUpdate { task_id, context_id, artifact, append, last_chunk })
            }),
        })
    }

    /// While the task is paused there is none, since it would read as a new pause. The next status has the item too.
    pub fn evidence_update(&mut self, record: &Record, evidence: Evidence) -> Option<Event> {
        let metadata = Metadata::from_iter([("evidence".into(), json!(evidence))]);
        self.trail.evidence.push(evidence);
        (self.state == TaskState::Working).then(|| self.status_update(record, None, metadata))
    }

    /// The status of a long row of steps, which is in no entry. `record` is the version up to which all has been replayed.
    pub fn unlogged_status(&mut self, record: &Record) -> Result<Option<Event>, Unreadable> {
        let Some(message) = record.progress.as_deref().filter(|_| record.updated > self.at) else { return Ok(None) };
        self.at = record.updated;
        Ok(Some(self.status_update(record, Some(Json(message).read()?), Metadata::new())))
    }

    fn status_update(&self, record: &Record, message: Option<Message>, metadata: Metadata) -> Event {
        let status = TaskStatus { state: self.state, message, timestamp: Some(self.at) };
        Event::StatusUpdate(StatusUpdate {
            task_id: record.id.into(),
            context_id: record.context.clone(),
            status,
            metadata,
        })
    }
}
