//! A task's artifacts, from the entries that made them.

use super::entry::{Entry, OutputParts};
use super::record::Record;
use crate::protocol::{Artifact, Content, Part};
use serde_json::Value;
use std::collections::BTreeMap;

pub const OUTPUT: &str = "output";

#[derive(Default)]
pub struct Artifacts {
    pub list: Vec<Artifact>,
    /// By id.
    places: BTreeMap<String, usize>,
}

impl Artifacts {
    pub fn add(&mut self, record: &Record, entry: &Entry) {
        if let Entry::Chunk { name, part, append: true, .. } = entry
            && let Some(&place) = self.places.get(*name)
        {
            return append(&mut self.list[place].parts, part.read());
        }
        let Some(artifact) = entry.artifact(record) else { return };
        match self.places.get(&artifact.artifact_id) {
            Some(&place) => self.list[place] = artifact,
            None => {
                self.places.insert(artifact.artifact_id.clone(), self.list.len());
                self.list.push(artifact);
            }
        }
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

impl Entry<'_> {
    /// The artifact, or the chunk of one, that the entry stands for.
    pub(super) fn artifact(&self, record: &Record) -> Option<Artifact> {
        let named = |name: &str, parts| Artifact { artifact_id: name.into(), name: name.into(), parts };
        match self {
            Self::Chunk { name, part, .. } => Some(named(name, vec![part.read()])),
            Self::Output { value, parts } if *parts != OutputParts::None => {
                Some(named(OUTPUT, output(value.read(), *parts)))
            }
            // With an id of its own, so that it replaces no artifact that the skill called `error`.
            Self::FailureArtifact(text) => Some(Artifact {
                artifact_id: format!("error-{}", record.id),
                ..named("error", vec![Part::text(*text)])
            }),
            _ => None,
        }
    }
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
