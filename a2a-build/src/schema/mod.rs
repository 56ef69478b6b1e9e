//! How two JSON Schemas differ, in plain words.
//!
//! A schema is split into [`cases`]. A [`proof`] that each case of one schema fits a case of the other
//! leaves gaps. Those of the old schema in the new one are where it was narrowed; the reverse, where it was widened.

mod authored;
mod cases;
pub mod keywords;
mod limits;
mod objects;
mod proof;

use proof::{Gap, Misfit};
use serde_json::{Value, json};

pub struct Change {
    pub is_breaking: bool,
    pub description: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Narrowed,
    Widened,
}

/// For what the agent reads, narrowing breaks.
pub fn of_received(noun: &str, old: &Value, new: &Value) -> Vec<Change> {
    changes(noun, old, new, |way, _| way == Way::Narrowed)
}

/// For what the agent writes, widening breaks. So does a field that is gone, though every value be valid without it.
pub fn of_sent(noun: &str, old: &Value, new: &Value) -> Vec<Change> {
    changes(noun, old, new, |way, misfit| way == Way::Widened || *misfit == Misfit::Refused)
}

/// Why state that the old build wrote, and could read, may not load whole in the new build.
pub fn of_stored(written: &Value, old_read: &Value, new_read: &Value) -> Vec<Change> {
    let [written, old_read, new_read] = [written, old_read, new_read].map(|schema| {
        let mut schema = keywords::without_annotations(schema);
        if let Some(state) = schema.as_object_mut() {
            // A struct with no fields lists none.
            state.entry("properties").or_insert_with(|| json!({}));
        }
        schema
    });
    // A type may write under one schema and read under another, as a decimal does. State is read back
    // before it is stored, so a gap that the old build had too is harmless unless the reader changed there.
    let (old_gaps, reader_gaps) = (proof::gaps(&written, &old_read, true), proof::gaps(&old_read, &new_read, true));
    let is_harmless = |gap: &Gap| old_gaps.contains(gap) && !reader_gaps.iter().any(|other| overlap(gap, other));
    let gaps = proof::gaps(&written, &new_read, true).into_iter().filter(|gap| !is_harmless(gap));
    gaps.map(|gap| Change { is_breaking: true, description: describe("state", &gap, Way::Narrowed) }).collect()
}

/// Whether two gaps may concern one value. A proof that was given up covers all that is below it.
fn overlap(a: &Gap, b: &Gap) -> bool {
    let covers = |outer: &Gap, inner: &Gap| outer.misfit == Misfit::Unproven && inner.path.starts_with(&outer.path);
    a.path == b.path || covers(a, b) || covers(b, a)
}

/// Whether two schemas allow the same values, list the same names and hold the same words of the author's.
pub fn are_alike(a: &Value, b: &Value) -> bool {
    let [bare_a, bare_b] = [a, b].map(keywords::without_annotations);
    authored::facts(a) == authored::facts(b)
        && proof::gaps(&bare_a, &bare_b, false).is_empty()
        && proof::gaps(&bare_b, &bare_a, false).is_empty()
}

fn changes(noun: &str, old: &Value, new: &Value, breaks: fn(Way, &Misfit) -> bool) -> Vec<Change> {
    if old == new {
        return Vec::new();
    }
    let [old, new] = [old, new].map(keywords::without_annotations);
    let narrowed = proof::gaps(&old, &new, false).into_iter().map(|gap| (Way::Narrowed, gap));
    let widened = proof::gaps(&new, &old, false).into_iter().map(|gap| (Way::Widened, gap));
    let (breaking, mut safe): (Vec<_>, Vec<_>) =
        narrowed.chain(widened).partition(|(way, gap)| breaks(*way, &gap.misfit));
    // One edit often shows both ways, and its harmless side would only distract.
    safe.retain(|(_, gap)| gap.misfit != Misfit::Unproven && breaking.iter().all(|(_, worse)| worse.path != gap.path));
    if breaking.is_empty() && safe.is_empty() {
        let description = format!("the {noun} schema changed, in no way that a caller can trip over");
        return vec![Change { is_breaking: false, description }];
    }
    let change = |is_breaking, (way, gap): (Way, Gap)| {
        let mut description = describe(noun, &gap, way);
        if is_breaking && (way, &gap.misfit) == (Way::Narrowed, &Misfit::Unlisted) {
            description += " to an open type, so callers may be sending that name with any value";
        }
        Change { is_breaking, description }
    };
    let breaking = breaking.into_iter().map(|found| change(true, found));
    breaking.chain(safe.into_iter().map(|found| change(false, found))).collect()
}

fn describe(noun: &str, Gap { path, misfit }: &Gap, way: Way) -> String {
    let what = match (misfit, way) {
        (Misfit::Absent, Way::Narrowed) => "was added as required".into(),
        (Misfit::Refused, Way::Narrowed) | (Misfit::Absent | Misfit::Unlisted, Way::Widened) => "was removed".into(),
        (Misfit::Refused, Way::Widened) | (Misfit::Unlisted, Way::Narrowed) => "was added".into(),
        (Misfit::Optional, Way::Narrowed) => "is now required".into(),
        (Misfit::Optional, Way::Widened) => "is now optional".into(),
        (Misfit::Case(case), Way::Narrowed) => format!("can no longer be {case}"),
        (Misfit::Case(case), Way::Widened) => format!("can now be {case}"),
        (Misfit::Rule(keyword, value), Way::Narrowed) => format!("was narrowed: its `{keyword}` is now {value}"),
        (Misfit::Rule(keyword, value), Way::Widened) => format!("was widened: its `{keyword}` was {value}"),
        (Misfit::Lost, _) => "was removed or renamed, so stored pauses lose its value".into(),
        (Misfit::Unproven, _) => "changed in a way that cannot be proved safe".into(),
    };
    match path.trim_start_matches('.') {
        "" => format!("the {noun} {what}"),
        path => format!("the {noun} `{path}` {what}"),
    }
}
