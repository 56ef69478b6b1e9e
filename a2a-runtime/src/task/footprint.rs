//! About how much memory work on a task takes at its peak. The estimates err on the high side.

use super::log::STRETCH_WEIGHT;
use super::record::Record;
use super::snapshot::View;
use crate::store::Lanes;

/// Stored bytes are in memory as they were read, as values, and as the JSON of the reply.
const COPIES_IN_A_READ: u64 = 3;
/// A call's arguments are also copied for the method, the log and the store, and often come back in its result.
const COPIES_IN_A_CALL: u64 = 8;
/// About how many entries there are for each message of a conversation.
pub const ENTRIES_PER_MESSAGE: u64 = 8;

/// For a call whose request, or whose stored pause, is this long.
pub fn of_call(bytes: u64) -> u64 {
    bytes.saturating_mul(COPIES_IN_A_CALL)
}

/// The part of what a call has reserved that its step keeps.
pub fn of_step(for_call: u64) -> u64 {
    for_call.div_ceil(2)
}

/// As [`of_call`], for JSON that has been read. Each object and value takes far more memory than its text.
pub fn of_json(json: &[u8]) -> u64 {
    const OBJECT: u64 = 2000;
    const VALUE: u64 = 100;
    // Those inside strings count too, since a text may be parsed as the arguments.
    let count = |wanted| bytecount::count(json, wanted) as u64;
    of_call(json.len() as u64) + count(b'{') * OBJECT + count(b',') * VALUE
}

pub fn of_snapshot(record: &Record, view: View) -> u64 {
    const EVIDENCE_ITEM: u64 = 128;
    let counts = &record.counts;
    let entries = (view.history as u64).saturating_mul(ENTRIES_PER_MESSAGE).max(1);
    let history = entries.saturating_mul(counts.largest_entry).min(counts.history_bytes);
    let evidence = if view.evidence { u64::from(counts.evidence) * EVIDENCE_ITEM } else { 0 };
    let artifacts = if view.artifacts { counts.shown_artifact_bytes } else { 0 };
    (record.body_bytes + history + evidence + artifacts).saturating_mul(COPIES_IN_A_READ)
}

/// For reading any one entry of the log.
#[cfg(feature = "model")]
pub fn of_entry(record: &Record) -> u64 {
    record.counts.largest_entry * COPIES_IN_A_READ
}

/// For one read of up to so many pages of the log, from a position on.
pub fn of_read(record: &Record, from: u64, pages: usize) -> u64 {
    if from >= record.positions.paged(Lanes::ALL) {
        return record.tail.weight() * COPIES_IN_A_READ;
    }
    let (entries, largest) = (record.positions.end.saturating_sub(from), record.counts.largest_entry);
    entries.saturating_mul(largest).min(pages as u64 * (STRETCH_WEIGHT + largest)) * COPIES_IN_A_READ
}

/// For what a step's context holds: the history, and the last draft.
pub fn of_context(record: &Record) -> u64 {
    let draft = if record.counts.drafts > 0 { record.counts.largest_entry } else { 0 };
    2 * (record.counts.history_bytes + draft)
}
