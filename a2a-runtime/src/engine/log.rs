//! Reading a task's log, and folding it into the task that callers see.

use super::record::{Entry, OutputParts, Record, decode};
use super::{Engine, Result, store_failed};
use crate::protocol::{
    Artifact, Content, Error, ErrorKind, Evidence, Failure, Message, Metadata, Part, Task, TaskStatus,
};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;

pub const OUTPUT: &str = "output";
const PAGES_PER_READ: usize = 16;

pub type Log = Vec<Arc<Entry>>;

/// How much of a task to show.
#[derive(Clone, Copy)]
pub struct View {
    pub history: usize,
    pub artifacts: bool,
}

impl View {
    pub const WHOLE: Self = Self { history: usize::MAX, artifacts: true };

    pub fn with_history(field: &str, length: Option<i32>) -> Result<Self> {
        let history = length
            .map_or(Ok(usize::MAX), usize::try_from)
            .map_err(|_| Error::invalid(field, "must not be negative"))?;
        Ok(Self { history, ..Self::WHOLE })
    }
}

pub fn not_found(id: &str) -> Error {
    ErrorKind::TaskNotFound
        .because(format!("There is no task {id:?}. It may have finished long enough ago to be deleted."))
}

impl Engine {
    /// The log up to this version, without its bulk. Pages never change, so no transaction is needed.
    pub(super) async fn log(&self, record: &Record) -> Result<Log> {
        let (mut log, mut position) = (Log::new(), 0);
        while position < record.log_length() {
            log.extend(self.read_on(record, &mut position, false).await?);
        }
        Ok(log)
    }

    /// The last result or draft.
    pub(super) async fn last_output(&self, record: &Record) -> Result<Option<Value>> {
        let Some(mut position) = record.counts.last_output else { return Ok(None) };
        Ok(match self.read_on(record, &mut position, true).await?.first().map(Arc::as_ref) {
            Some(Entry::Output { value, .. }) => Some(value.clone()),
            _ => None,
        })
    }

    /// Some of the entries from `position` on, which it moves past them.
    pub(super) async fn read_on(&self, record: &Record, position: &mut u64, bulk: bool) -> Result<Log> {
        if let Some(skip) = position.checked_sub(record.paged) {
            *position = record.log_length();
            return Ok(record
                .tail
                .iter()
                .skip(skip as usize)
                .filter(|entry| bulk || !entry.is_bulk())
                .cloned()
                .collect());
        }
        let mut pages = self.store.pages(record.id, *position, bulk, PAGES_PER_READ).await.map_err(store_failed)?;
        pages.retain(|page| page.end <= record.paged);
        let mut log = Log::new();
        for page in &pages {
            let entries: Log = decode(&page.body).map_err(store_failed)?;
            let start = page.end.saturating_sub(entries.len() as u64);
            log.extend(entries.into_iter().skip(position.saturating_sub(start) as usize));
        }
        *position = match pages.last() {
            Some(page) if bulk || pages.len() == PAGES_PER_READ => page.end,
            // Only a purge removes pages.
            None if bulk => return Err(not_found(&record.id.to_string())),
            _ => record.paged,
        };
        Ok(log)
    }

    pub(super) async fn snapshot(&self, record: &Record, view: View) -> Result<Task> {
        let (mut fold, mut position) = (Fold::default(), 0);
        while position < record.log_length() {
            fold.extend(record, &self.read_on(record, &mut position, view.artifacts).await?);
        }
        Ok(fold.into_task(record, view))
    }
}

/// A task's metadata, as it builds up.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Trail {
    pub evidence: Vec<Evidence>,
    pub failure: Option<Failure>,
}

impl Trail {
    pub fn metadata(&self) -> Metadata {
        let evidence = (!self.evidence.is_empty()).then(|| ("evidence".to_owned(), json!(self.evidence)));
        self.failure.as_ref().map(|failure| ("error".to_owned(), json!(failure))).into_iter().chain(evidence).collect()
    }
}

#[derive(Default)]
pub struct Fold {
    pub trail: Trail,
    status_message: Option<Arc<Message>>,
    history: Vec<Arc<Message>>,
    artifacts: Vec<Artifact>,
    places: HashMap<String, usize>,
}

impl Fold {
    pub fn extend(&mut self, record: &Record, entries: &[Arc<Entry>]) {
        for entry in entries {
            self.history.extend(entry.history().cloned());
            match &**entry {
                Entry::Status { message, failure, .. } => {
                    (self.status_message, self.trail.failure) = (message.clone(), failure.clone())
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

    pub fn into_task(self, record: &Record, view: View) -> Task {
        let message = record.progress.clone().or(self.status_message).map(Arc::unwrap_or_clone);
        let older = self.history.len().saturating_sub(view.history);
        Task {
            id: record.id.to_string(),
            context_id: record.context.clone(),
            status: TaskStatus { state: record.state, message, timestamp: Some(record.updated) },
            artifacts: self.artifacts,
            history: self.history.into_iter().skip(older).map(Arc::unwrap_or_clone).collect(),
            metadata: self.trail.metadata(),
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
