//! A task's log, folded into what callers see.

use super::artifacts::Artifacts;
use super::entry::{Entry, Json, OutputParts, Witness};
use super::log::{Story, View};
use super::record::Record;
use super::{Engine, Result};
use crate::protocol::json::Pieces;
use crate::protocol::{Artifact, Evidence, Failure, Message, Metadata, Task, TaskStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;

/// About what a reply takes beside what the log holds.
const ROOM: usize = 480;

pub struct Snapshot {
    pub story: Story,
    /// `None` if the story has them all: no more than an output, in its tail.
    artifacts: Option<Vec<Artifact>>,
    view: View,
}

/// What a story comes to.
#[derive(Default)]
pub struct Fold<'a> {
    status_message: Option<Json<'a, Message>>,
    error: Option<Json<'a, Failure>>,
    history: Vec<Json<'a, Message>>,
    output: Option<Entry<'a>>,
    pub evidence: Vec<Witness<'a>>,
    /// How much of the evidence came before the last status.
    pub settled_evidence: usize,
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
    pub fn metadata(&self) -> Metadata {
        if let Value::Object(metadata) = json!(self) { metadata } else { Metadata::new() }
    }
}

impl Engine {
    pub(super) async fn task(&self, record: &Arc<Record>, view: View) -> Result<Task> {
        self.snapshot(record, view).await.map(Task::from)
    }

    pub(super) async fn snapshot(&self, record: &Arc<Record>, view: View) -> Result<Snapshot> {
        let story_has_all = !record.counts.has_other_artifacts && (record.paged == 0 || !record.counts.has_output);
        if story_has_all || !view.artifacts {
            return Ok(Snapshot {
                story: self.story(record).await?,
                artifacts: (!view.artifacts).then(Vec::new),
                view,
            });
        }
        let mut artifacts = Artifacts::default();
        let story = self.story_with(record, true, |entry| artifacts.add(record, &entry)).await?;
        record.tail.iter().for_each(|entry| artifacts.add(record, &entry));
        Ok(Snapshot { story, artifacts: Some(artifacts.list), view })
    }
}

impl Story {
    pub fn fold(&self) -> Fold<'_> {
        let counts = self.record.counts;
        let (history, evidence) =
            (Vec::with_capacity(counts.messages as usize), Vec::with_capacity(counts.evidence as usize));
        let mut fold = Fold { history, evidence, ..Fold::default() };
        for entry in self.entries() {
            match entry {
                Entry::Message(message) => fold.history.push(message),
                Entry::Status { message, failure, .. } => {
                    fold.history.extend(message.clone());
                    (fold.status_message, fold.error, fold.settled_evidence) = (message, failure, fold.evidence.len());
                }
                Entry::Evidence(witness) => fold.evidence.push(witness),
                Entry::Output { parts, .. } if parts != OutputParts::None => fold.output = Some(entry),
                _ => {}
            }
        }
        fold.status_message = self.record.progress.as_deref().map(Json::of).or(fold.status_message);
        fold
    }
}

impl Fold<'_> {
    pub fn trail(&self) -> Trail {
        Trail {
            error: self.error.as_ref().map(Json::read),
            evidence: self.evidence.iter().map(Witness::evidence).collect(),
        }
    }

    fn history(&self, view: View) -> &[Json<'_, Message>] {
        &self.history[self.history.len().saturating_sub(view.history)..]
    }
}

impl Snapshot {
    /// Enough for the JSON of a task with no pages. Its status message is written twice.
    pub fn room(&self) -> usize {
        ROOM + 2 * self.story.record.tail.bytes().len()
    }

    /// Writes the JSON of the [`Task`] that it converts into, without decoding a message.
    pub fn write(&self, json: &mut Pieces) {
        let (record, fold) = (&self.story.record, self.story.fold());
        let history = fold.history(self.view);
        json.raw(r#"{"id":"#).id(record.id).raw(r#","contextId":"#).value(&record.context);
        json.raw(r#","status":{"state":""#).raw(record.state.as_str()).raw("\"");
        if let Some(message) = &fold.status_message {
            json.raw(r#","message":"#).raw(message);
        }
        json.raw(r#","timestamp":"#).value(&record.updated).raw("}");
        match (&self.artifacts, &fold.output) {
            (None, Some(Entry::Output { value, parts: OutputParts::Text })) => {
                json.raw(r#","artifacts":[{"artifactId":"output","name":"output","parts":[{"text":"#)
                    .raw(value)
                    .raw("}]}]");
            }
            (None, Some(output)) => _ = json.raw(r#","artifacts":"#).value(output.artifact(record).as_slice()),
            (Some(artifacts), _) if !artifacts.is_empty() => _ = json.raw(r#","artifacts":"#).value(artifacts),
            _ => {}
        }
        if !history.is_empty() {
            json.raw(r#","history":"#).list(history, |message, json| _ = json.raw(message));
        }
        if fold.error.is_some() {
            json.raw(r#","metadata":"#).value(&fold.trail());
        } else if !fold.evidence.is_empty() {
            json.raw(r#","metadata":{"evidence":"#).list(&fold.evidence, Witness::write).raw("}");
        }
        json.raw("}");
    }
}

impl From<Snapshot> for Task {
    fn from(Snapshot { story, artifacts, view }: Snapshot) -> Self {
        let (record, fold) = (&story.record, story.fold());
        let message = fold.status_message.as_ref().map(Json::read);
        Self {
            id: record.id.to_string(),
            context_id: record.context.clone(),
            status: TaskStatus { state: record.state, message, timestamp: Some(record.updated) },
            artifacts: artifacts
                .unwrap_or_else(|| fold.output.iter().filter_map(|output| output.artifact(record)).collect()),
            history: fold.history(view).iter().map(Json::read).collect(),
            metadata: fold.trail().metadata(),
        }
    }
}
