//! Errors that callers may read.

use super::keys::unindent;
use super::step::Ending;
use super::{json, schema};
use crate::protocol::Failure;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::fmt::{Debug, Display};

/// An error whose variants callers may read: a code, the `Display` text and the fields.
///
/// ```
/// use a2a_runtime::SkillError;
///
/// #[derive(Debug, thiserror::Error, SkillError)]
/// enum StockError {
///     #[error("Only {left} left.")]
///     OutOfStock { left: u32 },
///     #[error("We do not sell that.")]
///     #[skill_error(rejected, code = "not_sold")]
///     Unknown,
///     #[error(transparent)]
///     #[skill_error(internal)]
///     Io(#[from] std::io::Error),
/// }
/// ```
pub trait SkillError: Display + Debug {
    #[doc(hidden)]
    fn variants() -> Vec<ErrorVariant>;

    #[doc(hidden)]
    fn public(&self) -> Option<PublicError>;

    #[doc(hidden)]
    fn read(failure: &Failure) -> Option<Self>
    where
        Self: Sized;
}

pub(super) fn into_ending<E: SkillError>(error: E) -> Ending {
    let Some(PublicError { code, rejected, fields }) = error.public() else {
        return Ending::Internal(format!("{error} ({error:?})"));
    };
    match fields.into_iter().map(|(name, value)| Ok((name, value?))).collect::<Result<Vec<_>, String>>() {
        Ok(fields) => {
            let data = data(fields, Value::Object, Value::Array);
            Ending::Failed { failure: Failure { code: code.into(), message: error.to_string(), data }, rejected }
        }
        Err(cause) => Ending::Internal(format!("the error `{error}` cannot be written as JSON: {cause}")),
    }
}

/// Named fields make an object, one unnamed field stands alone, and several make an array.
fn data(
    mut fields: Vec<(&str, Value)>,
    object: impl FnOnce(Map<String, Value>) -> Value,
    array: impl FnOnce(Vec<Value>) -> Value,
) -> Option<Value> {
    match fields.as_slice() {
        [] | [("", _)] => fields.pop().map(|(_, value)| value),
        [("", _), ..] => Some(array(fields.into_iter().map(|(_, value)| value).collect())),
        _ => Some(object(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())),
    }
}

/// One of `count` fields, from where [`data`] put it.
pub(super) fn field<'a>(failure: &'a Failure, name: &str, index: usize, count: usize) -> Option<&'a Value> {
    let data = failure.data.as_ref().unwrap_or(&Value::Null);
    match (name, count) {
        ("", 1) => Some(data),
        ("", _) => data.get(index),
        _ => data.get(name),
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a public error",
    label = "needs `Serialize` and `JsonSchema`",
    note = "derive both for the type, or hide the variant from callers with `#[skill_error(internal)]`"
)]
pub trait ErrorField: Sized {
    fn field_codec() -> FieldCodec<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> ErrorField for T {
    fn field_codec() -> FieldCodec<Self> {
        FieldCodec { schema: SchemaGenerator::subschema_for::<T>, write: json::write }
    }
}

type Subschema = fn(&mut SchemaGenerator) -> Schema;

pub struct FieldCodec<T> {
    schema: Subschema,
    write: fn(&T) -> Result<Value, String>,
}

pub struct PublicError {
    code: &'static str,
    rejected: bool,
    fields: Vec<(&'static str, Result<Value, String>)>,
}

impl PublicError {
    pub fn new(code: &'static str, rejected: bool) -> Self {
        Self { code, rejected, fields: Vec::new() }
    }

    pub fn field<T>(mut self, name: &'static str, codec: FieldCodec<T>, value: &T) -> Self {
        self.fields.push((name, (codec.write)(value)));
        self
    }
}

#[derive(Clone)]
pub struct ErrorVariant {
    code: &'static str,
    description: String,
    fields: Vec<(&'static str, Subschema)>,
}

impl ErrorVariant {
    pub fn new(code: &'static str, docs: &[&str]) -> Self {
        Self { code, description: unindent(docs), fields: Vec::new() }
    }

    pub fn field<T>(mut self, name: &'static str, codec: FieldCodec<T>) -> Self {
        self.fields.push((name, codec.schema));
        self
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Value {
        let fields = self.fields.iter().map(|(name, schema)| (*name, schema(generator).to_value())).collect();
        let names: Vec<_> = self.fields.iter().map(|(name, _)| name).collect();
        let data = data(
            fields,
            |properties| json!({"type": "object", "properties": properties, "required": names}),
            |items| json!({"type": "array", "prefixItems": items, "minItems": names.len(), "maxItems": names.len()}),
        );
        let mut schema = json!({
            "type": "object",
            "properties": {"code": {"type": "string", "const": self.code}, "message": {"type": "string"}},
            "required": ["code", "message"],
        });
        if let Some(data) = data {
            schema["properties"]["data"] = data;
            schema["required"] = json!(["code", "message", "data"]);
        }
        if !self.description.is_empty() {
            schema["description"] = self.description.as_str().into();
        }
        schema
    }
}

/// The schema of a task's `metadata.error` for these variants, if there are any.
pub(super) fn schema_of<'a>(variants: impl Iterator<Item = &'a ErrorVariant>) -> Option<Value> {
    let mut generator = schema::generator(SchemaSettings::draft2020_12().for_serialize());
    let mut branches = Vec::new();
    for variant in variants {
        let branch = variant.schema(&mut generator);
        if !branches.contains(&branch) {
            branches.push(branch);
        }
    }
    if branches.is_empty() {
        return None;
    }
    let mut root = schemars::json_schema!({"$schema": generator.settings().meta_schema, "anyOf": branches});
    if !generator.definitions().is_empty() {
        root.insert("$defs".into(), generator.take_definitions(false).into());
    }
    generator.transforms_mut().for_each(|transform| transform.transform(&mut root));
    Some(schema::finish(root))
}
