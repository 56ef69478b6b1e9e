//! A task's artifacts, from the entries that made them.

use super::entry::{Entry, OutputParts};
use super::format::Unreadable;
use super::spans::OUTPUT;
use crate::protocol::{Artifact, Content, File, Part};
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;
use uuid::Uuid;

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Artifacts {
    list: Vec<Artifact>,
    /// The place in the list of each artifact by its id. Most tasks have only one, so the first is left out.
    #[serde(skip)]
    places: BTreeMap<String, usize>,
    /// Whether the list is written even if it is empty, as the specification wants for a list of tasks.
    #[serde(skip)]
    pub is_always_written: bool,
}

impl Artifacts {
    pub fn add(&mut self, task: Uuid, entry: &Entry) -> Result<(), Unreadable> {
        if let Entry::Chunk { name, part, append: true, .. } = entry
            && let Some(place) = self.place_of(name)
        {
            return part.read().map(|part| append(&mut self.list[place].parts, part));
        }
        let Some(artifact) = artifact_of(task, entry)? else { return Ok(()) };
        match self.place_of(&artifact.artifact_id) {
            Some(place) => self.list[place] = artifact,
            None => {
                if !self.list.is_empty() {
                    self.places.insert(artifact.artifact_id.clone(), self.list.len());
                }
                self.list.push(artifact);
            }
        }
        Ok(())
    }

    fn place_of(&self, id: &str) -> Option<usize> {
        if self.list.first()?.artifact_id == id { Some(0) } else { self.places.get(id).copied() }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Sorts them by a number for each. Nothing can be added afterwards.
    pub fn sort_by(&mut self, ranks: Vec<u64>) {
        let mut ranked: Vec<_> = ranks.into_iter().zip(self.list.drain(..)).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        self.list.extend(ranked.into_iter().map(|(_, artifact)| artifact));
    }

    pub fn is_left_out(&self) -> bool {
        self.list.is_empty() && !self.is_always_written
    }

    pub fn into_list(self) -> Vec<Artifact> {
        self.list
    }
}

/// Chunks of the same plain text become one part.
fn append(parts: &mut Vec<Part>, chunk: Part) {
    if let Some(Part { content: Content::Text(text), media_type, filename, metadata }) = parts.last_mut()
        && let Content::Text(more) = &chunk.content
        && (&*media_type, &*filename, &*metadata) == (&chunk.media_type, &chunk.filename, &chunk.metadata)
    {
        text.push_str(more);
    } else {
        parts.push(chunk);
    }
}

/// The artifact, or the chunk of one, that an entry stands for.
pub fn artifact_of(task: Uuid, entry: &Entry) -> Result<Option<Artifact>, Unreadable> {
    let named = |name: &str, parts| Artifact { artifact_id: name.into(), name: name.into(), parts };
    Ok(match entry {
        Entry::Chunk { name, part, .. } => Some(named(name, vec![part.read()?])),
        Entry::Output { value, parts: OutputParts::Files } => Some(named(OUTPUT, File::parts_of(&value.read()?)?)),
        Entry::Output { value, parts } if *parts != OutputParts::None => {
            Some(named(OUTPUT, output(value.read()?, *parts)))
        }
        // With an id of its own, so that it replaces no artifact that the skill called `error`.
        Entry::FailureArtifact(text) => {
            Some(Artifact { artifact_id: format!("error-{task}"), ..named("error", vec![Part::text(*text)]) })
        }
        _ => None,
    })
}

fn output(value: Value, parts: OutputParts) -> Vec<Part> {
    let text = |value: &Value| Part::text(format!("{value}\n"));
    match (parts, value) {
        (OutputParts::Text, Value::String(text)) => vec![Part::text(text)],
        (OutputParts::Data(media_type), value) => vec![Part::data(value).typed(media_type)],
        (OutputParts::Both(media_type), value) => vec![text(&value), Part::data(value).typed(media_type)],
        (_, value) => vec![text(&value)],
    }
}
