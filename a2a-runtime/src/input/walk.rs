//! Visits each string and float of a value, together with the schemas that could describe it.

use crate::agent::schema::{COMBINATORS, list, properties, required};
use crate::protocol::Violation;
use serde_json::Value;

/// It may change the value, or say what is wrong with it.
type Visit<'a> = dyn FnMut(&mut Value, &[&Value]) -> Result<(), String> + 'a;

pub fn strings_and_floats(value: &mut Value, schema: &Value, visit: &mut Visit) -> Result<(), Violation> {
    if !has_any(value, is_visited) {
        return Ok(());
    }
    walk(value, &[schema], schema, visit).map_err(|mut violation| {
        violation.field = violation.field.trim_start_matches('.').into();
        violation
    })
}

/// Whether a scalar at any depth of the value passes the test.
pub fn has_any(value: &Value, test: fn(&Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_any(item, test)),
        Value::Object(object) => object.values().any(|field| has_any(field, test)),
        scalar => test(scalar),
    }
}

fn is_visited(scalar: &Value) -> bool {
    scalar.is_string() || scalar.is_f64()
}

fn walk(value: &mut Value, schemas: &[&Value], root: &Value, visit: &mut Visit) -> Result<(), Violation> {
    if schemas.is_empty() || !(value.is_object() || value.is_array() || is_visited(value)) {
        return Ok(());
    }
    let mut applicable = Vec::new();
    schemas.iter().for_each(|schema| expand(schema, value, root, &mut applicable));
    let below = |step: String, Violation { field, description }| Violation { field: step + &field, description };
    match value {
        Value::Object(object) => object.iter_mut().try_for_each(|(key, field)| {
            let schemas = children(&applicable, |schema| property(schema, key));
            walk(field, &schemas, root, visit).map_err(|violation| below(format!(".{key}"), violation))
        }),
        Value::Array(items) => items.iter_mut().enumerate().try_for_each(|(index, item)| {
            let schemas = children(&applicable, |schema| schema["prefixItems"].get(index).or(schema.get("items")));
            walk(item, &schemas, root, visit).map_err(|violation| below(format!("[{index}]"), violation))
        }),
        scalar => visit(scalar, &applicable).map_err(|description| Violation { field: String::new(), description }),
    }
}

fn children<'a>(parents: &[&'a Value], child: impl Fn(&'a Value) -> Option<&'a Value>) -> Vec<&'a Value> {
    parents.iter().filter_map(|parent| child(parent)).filter(|schema| schema.is_object()).collect()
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
    let Some(object) = value.as_object() else { return true };
    let has_other_tag = |(name, schema): (&str, &Value)| {
        schema["const"].is_string() && object.get(name).is_some_and(|tag| *tag != schema["const"])
    };
    required(variant).all(|name| object.contains_key(name)) && !properties(variant).any(has_other_tag)
}
