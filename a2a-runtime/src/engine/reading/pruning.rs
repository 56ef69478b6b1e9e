//! A schema for saying what is wrong with a value of a recursive type.
//!
//! To list errors, the validator tries every variant of an enum all the way down, which takes time
//! exponential in the value's depth. This schema stops at a variant that cannot be the one meant.

use crate::agent::schema::properties;
use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Value, json};

/// `None` unless the schema is recursive.
pub fn pruned(schema: &Value) -> Option<Value> {
    schema.get("$defs")?;
    let mut schema = Schema::try_from(schema.clone()).ok()?;
    prune(&mut schema);
    Some(schema.to_value())
}

fn prune(schema: &mut Schema) {
    transform_subschemas(&mut prune, schema);
    for variant in schema.get_mut("oneOf").and_then(Value::as_array_mut).into_iter().flatten() {
        let tag = properties(variant).find(|(_, schema)| schema["const"].is_string());
        if let Some(has_tag) = tag.map(|(name, schema)| json!({"properties": {name: schema}, "required": [name]})) {
            *variant = json!({"if": has_tag, "then": variant.take(), "else": has_tag});
        }
    }
    // Untagged variants cannot be told apart, so they are only checked, not explained.
    let is_recursive = |variant: &&Value| variant.to_string().contains("\"$ref\"");
    if schema
        .get("anyOf")
        .and_then(Value::as_array)
        .is_some_and(|variants| variants.iter().filter(is_recursive).count() > 1)
    {
        let variants = schema.remove("anyOf");
        schema.insert("not".into(), json!({"not": {"anyOf": variants}}));
    }
}
