//! A task's log, folded into what callers see.

use super::log::View;
use super::record::{Entry, OutputParts, Record};
use crate::protocol::{
    Artifact, Content, Evidence, Failure, Metadata, Part, Said, Task, TaskState, TaskStatus, Timestamp,
};
use crate::store::Uuid;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

pub const OUTPUT: &str = "output";

/// It serialises as the [`Task`] that it converts into, without decoding or copying a message.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    id: Uuid,
    context_id: String,
    status: Status,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    history: Vec<Arc<Said>>,
    #[serde(skip_serializing_if = "Trail::is_empty")]
    metadata: Trail,
}

#[derive(Serialize)]
struct Status {
    state: TaskState,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Arc<Said>>,
    timestamp: Timestamp,
}

impl From<Snapshot> for Task {
    fn from(Snapshot { id, context_id, status, artifacts, history, metadata }: Snapshot) -> Self {
        let message = status.message.map(|said| said.message().clone());
        Self {
            id: id.to_string(),
            context_id,
            status: TaskStatus { state: status.state, message, timestamp: Some(status.timestamp) },
            artifacts,
            history: history.iter().map(|said| said.message().clone()).collect(),
            metadata: metadata.metadata(),
        }
    }
}

/// A task's metadata, as it builds up.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trail {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
}

impl Trail {
    fn is_empty(&self) -> bool {
        self.error.is_none() && self.evidence.is_empty()
    }

    pub fn metadata(&self) -> Metadata {
        if let Value::Object(metadata) = json!(self) { metadata } else { Metadata::new() }
    }
}

#[derive(Default)]
pub struct Fold {
    pub trail: Trail,
    status_message: Option<Arc<Said>>,
    history: Vec<Arc<Said>>,
    artifacts: Vec<Artifact>,
    places: BTreeMap<String, usize>,
}

impl Fold {
    pub fn extend(&mut self, record: &Record, entries: &[Arc<Entry>]) {
        for entry in entries {
            self.history.extend(entry.history().cloned());
            match &**entry {
                Entry::Status { message, failure, .. } => {
                    (self.status_message, self.trail.error) = (message.clone(), failure.clone())
                }
                Entry::Evidence(evidence) => self.trail.evidence.push(evidence.clone()),
                Entry::Chunk { name, part, append: true, .. } if self.places.contains_key(&**name) => {
                    append(&mut self.artifacts[self.places[&**name]].parts, part);
                }
                other => other.artifact(record).into_iter().for_each(|artifact| self.put(artifact)),
            }
        }
    }

    fn put(&mut self, artifact: Artifact) {
        match self.places.get(&artifact.artifact_id) {
            Some(place) => self.artifacts[*place] = artifact,
            None => {
                self.places.insert(artifact.artifact_id.clone(), self.artifacts.len());
                self.artifacts.push(artifact);
            }
        }
    }

    pub fn finish(mut self, record: &Record, view: View) -> Snapshot {
        let message = record.progress.clone().or(self.status_message);
        self.history.drain(..self.history.len().saturating_sub(view.history));
        Snapshot {
            id: record.id,
            context_id: record.context.clone(),
            status: Status { state: record.state, message, timestamp: record.updated },
            artifacts: self.artifacts,
            history: self.history,
            metadata: self.trail,
        }
    }
}

/// Chunks of the same plain text become one part.
fn append(parts: &mut Vec<Part>, chunk: &Part) {
    if let Some(Part { content: Content::Text(text), media_type, filename, metadata }) = parts.last_mut()
        && let Content::Text(more) = &chunk.content
        && (&*media_type, &*filename, &*metadata) == (&chunk.media_type, &chunk.filename, &chunk.metadata)
    {
        text.push_str(more);
    } else {
        parts.push(chunk.clone());
    }
}

impl Entry {
    /// The artifact, or the chunk of one, that the entry stands for.
    pub(super) fn artifact(&self, record: &Record) -> Option<Artifact> {
        let named = |name: &str, parts| Artifact { artifact_id: name.into(), name: name.into(), parts };
        match self {
            Self::Chunk { name, part, .. } => Some(named(name, vec![part.clone()])),
            Self::Output { value, .. } => Some(named(OUTPUT, output(value, self.output_parts()?))),
            // With an id of its own, so that it replaces no artifact that the skill called `error`.
            Self::FailureArtifact(text) => {
                Some(Artifact { artifact_id: format!("error-{}", record.id), ..named("error", vec![Part::text(text)]) })
            }
            _ => None,
        }
    }

    pub(super) fn output_parts(&self) -> Option<&OutputParts> {
        match self {
            Self::Output { parts, .. } if !matches!(parts, OutputParts::None) => Some(parts),
            _ => None,
        }
    }
}

fn output(value: &Value, parts: &OutputParts) -> Vec<Part> {
    let text = || Part::text(format!("{value}\n"));
    let data = |media_type| Part::data(value.clone()).typed(media_type);
    match (parts, value) {
        (OutputParts::Text, Value::String(text)) => vec![Part::text(text)],
        (OutputParts::Data(media_type), _) => vec![data(media_type)],
        (OutputParts::Both(media_type), _) => vec![text(), data(media_type)],
        _ => vec![text()],
    }
}
