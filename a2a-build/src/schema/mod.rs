//! How two JSON Schemas differ, in plain words.
//!
//! A schema is split into [`cases`]. A [`proof`] that each case of one schema fits a case of the other
//! leaves gaps. Those of the old schema in the new one are where it was narrowed; the reverse, where it was widened.

mod cases;
mod keywords;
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

/// Why state that was written under one schema may not load under another.
pub fn of_stored(written: &Value, loaded: &Value) -> Vec<Change> {
    let mut written = keywords::without_annotations(written);
    if let Some(state) = written.as_object_mut() {
        // A struct with no fields lists none.
        state.entry("properties").or_insert_with(|| json!({}));
    }
    let gaps = proof::gaps(&written, &keywords::without_annotations(loaded), true);
    gaps.iter().map(|gap| Change { is_breaking: true, description: describe("state", gap, Way::Narrowed) }).collect()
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
            description +=
                " to a type without `deny_unknown_fields`, so callers may be sending that name with any value";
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
        (Misfit::Unproven, _) => "changed in a way that cannot be proved safe".into(),
    };
    match path.trim_start_matches('.') {
        "" => format!("the {noun} {what}"),
        path => format!("the {noun} `{path}` {what}"),
    }
}
