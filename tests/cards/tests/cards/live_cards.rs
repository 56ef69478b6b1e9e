//! `check_peer` fails for the changes that break generated calls, and for no others.

use a2a_build::check_peer;
use a2a_card_tests::{foreign_0_3, foreign_1_0, hostile, rich, supplier, unusual};
use serde_json::{Value, json};

fn parsed(card: &str) -> Value {
    serde_json::from_str(card).unwrap()
}

fn params(card: &mut Value) -> &mut Value {
    &mut card["capabilities"]["extensions"][0]["params"]
}

/// The schema of the skill `order` in this role.
fn schema<'a>(card: &'a mut Value, role: &str) -> &'a mut Value {
    let media_type = format!("application/vnd.supplier.order.{role}+json");
    let mut schemas = params(card)["schemas"].as_array_mut().unwrap().iter_mut();
    &mut schemas.find(|entry| entry["mediaType"] == media_type).unwrap()["schema"]
}

/// What the check says of the supplier's card after this edit.
fn breaks(edit: impl FnOnce(&mut Value)) -> Vec<String> {
    let mut live = parsed(supplier::CARD);
    edit(&mut live);
    let Err(error) = check_peer(supplier::CARD, &live) else { return Vec::new() };
    let lines: Vec<_> = error
        .to_string()
        .lines()
        .filter_map(|line| line.strip_prefix("  breaking for callers: "))
        .map(Into::into)
        .collect();
    assert!(!lines.is_empty(), "{error}");
    lines
}

#[test]
fn an_unchanged_card_passes() {
    for card in [supplier::CARD, rich::CARD, hostile::CARD, unusual::CARD] {
        check_peer(card, &parsed(card)).unwrap();
    }
}

#[test]
fn a_foreign_agent_may_move_to_a_newer_protocol() {
    check_peer(foreign_0_3::CARD, &parsed(foreign_1_0::CARD)).unwrap();
}

#[test]
fn changes_that_no_generated_call_meets_pass() {
    let found = breaks(|card| {
        card["version"] = "9".into();
        card["skills"].as_array_mut().unwrap().push(json!({"id": "new"}));
        schema(card, "input")["properties"]["coupon"] = json!({"type": "string"});
        schema(card, "output")["properties"]["eta"] = json!({"type": "string"});
        schema(card, "error")["anyOf"].as_array_mut().unwrap().pop();
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn the_only_required_argument_may_become_optional() {
    let (mut old, mut new) = (parsed(supplier::CARD), parsed(supplier::CARD));
    schema(&mut old, "input")["required"] = json!(["to"]);
    schema(&mut new, "input")["required"] = json!([]);
    check_peer(&old.to_string(), &new).unwrap();
}

#[test]
fn a_skill_that_is_gone_breaks() {
    assert_eq!(breaks(|card| card["skills"][1]["id"] = "times".into()), ["skill `hours`: it was removed"]);
}

#[test]
fn narrower_arguments_break() {
    let found = breaks(|card| schema(card, "input")["required"] = json!(["to", "lines", "note"]));
    assert_eq!(found, ["skill `order`: the argument `note` is now required"]);
}

#[test]
fn wider_results_and_errors_break() {
    let found = breaks(|card| schema(card, "output")["properties"]["id"]["type"] = json!(["integer", "null"]));
    assert_eq!(found, ["skill `order`: the output `id` can now be null"]);
    let found = breaks(|card| schema(card, "error")["anyOf"][3]["properties"]["code"]["const"] = "shut".into());
    assert!(
        matches!(&found[..], [only] if only.contains("the error can now be") && only.contains("shut")),
        "{found:?}"
    );
}

#[test]
fn stricter_files_break() {
    let found = breaks(|card| params(card)["skills"][2]["files"][1]["least"] = 1.into());
    assert_eq!(found, ["skill `stamp`: the file `cover` now needs more files"]);
    let found = breaks(|card| card["skills"][2]["inputModes"][3] = "image/png".into());
    assert_eq!(found, ["skill `stamp`: it no longer accepts all files of type application/pdf"]);
}

#[test]
fn other_media_types_break() {
    let found = breaks(|card| *card = parsed(&supplier::CARD.replace("supplier.hours", "vendor.hours")));
    assert_eq!(found, ["skill `hours`: it no longer takes its arguments as application/vnd.supplier.hours.input+json"]);
}

#[test]
fn what_is_no_card_is_an_error() {
    let error = check_peer(supplier::CARD, &json!({"error": "Not found"})).unwrap_err();
    assert_eq!(error.to_string(), "The live card is not an agent card: it has no list of `skills`.");
}
