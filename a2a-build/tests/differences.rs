//! Each change to an agent is named in plain words, as breaking or safe.

#![allow(dead_code, unused_variables)]

use a2a_runtime::prelude::*;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The contract of an agent with these types and methods, beside a default skill.
macro_rules! agent {
    ($([$($ty:item)*])? $(#[$mark:meta] fn $name:ident($($parameters:tt)*) $(-> $output:ty)?;)*) => {{
        $($(#[derive(Debug, Serialize, Deserialize, JsonSchema)] $ty)*)?
        struct Shop;
        #[a2a_agent]
        impl Shop {
            /// Greets.
            #[skill(default)]
            fn greet(&self) {}
            $(#[doc = "Works."] #[$mark] fn $name(&self, $($parameters)*) $(-> $output)? { unreachable!() })*
        }
        Shop::contract()
    }};
}

/// A test that the first agent, changed into the second, gives exactly these lines.
macro_rules! changes {
    ($($test:ident: {$($old:tt)*} => {$($new:tt)*} $lines:expr;)*) => {$(
        #[test]
        fn $test() {
            let differences = a2a_build::compare(&agent!($($old)*), &agent!($($new)*));
            let expected: &[&str] = &$lines;
            assert_eq!(differences.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
        }
    )*};
}

#[derive(Debug, thiserror::Error, SkillError)]
enum Few {
    #[error("Gone.")]
    Gone,
}

#[derive(Debug, thiserror::Error, SkillError)]
enum More {
    #[error("Gone.")]
    Gone,
    #[error("Only {left}.")]
    Scarce { left: u8 },
}

changes! {
    nothing: { #[skill] fn s(n: u8); } => { #[skill] fn s(n: u8); } [];
    a_method_that_takes_only_its_state_is_removed: { #[resume] fn r(); } => {}
        ["breaking for paused tasks: resume method `r`: it was removed, and waits, deadlines and clean-ups may be stored \
          for it; if it was renamed, keep the old name with `#[resume(name = \"r\")]`"];
    a_wait_becomes_a_pause: { #[resume] fn r(#[signal] n: u8); } => { #[resume] fn r(#[answer] n: u8); }
        ["breaking for paused tasks: resume method `r`: it now takes an answer, not a signal, so stored waits cannot go on"];
    a_signals_parameter_is_renamed: { #[resume] fn r(#[signal] n: u8); } => { #[resume] fn r(#[signal] m: u8); } [];
    a_signals_type_changes: { #[resume] fn r(#[signal] n: bool); } => { #[resume] fn r(#[signal] n: String); }
        ["breaking for paused tasks: resume method `r`: the stored value `signal` can no longer be false",
         "breaking for paused tasks: resume method `r`: the stored value `signal` can no longer be true"];
    a_skill_that_is_retried_is_removed: { #[skill(idempotent, retry_for = "1h")] fn s(); } => {}
        ["breaking for callers: skill `s`: it was removed",
         "breaking for paused tasks: skill `s`: it was removed, and tasks may wait for its next try"];
    a_required_file_is_added: { #[skill(accepts = ["a/b"])] fn s(); } => { #[skill(accepts = ["a/b"])] fn s(f: File); }
        ["breaking for callers: skill `s`: the file `f` was added as required"];
    a_file_becomes_optional: { #[skill] fn s(f: File); } => { #[skill] fn s(f: Option<File>); }
        ["safe: skill `s`: the file `f` changed, and takes all that it did"];
    a_second_file_is_added: { #[skill] fn s(f: File); } => { #[skill] fn s(f: File, g: Option<File>); }
        ["breaking for callers: skill `s`: the file `g` was added, so each file must now name its parameter"];
    a_stored_file_becomes_a_list:
        { #[skill(approval = caller)] fn s(f: File); } => { #[skill(approval = caller)] fn s(f: Vec<File>); }
        ["breaking for paused tasks: skill `s`: stored arguments do not fit the file `f`",
         "safe: skill `s`: the file `f` changed, and takes all that it did"];
    an_approval_gains_an_optional_field: { #[resume] fn r(#[answer] ok: Approval); }
        => { [struct Limit { cents: Option<u8> }] #[resume] fn r(#[answer] ok: Approval<Limit>); }
        ["safe: resume method `r`: the answer `cents` was added"];
    a_skill_is_replaced: { #[skill] fn s(); } => { #[skill] fn t(); }
        ["breaking for callers: skill `s`: it was removed", "safe: skill `t`: it was added"];
    a_required_argument_is_added: { #[skill] fn s(); } => { #[skill] fn s(n: u8); }
        ["breaking for callers: skill `s`: the argument `n` was added as required"];
    an_optional_argument_is_added: { #[skill] fn s(); } => { #[skill] fn s(n: Option<u8>); }
        ["safe: skill `s`: the argument `n` was added"];
    an_argument_is_removed: { #[skill] fn s(n: Option<u8>); } => { #[skill] fn s(); }
        ["breaking for callers: skill `s`: the argument `n` was removed"];
    an_argument_is_narrowed: { #[skill] fn s(n: Vec<u16>); } => { #[skill] fn s(n: Vec<u8>); }
        ["breaking for callers: skill `s`: the argument `n[]` was narrowed: its `maximum` is now 255"];
    an_argument_is_widened: { #[skill] fn s(n: BTreeMap<u8, u8>); } => { #[skill] fn s(n: BTreeMap<u8, u16>); }
        ["safe: skill `s`: the argument `n.*` was widened: its `maximum` was 255"];
    the_bare_value_is_no_longer_taken: { #[skill] fn s(n: u8); } => { #[skill] fn s(n: Option<u8>); } [
        "breaking for callers: skill `s`: `n` is no longer the one required argument, so its bare value is not taken",
        "safe: skill `s`: the argument `n` can now be null",
        "safe: skill `s`: the argument `n` is now optional",
    ];
    an_argument_is_documented: { #[skill] fn s(n: u8); } => { #[skill] fn s(#[doc = "How many."] n: u8); }
        ["safe: skill `s`: the argument schema changed, in no way that a caller can trip over"];
    a_variant_is_added_to_an_argument:
        { [enum E { A, B(u8) }] #[skill] fn s(e: E); } => { [enum E { A, B(u8), C(u8) }] #[skill] fn s(e: E); }
        ["safe: skill `s`: the argument `e` can now be `C`"];
    a_variant_is_removed_from_an_argument:
        { [enum E { A, B }] #[skill] fn s(e: E); } => { [enum E { A }] #[skill] fn s(e: E); }
        ["breaking for callers: skill `s`: the argument `e` can no longer be \"B\""];
    a_flattened_enum_grows:
        { [#[serde(tag = "by")] enum E { A { a: u8 }, B }] #[skill] fn s(#[serde(flatten)] e: E); } =>
        { [#[serde(tag = "by")] enum E { A { a: u8 }, B, C { c: u8 } }] #[skill] fn s(#[serde(flatten)] e: E); }
        ["safe: skill `s`: the argument can now be `C`"];
    a_nested_type_gains_an_optional_field:
        { [struct T { a: u8 }] #[skill] fn s(t: T); } => { [struct T { a: u8, b: Option<u8> }] #[skill] fn s(t: T); }
        ["safe: skill `s`: the argument `t.b` was added"];
    a_nested_type_loses_an_optional_field:
        { [struct T { a: u8, b: Option<u8> }] #[skill] fn s(t: T); } => { [struct T { a: u8 }] #[skill] fn s(t: T); }
        ["breaking for callers: skill `s`: the argument `t.b` was removed"];
    an_output_field_is_added:
        { [struct T { a: u8 }] #[skill] fn s() -> T; } => { [struct T { a: u8, b: u8 }] #[skill] fn s() -> T; }
        ["safe: skill `s`: the output `b` was added as required"];
    an_output_field_is_removed:
        { [struct T { a: u8, b: u8 }] #[skill] fn s() -> T; } => { [struct T { a: u8 }] #[skill] fn s() -> T; }
        ["breaking for callers: skill `s`: the output `b` was removed"];
    an_output_field_is_widened:
        { [struct T { a: u8 }] #[skill] fn s() -> T; } => { [struct T { a: Option<u8> }] #[skill] fn s() -> T; }
        ["breaking for callers: skill `s`: the output `a` can now be null"];
    a_recursive_output_is_narrowed:
        { [struct T { a: u16, more: Vec<T> }] #[skill] fn s() -> T; } =>
        { [struct U { a: u8, more: Vec<U> }] #[skill] fn s() -> U; }
        ["safe: skill `s`: the output `a` was narrowed: its `maximum` is now 255",
         "safe: skill `s`: the output `more[].a` was narrowed: its `maximum` is now 255"];
    text_becomes_json: { #[skill] fn s() -> String; } => { #[skill] fn s() -> Vec<String>; }
        ["breaking for callers: skill `s`: its result is now JSON, not text"];
    a_public_error_is_added: { #[skill] fn s() -> Result<(), Few>; } => { #[skill] fn s() -> Result<(), More>; }
        ["breaking for callers: skill `s`: the error can now be `scarce`"];
    a_skill_begins_to_pause: { #[skill] fn s(); } => { #[skill(approval = person, scope = "x")] fn s() -> Step<()>; } [
        "breaking for callers: skill `s`: it may now pause",
        "breaking for callers: skill `s`: it now needs the scope `x`",
        "breaking for callers: skill `s`: it now waits for the approval of a person",
    ];
    accepted_files_change:
        { #[skill(accepts = ["image/png", "text/csv"])] fn s(); } => { #[skill(accepts = ["image/*"])] fn s(); } [
        "breaking for callers: skill `s`: it no longer accepts all files of type text/csv",
        "safe: skill `s`: it now accepts files of type image/*",
    ];
    a_gate_holds_the_old_arguments:
        { #[skill(approval = caller)] fn s(); } => { #[skill(approval = caller)] fn s(n: u8); } [
        "breaking for callers: skill `s`: the argument `n` was added as required",
        "breaking for paused tasks: skill `s`: the stored argument `n` was added as required",
    ];
    a_resume_method_is_renamed: { #[resume] fn r(#[answer] a: u8); } => { #[resume] fn q(#[answer] a: u8); } [
        "breaking for paused tasks: resume method `r`: it was removed; \
         if it was renamed, keep the old name with `#[resume(name = \"r\")]`",
        "safe: resume method `q`: it was added",
    ];
    a_renamed_resume_method_keeps_its_name:
        { #[resume] fn r(#[answer] a: u8); } => { #[resume(name = "r")] fn q(#[answer] a: u8); } [];
    required_state_is_added: { #[resume] fn r(#[answer] a: u8); } => { #[resume] fn r(n: u8, #[answer] a: u8); }
        ["breaking for paused tasks: resume method `r`: the state `n` was added as required"];
    optional_state_is_added: { #[resume] fn r(#[answer] a: u8); } => { #[resume] fn r(n: Option<u8>, #[answer] a: u8); }
        ["safe: resume method `r`: its state changed, and stored pauses still load"];
    state_is_judged_by_what_was_written:
        { #[resume] fn r(#[serde(default)] n: u8, #[answer] a: u8); } => { #[resume] fn r(n: u8, #[answer] a: u8); }
        ["safe: resume method `r`: its state changed, and stored pauses still load"];
    a_flattened_map_may_hold_any_name:
        { #[resume] fn r(k: u8, #[serde(flatten)] m: BTreeMap<String, String>, #[answer] a: u8); } =>
        { #[resume] fn r(k: u8, n: Option<u8>, #[answer] a: u8); }
        ["breaking for paused tasks: resume method `r`: the state `*` was removed or renamed, so stored pauses lose its value",
         "breaking for paused tasks: resume method `r`: the state `n` can no longer be any string"];
    optional_state_is_renamed:
        { #[resume] fn r(cap: Option<u32>, #[answer] a: u8); } => { #[resume] fn r(limit: Option<u32>, #[answer] a: u8); }
        ["breaking for paused tasks: resume method `r`: the state `cap` was removed or renamed, so stored pauses lose its value"];
    the_only_state_is_removed: { #[resume] fn r(n: Value, #[answer] a: u8); } => { #[resume] fn r(#[answer] a: u8); }
        ["breaking for paused tasks: resume method `r`: the state `n` was removed or renamed, so stored pauses lose its value"];
    state_is_removed_deep_in_a_variant:
        { [struct T { a: u8, b: u8 } enum E { A(Vec<T>), B }] #[resume] fn r(e: Option<E>, #[answer] a: u8); } =>
        { [struct T { a: u8 } enum E { A(Vec<T>), B }] #[resume] fn r(e: Option<E>, #[answer] a: u8); }
        ["breaking for paused tasks: resume method `r`: the state `e.A[].b` was removed or renamed, so stored pauses lose its value"];
    state_is_kept_by_a_json_value:
        { [struct T { a: u8 }] #[resume] fn r(t: T, #[answer] a: u8); } => { #[resume] fn r(t: Value, #[answer] a: u8); }
        ["safe: resume method `r`: its state changed, and stored pauses still load"];
    state_is_added_beside_types_that_read_and_write_differently:
        { [struct T { d: Vec<Decimal>, #[serde(skip_deserializing)] cache: u8 }] #[resume] fn r(d: Decimal, t: T, #[answer] a: u8); } =>
        { [struct T { d: Vec<Decimal>, #[serde(skip_deserializing)] cache: u8, n: Option<u8> }] #[resume] fn r(d: Option<Decimal>, t: T, #[answer] a: u8); }
        ["safe: resume method `r`: its state changed, and stored pauses still load"];
    a_decimal_in_state_becomes_a_float: { #[resume] fn r(d: Decimal, #[answer] a: u8); } => { #[resume] fn r(d: f64, #[answer] a: u8); }
        ["breaking for paused tasks: resume method `r`: the state `d` can no longer be any string"];
    a_gate_is_dropped: { #[skill(approval = person)] fn s(); } => { #[skill] fn s(); }
        ["safe: skill `s`: it no longer waits for an approval; stored pauses keep waiting for a person"];
    a_gate_changes_hands: { #[skill(approval = caller)] fn s(); } => { #[skill(approval = scope("x"))] fn s(); }
        ["breaking for callers: skill `s`: it now waits for a holder of `x`, not the caller; stored pauses keep waiting for the caller"];
    state_changes_its_type: { #[resume] fn r(n: u8, #[answer] a: u8); } => { #[resume] fn r(n: String, #[answer] a: u8); }
        ["breaking for paused tasks: resume method `r`: the state `n` can no longer be an integer"];
    an_answer_is_narrowed: { #[resume] fn r(#[answer] a: f64); } => { #[resume(answered_by = person)] fn r(#[answer] a: bool); } [
        "breaking for callers: resume method `r`: it now waits for a person, not the caller; stored pauses keep waiting for the caller",
        "breaking for callers: resume method `r`: the answer `a` can no longer be a fraction",
        "breaking for callers: resume method `r`: the answer `a` can no longer be an integer",
    ];
}

#[test]
fn a_renamed_agent_loses_its_store_and_its_media_types() {
    let (old, mut new) = (agent!(), agent!());
    new.name = "Store".into();
    let impacts: Vec<_> = a2a_build::compare(&old, &new).into_iter().map(|difference| difference.impact).collect();
    assert_eq!(impacts, [a2a_build::Impact::BreaksCallers, a2a_build::Impact::BreaksPausedTasks]);
}

#[test]
fn a_second_skill_takes_the_default_from_an_only_one() {
    let (mut old, mut new) = (
        agent!(),
        agent!(
            #[skill]
            fn s();
        ),
    );
    (old.skills[0].default, new.skills[0].default) = (false, false);
    assert_eq!(
        a2a_build::compare(&old, &new)[0].to_string(),
        "breaking for callers: agent: messages that name no skill no longer go to `greet`, its `default`"
    );
}

#[test]
fn a_field_that_an_open_type_gains_may_be_in_use() {
    let with_input = |properties: Value| {
        let mut contract = agent!();
        contract.skills[0].input = json!({"type": "object", "properties": properties});
        contract
    };
    assert_eq!(
        a2a_build::compare(&with_input(json!({})), &with_input(json!({"b": {"type": "string"}})))[0].to_string(),
        "breaking for callers: skill `greet`: the argument `b` was added to an open type, \
         so callers may be sending that name with any value"
    );
}

#[test]
fn a_resume_method_that_gets_file_types_of_its_own_loses_those_of_its_skill() {
    let mut old = agent!(
        #[resume]
        fn r(#[answer] a: String);
    );
    old.skills[0].accepts = vec!["application/pdf".into()];
    let mut new = old.clone();
    new.resume_points[0].accepts = vec!["image/png".into()];
    assert_eq!(
        a2a_build::compare(&old, &new)[0].to_string(),
        "breaking for callers: resume method `r`: it no longer accepts all files of type application/pdf"
    );
}
