//! A result or a draft becomes the artifact `output`, within the limit on artifacts.

use super::Setup;
use crate::agent::contract::{Output, OutputKind};
use crate::agent::files::is_inside;
use crate::limits::LARGEST_ENTRY;
use crate::protocol::{Content, Failure, File, Part, json, media_type_matches};
use crate::task::change::Change;
use crate::task::entry::{Entry, Json, OutputParts};
use crate::task::files;
use serde_json::{Value, json};

/// What each emission counts as at least, so that empty chunks run into the limit too.
const SMALLEST_EMISSION: u64 = 16;

pub fn deliver(setup: &Setup, change: &mut Change, kind: OutputKind, value: &Value) -> Result<(), Failure> {
    let media_type;
    let parts = match kind {
        OutputKind::Nothing | OutputKind::Reply => OutputParts::None,
        // The kind is what the schema says, which a handwritten schema can get wrong.
        OutputKind::Text if !value.is_string() => OutputParts::JsonText,
        OutputKind::Text => OutputParts::Text,
        // An artifact has at least one part, and that of an earlier draft cannot be taken away.
        OutputKind::Files if value.is_null() || *value == json!([]) => {
            if change.record.counts.has_output {
                OutputParts::JsonText
            } else {
                OutputParts::None
            }
        }
        OutputKind::Files => OutputParts::Files,
        // A data part that holds `null` reads as a part with nothing in it.
        OutputKind::Json if value.is_null() => OutputParts::JsonText,
        OutputKind::Json => {
            media_type = setup.catalog.output_type(change.record.skill.as_deref().unwrap_or_default());
            let takes = |wanted: &str| change.record.output_modes.iter().any(|mode| media_type_matches(mode, wanted));
            match (takes("text/plain"), takes("application/json") || takes(&media_type)) {
                (true, false) => OutputParts::JsonText,
                (false, true) => OutputParts::Data(&media_type),
                _ => OutputParts::Both(&media_type),
            }
        }
    };
    let json = json::to_text(value);
    if parts != OutputParts::None {
        count_artifact_bytes(setup, change, value.as_str().unwrap_or(&json).len() as u64)?;
    }
    change.push(Entry::Output { value: Json(&json), parts });
    Ok(())
}

/// Files that a model's call has returned go to the caller, as an artifact of their own. The model only hears of them.
pub fn pass_on_files(setup: &Setup, change: &mut Change, files: &Value) -> Result<(), Failure> {
    let name = format!("{}-{}", change.record.skill.as_deref().unwrap_or_default(), change.record.positions.end);
    let parts = File::parts_of(files).unwrap_or_default();
    for (place, part) in parts.iter().map(json::to_text).enumerate() {
        count_artifact_bytes(setup, change, part.len() as u64)?;
        change.push(Entry::Chunk { name: &name, part: Json(&part), append: place > 0, last: place + 1 == parts.len() });
    }
    Ok(())
}

/// A result or a draft of the task's skill, without the bytes of its files.
pub fn described(setup: &Setup, change: &Change, mut value: Value) -> Value {
    let has_files = |output: &Output| output.kind == OutputKind::Files || output.schema.as_ref().is_some_and(is_inside);
    if setup.skill_of(&change.record).is_some_and(|skill| has_files(&skill.output)) {
        files::describe(&mut value);
    }
    value
}

/// The files of a question count as artifacts, so that they cannot use up the room for its answer.
pub fn count_attached(setup: &Setup, change: &mut Change, shown: &[Part]) -> Result<(), Failure> {
    for part in shown {
        let Content::Raw(bytes) = &part.content else { continue };
        let base64 = bytes.len().div_ceil(3) as u64 * 4;
        count_artifact_bytes(setup, change, base64)?;
        change.record.counts.attached_bytes += base64;
    }
    Ok(())
}

pub fn count_artifact_bytes(setup: &Setup, change: &mut Change, size: u64) -> Result<(), Failure> {
    check_artifact_room(setup, change, size)?;
    change.record.counts.artifact_bytes += size.max(SMALLEST_EMISSION);
    Ok(())
}

pub fn check_artifact_room(setup: &Setup, change: &Change, size: u64) -> Result<(), Failure> {
    let (counted, limit) = (change.record.counts.artifact_bytes, setup.limits.artifact_bytes);
    let too_large =
        |what: &str, limit| Err(Failure::new("too_large", format!("{what} grew past the limit of {limit} bytes.")));
    if counted.saturating_add(size) > limit {
        return too_large("The task's artifacts", limit);
    }
    if size > LARGEST_ENTRY as u64 {
        return too_large("One part of an artifact", LARGEST_ENTRY as u64);
    }
    Ok(())
}
