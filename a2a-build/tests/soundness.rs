//! Whenever a change to a schema is called safe, an independent validator agrees.

use a2a_build::compare;
use a2a_runtime::contract::Contract;
use fastrand::Rng;
use serde_json::{Value, json};

const PAIRS: u64 = 3000;
const VALUES: usize = 60;
const NAMES: [&str; 4] = ["a", "b", "1", "description"];

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

fn number(rng: &mut Rng) -> Value {
    pick(rng, json!([-1, 0, 1, 1.0, 1.5, 2, 3, u64::MAX - 1, u64::MAX]).as_array().unwrap())
}

fn scalar(rng: &mut Rng) -> Value {
    let others = json!([null, true, false, "", "a", "b", "ab", "éé", "2030-01-01"]);
    if rng.u8(..3) == 0 { number(rng) } else { pick(rng, others.as_array().unwrap()) }
}

fn several(rng: &mut Rng, mut item: impl FnMut(&mut Rng) -> Value) -> Value {
    (0..rng.usize(1..4)).map(|_| item(rng)).collect()
}

fn some_names(rng: &mut Rng) -> Vec<&'static str> {
    NAMES.into_iter().filter(|_| rng.u8(..3) == 0).collect()
}

/// The schema of an item or a property. Only these refer back, so that each reference goes deeper in the value.
fn child(rng: &mut Rng, depth: u8) -> Value {
    if rng.u8(..8) == 0 { json!({"$ref": pick(rng, &["#", "#/$defs/T"])}) } else { schema(rng, depth) }
}

fn keyword(rng: &mut Rng, depth: u8) -> (&'static str, Value) {
    let types = ["null", "boolean", "integer", "number", "string", "array", "object"];
    let below = depth.saturating_sub(1);
    match rng.u8(..if depth == 0 { 10 } else { 20 }) {
        0 => ("type", pick(rng, &types).into()),
        1 => ("type", json!([pick(rng, &types[..3]), pick(rng, &types[3..])])),
        2 => ("const", scalar(rng)),
        3 => ("enum", several(rng, scalar)),
        4 => (pick(rng, &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]), number(rng)),
        5 => (pick(rng, &["minLength", "maxLength", "minItems", "maxItems", "maxProperties"]), rng.u8(..3).into()),
        6 => pick(rng, &[("pattern", json!("^a")), ("format", json!("date")), ("multipleOf", json!(2))]),
        7 => pick(rng, &[("uniqueItems", json!(true)), ("description", json!("Words."))]),
        8 => ("required", some_names(rng).into()),
        9 => (pick(rng, &["additionalProperties", "unevaluatedProperties"]), rng.bool().into()),
        10 | 11 => ("properties", some_names(rng).into_iter().map(|name| (name, child(rng, below))).collect()),
        12 | 13 => (pick(rng, &["items", "additionalProperties", "unevaluatedProperties"]), child(rng, below)),
        14 => ("prefixItems", several(rng, |rng| child(rng, below))),
        15 => ("patternProperties", json!({pick(rng, &["^\\d+$", "^a"]): child(rng, below)})),
        16 => (pick(rng, &["not", "if", "then", "contains", "propertyNames"]), schema(rng, below)),
        _ => (pick(rng, &["allOf", "anyOf", "oneOf"]), several(rng, |rng| schema(rng, below))),
    }
}

/// Half are shaped like Rust's structs and enums, and half are any keywords at all.
fn schema(rng: &mut Rng, depth: u8) -> Value {
    let record = |rng: &mut Rng| {
        let names = some_names(rng);
        let properties: Value = names.iter().map(|name| (*name, child(rng, depth - 1))).collect();
        let required: Vec<_> = names.into_iter().filter(|_| rng.bool()).collect();
        json!({"type": "object", "properties": properties, "required": required})
    };
    let variant = |rng: &mut Rng| {
        let mut variant = record(rng);
        variant["properties"]["a"] = json!({"const": scalar(rng)});
        variant["required"] = json!([pick(rng, &["a", "a", "b"])]);
        variant
    };
    match rng.u8(..6) {
        0 | 1 if depth > 0 => record(rng),
        2 if depth > 0 => {
            json!({pick(rng, &["anyOf", "oneOf"]): several(rng, variant), "unevaluatedProperties": rng.bool()})
        }
        _ => (0..rng.u8(1..4)).map(|_| keyword(rng, depth)).collect(),
    }
}

/// Adds, replaces or removes one keyword, at any depth.
fn edit(rng: &mut Rng, schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return *schema = self::schema(rng, 0) };
    let key = rng.choice(keywords.keys().cloned().collect::<Vec<_>>()).unwrap_or_default();
    let below: Vec<&mut Value> = match (key.as_str(), keywords.get_mut(&key)) {
        ("$defs" | "properties" | "patternProperties", Some(Value::Object(named))) => named.values_mut().collect(),
        ("allOf" | "anyOf" | "oneOf" | "prefixItems", Some(Value::Array(listed))) => listed.iter_mut().collect(),
        ("items" | "additionalProperties" | "not", Some(only)) => vec![only],
        _ => Vec::new(),
    };
    match rng.choice(below) {
        Some(below) if rng.u8(..4) > 0 => edit(rng, below),
        _ if rng.bool() && key != "$defs" => drop(keywords.remove(&key)),
        _ => {
            let (key, value) = keyword(rng, 1);
            keywords.insert(key.into(), value);
        }
    }
}

/// A value that leans towards the schema, so that many are valid.
fn value(rng: &mut Rng, schema: &Value, depth: u8) -> Value {
    let listed = |key: &str| schema[key].as_array().cloned().unwrap_or_default();
    let branches = [listed("anyOf"), listed("oneOf"), listed("allOf")].concat();
    if let Some(branch) = rng.choice(&branches).filter(|_| rng.u8(..4) > 0) {
        return value(rng, branch, depth);
    }
    if let Some(known) = schema.get("const").cloned().or_else(|| rng.choice(listed("enum"))) {
        return known;
    }
    match (schema["type"].as_str().unwrap_or(pick(rng, &["object", "array", "", ""])), depth.checked_sub(1)) {
        ("object", Some(depth)) => {
            let names: Vec<_> = NAMES.into_iter().filter(|name| listed("required").contains(&json!(name))).collect();
            let names = [names, some_names(rng)].concat();
            names.into_iter().map(|name| (name, value(rng, &schema["properties"][name], depth))).collect()
        }
        ("array", Some(depth)) => (0..rng.u8(..4)).map(|_| value(rng, &schema["items"], depth)).collect(),
        _ => scalar(rng),
    }
}

fn contract(input: &Value, output: &Value) -> Contract {
    let skill = json!({
        "id": "s", "name": "s", "description": "", "tags": [], "examples": [], "accepts": [],
        "default": false, "review": false,
        "input": input, "output": {"kind": "json", "schema": output, "mayPause": false},
    });
    serde_json::from_value(
        json!({"name": "a", "description": "", "version": "1", "skills": [skill], "resumePoints": []}),
    )
    .unwrap()
}

/// Holds `is_safe(inner, outer)` to its promise, that the values of `inner` are valid under `outer`.
fn assert_sound(seeds: std::ops::Range<u64>, is_safe: impl Fn(&Value, &Value) -> bool) {
    let validator =
        |schema: &Value| jsonschema::draft202012::options().should_validate_formats(true).build(schema).unwrap();
    let (mut safe_pairs, mut valid_values) = (0, 0);
    for seed in seeds {
        let rng = &mut Rng::with_seed(seed);
        let mut pair = [schema(rng, 2), Value::Null];
        pair[0]["$defs"] = json!({"T": schema(rng, 1)});
        pair[1] = pair[0].clone();
        (0..rng.u8(1..3)).for_each(|_| edit(rng, &mut pair[1]));
        rng.shuffle(&mut pair);
        let [inner, outer] = &pair;
        if inner == outer || !is_safe(inner, outer) {
            continue;
        }
        safe_pairs += 1;
        let (inner_validator, outer_validator) = (validator(inner), validator(outer));
        for value in (0..VALUES).map(|_| value(rng, inner, 3)).filter(|value| inner_validator.is_valid(value)) {
            valid_values += 1;
            assert!(outer_validator.is_valid(&value), "seed {seed}: {value} fits\n{inner}\nbut not\n{outer}");
        }
    }
    println!("{safe_pairs} safe pairs, {valid_values} valid values");
    assert!(safe_pairs > PAIRS / 4 && valid_values > PAIRS * 5, "too little was put to the test");
}

fn is_safe(old: &Contract, new: &Contract) -> bool {
    !compare(old, new).iter().any(|difference| difference.is_breaking())
}

#[test]
fn after_a_safe_change_old_arguments_are_still_valid() {
    assert_sound(0..PAIRS, |old, new| is_safe(&contract(old, &json!({})), &contract(new, &json!({}))));
}

#[test]
fn after_a_safe_change_new_outputs_are_valid_for_old_callers() {
    assert_sound(PAIRS..2 * PAIRS, |new, old| is_safe(&contract(&json!({}), old), &contract(&json!({}), new)));
}

/// Random edits seldom put two bounds on the same number.
#[test]
fn a_bound_is_safe_to_replace_only_by_one_as_wide() {
    let numbers = json!([0, 1, 1.0, 1.5, 2, u64::MAX - 1, u64::MAX]);
    let numbers = numbers.as_array().unwrap();
    let keywords = ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "const"];
    let bounds: Vec<_> =
        keywords.iter().flat_map(|key| numbers.iter().map(move |number| json!({*key: number}))).collect();
    let pairs = bounds.iter().flat_map(|old| bounds.iter().map(move |new| (old, new)));
    let safe: Vec<_> =
        pairs.filter(|(old, new)| is_safe(&contract(old, &json!({})), &contract(new, &json!({})))).collect();
    assert!(safe.len() > 4 * bounds.len());
    for (old, new) in safe {
        let lost =
            numbers.iter().find(|number| jsonschema::is_valid(old, number) && !jsonschema::is_valid(new, number));
        assert_eq!(lost, None, "{old} to {new}");
    }
}
