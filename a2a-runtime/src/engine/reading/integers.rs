//! Lets `3.0` and `"3"` stand for `3` wherever a schema wants an integer.
//!
//! Clients that go through protobuf's `Struct` can send nothing else.

use crate::agent::schema::{COMBINATORS, list, properties, required};
use serde_json::Value;

/// From 2^53 on a float stands for several integers, so it is left for serde to refuse.
pub fn is_exact(float: f64) -> bool {
    float.fract() == 0.0 && float.abs() < (1_u64 << 53) as f64
}

pub fn has_integers(schema: &Value) -> bool {
    match schema {
        Value::String(text) => text == "integer",
        Value::Array(items) => items.iter().any(has_integers),
        Value::Object(object) => object.values().any(has_integers),
        _ => false,
    }
}

pub fn normalize(value: &mut Value, schema: &Value) {
    if has_text_or_float(value) {
        normalize_under(value, &[schema], schema);
    }
}

fn has_text_or_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_text_or_float),
        Value::Object(object) => object.values().any(has_text_or_float),
        scalar => scalar.is_string() || scalar.is_f64(),
    }
}

/// `schemas` are all those that could describe `value`. It is changed only if none takes it as it is.
fn normalize_under(value: &mut Value, schemas: &[&Value], root: &Value) {
    let mut applicable = Vec::new();
    schemas.iter().for_each(|schema| expand(schema, value, root, &mut applicable));
    let allows = |name: &str| applicable.iter().any(|schema| has_type(schema, name));
    let integer = match &mut *value {
        Value::Object(object) => {
            return object
                .iter_mut()
                .for_each(|(key, field)| descend(field, &applicable, root, |schema| property(schema, key)));
        }
        Value::Array(items) => {
            return items.iter_mut().enumerate().for_each(|(index, item)| {
                descend(item, &applicable, root, |schema| schema["prefixItems"].get(index).or(schema.get("items")));
            });
        }
        Value::Number(number) if number.is_f64() && allows("integer") && !allows("number") => {
            number.as_f64().filter(|float| is_exact(*float)).map(|float| Value::from(float as i64))
        }
        Value::String(text) if allows("integer") && !allows("string") => {
            let digits = text.trim();
            digits.parse::<i64>().map(Value::from).or_else(|_| digits.parse::<u64>().map(Value::from)).ok()
        }
        _ => None,
    };
    if let Some(integer) = integer {
        *value = integer;
    }
}

fn descend<'a>(
    value: &mut Value,
    parents: &[&'a Value],
    root: &'a Value,
    child: impl Fn(&'a Value) -> Option<&'a Value>,
) {
    let schemas: Vec<&Value> =
        parents.iter().filter_map(|parent| child(parent)).filter(|schema| schema.is_object()).collect();
    if !schemas.is_empty() {
        normalize_under(value, &schemas, root);
    }
}

fn property<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    let patterned = || schema["patternProperties"].as_object()?.values().next();
    schema["properties"]
        .get(key)
        .or_else(patterned)
        .or(schema.get("additionalProperties"))
        .or(schema.get("unevaluatedProperties"))
}

/// Adds a schema and those that it is made of, but for the variants that the value cannot be.
fn expand<'a>(schema: &'a Value, value: &Value, root: &'a Value, found: &mut Vec<&'a Value>) {
    if found.iter().any(|known| std::ptr::eq(*known, schema)) {
        return;
    }
    found.push(schema);
    let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let branches = COMBINATORS
        .iter()
        .flat_map(|key| list(&schema[key]).iter().filter(|branch| *key == "allOf" || could_be(branch, value)));
    target.into_iter().chain(branches).for_each(|part| expand(part, value, root, found));
}

fn could_be(variant: &Value, value: &Value) -> bool {
    let Some(object) = value.as_object() else {
        return !value.is_string()
            || crate::agent::schema::choices(variant)
                .is_none_or(|choices| choices.iter().any(|choice| value == choice));
    };
    let has_other_tag = |(name, schema): (&str, &Value)| {
        schema["const"].is_string() && object.get(name).is_some_and(|tag| *tag != schema["const"])
    };
    required(variant).all(|name| object.contains_key(name)) && !properties(variant).any(has_other_tag)
}

pub fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || list(&schema["type"]).iter().any(|listed| listed == name)
}
