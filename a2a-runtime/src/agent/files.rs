//! Files in schemas. A parameter that is a file comes as a part of its own, so it is taken out of its method's schema.

use super::contract::FileParameter;
use super::schema;
use crate::protocol::File;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};
use std::borrow::Cow;

fn properties() -> Value {
    let text = json!({"type": "string"});
    json!({"filename": text, "mediaType": text, "raw": {"contentEncoding": "base64", "type": "string"}, "url": text})
}

impl JsonSchema for File {
    fn schema_name() -> Cow<'static, str> {
        "File".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "object", "properties": properties(), "required": ["mediaType"]})
    }
}

fn is_file(schema: &Value) -> bool {
    schema["properties"].get("raw").is_some() && schema["properties"] == properties()
}

/// Whether it is the schema of a `File`, an `Option<File>` or a `Vec<File>`.
pub fn are_files(schema: &Value) -> bool {
    is_file(schema) || (is_file(&schema["items"]) && schema["items"]["type"] == "object")
}

/// Whether there is a file at any depth.
pub fn is_inside(schema: &Value) -> bool {
    match schema {
        Value::Object(keywords) => is_file(schema) || keywords.values().any(is_inside),
        other => schema::list(other).iter().any(is_inside),
    }
}

/// Takes the files out of the schema of a method's parameters.
pub fn take_out(parameters: &mut Value) -> Vec<FileParameter> {
    let describe = |(name, file): (&str, &Value)| {
        let (is_list, bound) = (!is_file(file), |key| file[key].as_u64());
        let is_required = schema::required(parameters).any(|required| required == name);
        FileParameter {
            name: name.into(),
            description: file["description"].as_str().unwrap_or_default().into(),
            least: if is_list { bound("minItems").unwrap_or(0) } else { 1 } * u64::from(is_required),
            most: if is_list { bound("maxItems") } else { Some(1) },
            is_list,
        }
    };
    let files: Vec<_> = schema::properties(parameters).filter(|(_, file)| are_files(file)).map(describe).collect();
    let is_left = |name: &str| files.iter().all(|file| file.name != name);
    if let Some(Value::Object(properties)) = parameters.get_mut("properties") {
        properties.retain(|name, _| is_left(name));
    }
    if let Some(Value::Array(required)) = parameters.get_mut("required") {
        required.retain(|name| name.as_str().is_some_and(is_left));
        if required.is_empty() {
            parameters.as_object_mut().and_then(|keywords| keywords.remove("required"));
        }
    }
    files
}
