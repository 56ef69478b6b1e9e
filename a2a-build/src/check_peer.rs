//! Holds another agent's live card to the one that calls were generated from.

use crate::card::{self, CardSkill};
use crate::{Difference, Error, Impact, compare};
use a2a_runtime::contract::{OutputKind, Skill};
use serde_json::{Value, json};

/// Fails if the `live` card breaks calls that were generated from the `committed` one, and names each such change.
///
/// These break them: a skill that is gone, narrower arguments, files or media types, and a wider result or error.
/// What cannot be proved safe counts as breaking. A skill that needs a scope is only on the extended card, so compare
/// cards of the same kind.
///
/// ```
/// let committed = r#"{"skills": [{"id": "order"}]}"#;
/// let live = serde_json::json!({"skills": [{"id": "quote"}]});
/// let error = a2a_build::check_peer(committed, &live).unwrap_err();
/// assert!(error.to_string().contains("breaking for callers: skill `order`: it was removed"));
/// ```
pub fn check_peer(committed: &str, live: &Value) -> Result<(), Error> {
    let no_card = |which: &str, cause: String| Error(format!("The {which} card is not an agent card: {cause}."));
    let committed: Value = serde_json::from_str(committed).map_err(|cause| no_card("committed", cause.to_string()))?;
    let old = card::skills(&committed).map_err(|cause| no_card("committed", cause))?;
    let new = card::skills(live).map_err(|cause| no_card("live", cause))?;
    let mut found = Vec::new();
    for old in &old {
        let new = new.iter().find(|new| new.id == old.id);
        found.extend(compare::for_generated_calls(&as_contract(old), new.map(as_contract).as_ref()));
        found.extend(new.and_then(|new| lost_media_type(old, new)));
    }
    found.retain(|difference| difference.impact == Impact::BreaksCallers);
    if found.is_empty() {
        return Ok(());
    }
    found.sort();
    found.dedup();
    let lines: String = found.iter().map(|difference| format!("\n  {difference}")).collect();
    let name = committed["name"].as_str().unwrap_or("the peer");
    Err(Error(format!(
        "The live card of {name} breaks calls that were made for the committed one:\n{lines}\n\n\
        Replace the committed card with the live one, and build again."
    )))
}

/// A card does not say who must approve a skill, or whether it may pause, so those are alike for all.
fn as_contract(skill: &CardSkill) -> Skill {
    let kind = match (skill.returns_files, skill.output) {
        (true, _) => OutputKind::Files,
        (false, Some(_)) => OutputKind::Json,
        (false, None) => OutputKind::Text,
    };
    // Many cards of A2A 0.3 say `text` for plain text.
    let accepts: Vec<_> = skill.accepts.iter().map(|mode| if *mode == "text" { "text/plain" } else { mode }).collect();
    serde_json::from_value(json!({
        "id": skill.id, "name": "", "description": skill.description, "tags": [], "examples": [],
        "default": false, "review": false,
        "input": skill.input.map_or(&json!({"type": "string"}), |(_, schema)| schema),
        "files": skill.files,
        "accepts": accepts,
        "output": {"kind": kind, "schema": skill.output, "mayPause": true},
        "errors": skill.errors,
    }))
    .expect("these are the fields of a skill")
}

fn lost_media_type(old: &CardSkill, new: &CardSkill) -> Option<Difference> {
    let (was, _) = old.input?;
    let description = format!("skill `{}`: it no longer takes its arguments as {was}", old.id);
    let is_kept = new.input.is_some_and(|(now, _)| now.eq_ignore_ascii_case(was));
    (!is_kept).then_some(Difference { impact: Impact::BreaksCallers, description })
}
