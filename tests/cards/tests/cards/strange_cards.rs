//! Cards with hostile words, and with schemas that no Rust type gives.

use crate::{arguments, failed, returned};
use a2a_card_tests::{hostile, unusual};
use a2a_runtime::PeerCall;
use a2a_runtime::protocol::Failure;
use serde_json::{Value, json};

#[test]
fn any_id_becomes_a_function_of_its_own() {
    use hostile::*;
    let functions: [fn(&'static str, _) -> _; 8] =
        [skill, skill_2, type_, type_2, skill_9_lives, skill_3, crate_, peer];
    let ids = functions.map(|function| function("", Vec::new()).message().unwrap().metadata["skill"].clone());
    assert_eq!(ids, ["", "", "type", "Type", "9 lives", "日本", "crate", "PEER"]);
    assert_eq!(CARD, include_str!("../../cards/hostile.json"));
}

#[test]
fn any_name_keeps_its_spelling_in_json() {
    let call = hostile::names(true, false, true, false, true, Vec::new());
    let expected = json!({"fn": true, "": false, "a-b": true, "aB": false, "\u{202e}{x}": true});
    assert_eq!(arguments(hostile::CARD, &call), expected);

    let card: Value = serde_json::from_str(hostile::CARD).unwrap();
    let output = &card["capabilities"]["extensions"][0]["params"]["schemas"][1]["schema"];
    let names = output["properties"]["choices"]["items"]["enum"].as_array().unwrap();
    let fields: Value = names.iter().map(|name| (name.as_str().unwrap(), true)).chain([("other", false)]).collect();
    let result = json!({"choices": names, "fields": fields, "path": "a"});
    assert_eq!(returned(&call, &result), result);

    for code in ["", "self", "a-b", "a_b", "{x}\u{202e}"] {
        let failure = json!(Failure::new(code, "No."));
        assert_eq!(json!(failed(&call, &failure)), failure);
    }
}

#[test]
fn a_result_keeps_its_name_beside_an_argument_called_output() {
    use hostile::*;
    let _: PeerCall<ToOutput> = to(ToString { a: true }, ToOwned { a: true }, ToOutput2 { a: true });
}

#[test]
fn a_description_stays_text() {
    let code = include_str!(concat!(env!("OUT_DIR"), "/hostile.rs"));
    let comments: Vec<_> = code.lines().map(str::trim).filter(|line| line.starts_with("///")).collect();
    assert!(comments.iter().any(|line| line.contains(r"\`\`\` panic\!\(\) \`\`\`")));
    assert!(comments.iter().all(|line| !line.contains("<script>") && !line.contains("[Nowhere]")));
    assert!(!code.contains('\u{202e}'));
}

#[test]
fn references_that_lead_away_or_in_circles_lose_nothing() {
    let result = json!({
        "remote": {"a": 1}, "missing": [1], "loop": "a", "lists": [[], [[]]], "json": ["a", [null]],
        "root": {"root": {}}, "extended": {"a": true, "b": false},
    });
    assert_eq!(returned(&unusual::references(), &result), result);
}

#[test]
fn shapes_with_no_exact_type_lose_nothing() {
    let call = unusual::overlaps(vec!["a".into()]);
    assert_eq!(arguments(unusual::CARD, &call), json!(["a"]));
    let both = json!({"a": true, "b": false});
    let result = json!({
        "either": both, "both": both, "unlisted": both, "open_tuple": ["a", true], "integer": u64::MAX,
        "mixed": 1, "twice": "a",
    });
    assert_eq!(returned(&call, &result), result);
    for failure in [json!({"code": "same", "message": "", "data": true}), json!({"code": "same", "message": ""})] {
        assert_eq!(json!(failed(&call, &failure)), failure);
    }
    let _: PeerCall<_, Failure> = unusual::vague(json!(1));
}

#[test]
fn a_choice_that_is_repeated_inside_its_own_branches_is_one_enum() {
    use unusual::TermInput::{Add, One};
    let call = unusual::term(Add { left: One.into(), right: One.into() });
    assert_eq!(arguments(unusual::CARD, &call), json!({"op": "add", "left": {"op": "one"}, "right": {"op": "one"}}));
}

#[test]
fn a_bad_name_or_file_is_an_error_that_says_so() {
    let error = |name, path| a2a_build::peer(name, path).unwrap_err().to_string();
    assert!(error("../up", "cards/hostile.json").contains("must be ASCII letters"));
    assert!(error("shop", "cards/none.json").starts_with("Cannot read cards/none.json"));
    assert!(error("shop", "Cargo.toml").contains("it is not JSON"));
}
