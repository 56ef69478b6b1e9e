//! An object schema, and the ways in which a caller may fill it in.

use super::pruning::pruned;
use super::{Problem, integers, text};
use crate::agent::schema::{self, choices, is_always, only, properties, required};
use crate::engine::limits::Limits;
use jsonschema::{Draft, Validator};
use serde_json::{Value, json};

pub struct Form {
    pub schema: Value,
    validator: Validator,
    /// Lists errors in place of the validator, if that could take too long.
    explainer: Option<Validator>,
    has_integers: bool,
    /// The one required property, whose bare value may stand for the object.
    sole: Option<String>,
}

impl Form {
    pub fn new(schema: Value) -> Result<Self, String> {
        let options = jsonschema::options().with_draft(Draft::Draft202012).should_validate_formats(true).offline();
        let build = |schema: &Value| options.build(schema).map_err(|error| error.to_string());
        let (validator, explainer) = (build(&schema)?, pruned(&schema).as_ref().map(build).transpose()?);
        let sole = only(required(&schema)).map(Into::into);
        Ok(Self { has_integers: integers::has_integers(&schema), sole, validator, explainer, schema })
    }

    pub fn sole(&self) -> Option<(&str, &Value)> {
        self.sole.as_deref().map(|name| (name, &self.schema["properties"][name]))
    }

    /// Checks the whole object.
    pub fn check(&self, mut object: Value) -> Result<Value, Problem> {
        if self.has_integers {
            integers::normalize(&mut object, &self.schema);
        }
        if self.validator.is_valid(&object) {
            Ok(object)
        } else {
            Err(Problem::of_schema(self.explainer.as_ref().unwrap_or(&self.validator).iter_errors(&object)))
        }
    }

    /// Reads the object, or the bare value of its one required property.
    pub fn read_value(&self, value: Value) -> Result<Value, Problem> {
        let is_bare = |inner: &Value| match value.as_object() {
            Some(object) => {
                may_be_object(inner) && !properties(&self.schema).any(|(name, _)| object.contains_key(name))
            }
            None => true,
        };
        match self.sole() {
            Some((name, inner)) if is_bare(inner) => self.check(Value::from_iter([(name, value)])),
            _ => self.check(value),
        }
    }

    /// Reads text. A sole string takes it as it is, unless `may_hold_name` and it is JSON that holds that name.
    pub fn read_text(&self, text: &str, may_hold_name: bool, limits: &Limits) -> Result<Value, Problem> {
        if let Some((name, inner)) = self.sole().filter(|(_, inner)| is_always(inner, "string")) {
            let object =
                may_hold_name.then(|| text::object(text, limits)).flatten().filter(|object| object.get(name).is_some());
            return self.check(object.unwrap_or_else(|| json!({name: chosen(text, inner).unwrap_or(text)})));
        }
        let json = text::unfenced(text);
        match (text::parse::<Value>(json, limits), self.sole()) {
            (Ok(value), sole) if value.is_object() || sole.is_some() => self.read_value(value),
            (Err(cause), _) if json.starts_with('{') => {
                Err(Problem::new(format!("the text is not valid JSON ({cause})")))
            }
            (_, Some((_, inner))) => {
                let word = text::yes_or_no(json).filter(|_| integers::has_type(inner, "boolean"));
                self.read_value(word.map_or_else(|| chosen(json, inner).unwrap_or(json).into(), Value::Bool))
            }
            // Prose says nothing to a form with no fields. For any other it could be what the caller meant to set.
            _ if json.is_empty() || properties(&self.schema).next().is_none() => self.check(json!({})),
            _ => Err(Problem::new("the text is not a JSON object")),
        }
    }

    /// The fields as a caller should write them: `"a": <integer>, "b": <integer>`.
    pub fn outline(&self) -> Vec<String> {
        let needed: Vec<&str> = required(&self.schema).collect();
        let optional = properties(&self.schema).map(|(name, _)| name).filter(|name| !needed.contains(name));
        let field =
            |name: &str, prefix: &str| format!("{}: <{prefix}{}>", json!(name), kind(&self.schema["properties"][name]));
        needed.iter().map(|name| field(name, "")).chain(optional.map(|name| field(name, "optional "))).collect()
    }
}

fn may_be_object(schema: &Value) -> bool {
    integers::has_type(schema, "object")
        || schema::COMBINATORS.iter().flat_map(|key| schema::list(&schema[key])).any(may_be_object)
}

/// The one variant of an enum that the text names, but for case and spaces.
fn chosen<'a>(text: &str, schema: &'a Value) -> Option<&'a str> {
    only(choices(schema)?.into_iter().filter(|choice| text::is_word(text, &[choice])))
}

/// A schema in a few words.
pub fn kind(schema: &Value) -> String {
    if let Some(choices) = choices(schema) {
        return choices.iter().map(|choice| json!(choice).to_string()).collect::<Vec<_>>().join(" or ");
    }
    let name =
        schema["type"].as_str().or_else(|| schema::list(&schema["type"]).first()?.as_str()).unwrap_or("JSON value");
    match (schema["minimum"].as_i64(), schema["maximum"].as_i64()) {
        // A bound this far out is the Rust type's, and only noise to a reader.
        (Some(least), Some(most)) if most < i32::MAX.into() => format!("{name} from {least} to {most}"),
        _ => schema["format"].as_str().unwrap_or(name).into(),
    }
}
