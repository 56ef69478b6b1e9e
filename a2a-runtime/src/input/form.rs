//! An object schema that callers fill in: with the whole object or one bare value, as data or as text.

use super::decimals::{self, is_decimal};
use super::explanation::explain;
use super::pruning::pruned;
use super::spelling::{self, has_type};
use super::text::{self, Parsed};
use super::{Losses, Problem, aliases, outline, words};
use crate::agent::definition::TrialRead;
use crate::agent::schema::{self, choices, is_always, only, properties, required};
use crate::limits::Limits;
use jsonschema::{Draft, Validator};
use serde_json::{Value, json};

/// What a text is read as. That decides whether a free string may be given as JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A first message that names no skill. It reaches a free string as it is.
    Prose,
    /// The arguments of a skill that the message names elsewhere. JSON counts if it has the parameter's name.
    Arguments,
    /// An answer. Whatever looks like JSON must be JSON that fits.
    Answer,
}

pub struct Form {
    pub schema: Value,
    validator: Validator,
    /// Lists errors in place of the validator, if that could take too long.
    explainer: Option<Validator>,
    has_other_spellings: bool,
    /// Tells aliases from unknown names.
    trial_read: Option<TrialRead>,
    /// The one required property, whose bare value may stand for the object.
    sole: Option<String>,
    /// Whether that property takes any text at all.
    is_free_text: bool,
}

impl Form {
    pub fn new(schema: Value) -> Result<Self, String> {
        let options = jsonschema::options().with_draft(Draft::Draft202012).should_validate_formats(true).offline();
        let build = |schema: &Value| options.build(schema).map_err(|error| error.to_string());
        let (validator, explainer) = (build(&schema)?, pruned(&schema).as_ref().map(build).transpose()?);
        let sole = only(required(&schema));
        Ok(Self {
            is_free_text: sole.is_some_and(|name| is_free_text(&schema["properties"][name])),
            has_other_spellings: spelling::has_other_spellings(&schema),
            trial_read: None,
            sole: sole.map(Into::into),
            validator,
            explainer,
            schema,
        })
    }

    /// Also takes the names that `read` knows as aliases.
    pub fn with_aliases_of(self, read: TrialRead) -> Self {
        Self { trial_read: Some(read), ..self }
    }

    pub fn sole(&self) -> Option<(&str, &Value)> {
        self.sole.as_deref().map(|name| (name, &self.schema["properties"][name]))
    }

    /// Checks the whole object, and gives it back under the published names.
    pub fn check(&self, mut object: Value) -> Result<Value, Problem> {
        let rename_aliases = |object: &mut Value| {
            self.trial_read.as_ref().is_some_and(|read| aliases::rename(object, &self.schema, read))
        };
        if self.admits(&mut object) || (rename_aliases(&mut object) && self.admits(&mut object)) {
            return Ok(object);
        }
        Err(explain(self.explainer.as_ref().unwrap_or(&self.validator).iter_errors(&object), &self.schema))
    }

    fn admits(&self, object: &mut Value) -> bool {
        if self.has_other_spellings {
            spelling::normalize(object, &self.schema);
        }
        self.validator.is_valid(object)
    }

    /// The fields as a caller should write them: `"a": <integer>, "b": <integer>`.
    pub fn outline(&self) -> Vec<String> {
        outline::fields(&self.schema)
    }

    /// Whether any text at all fills in the form.
    pub fn takes_free_text(&self) -> bool {
        self.is_free_text
    }

    /// Reads the whole object.
    pub fn read_object(&self, object: Value, losses: &Losses) -> Result<Value, Problem> {
        let mut object = self.check(object)?;
        decimals::make_exact(&mut object, &self.schema, losses)?;
        Ok(object)
    }

    /// Reads the object, or the bare value of its one required property.
    pub fn read_value(&self, value: Value, losses: &Losses) -> Result<Value, Problem> {
        let is_bare = |inner: &Value| match value.as_object() {
            Some(object) => {
                may_be_object(inner) && !properties(&self.schema).any(|(name, _)| object.contains_key(name))
            }
            None => true,
        };
        match self.sole() {
            Some((name, inner)) if is_bare(inner) => self.read_object(Value::from_iter([(name, value)]), losses),
            _ => self.read_object(value, losses),
        }
    }

    pub fn read_text(&self, text: &str, purpose: Purpose, limits: &Limits) -> Result<Value, Problem> {
        if let Some(name) = self.sole.as_ref().filter(|_| self.is_free_text) {
            return self.read_free_text(name, text, purpose, limits);
        }
        let typed = text::unfenced(text);
        match (text::parse(typed, limits), self.sole()) {
            (Ok(Parsed { value, losses }), _) if value.is_object() => self.read_value(value, &losses),
            (Err(cause), _) if typed.starts_with('{') => Err(not_json(&cause)),
            (Ok(Parsed { value, losses }), Some((_, inner))) if !(value.is_number() && keeps_digits(typed, inner)) => {
                self.read_value(value, &losses)
            }
            (_, Some((_, inner))) => {
                let word = words::yes_or_no(typed).filter(|_| has_type(inner, "boolean"));
                self.read_value(word.map_or_else(|| typed.into(), Value::Bool), &Losses::default())
            }
            // Prose says nothing to a form with no fields. For any other it could be what the caller meant to set.
            _ if typed.is_empty() || (properties(&self.schema).next().is_none() && purpose != Purpose::Answer) => {
                self.check(json!({}))
            }
            _ => Err(Problem::new(match outline::forms(&self.schema).as_slice() {
                forms @ [_, _, ..] => format!("the text is not one of {}", forms.join(", ")),
                _ => "the text is not a JSON object".into(),
            })),
        }
    }

    fn read_free_text(&self, name: &str, text: &str, purpose: Purpose, limits: &Limits) -> Result<Value, Problem> {
        let is_meant_as_json = match purpose {
            Purpose::Prose => false,
            Purpose::Arguments => text::holds_key(text, name, limits),
            Purpose::Answer => text::looks_like_json(text, limits),
        };
        if is_meant_as_json {
            let Parsed { value, losses } =
                text::parse(text::unfenced(text), limits).map_err(|cause| not_json(&cause))?;
            return self.read_value(value, &losses);
        }
        let line = Some(text::trimmed(text)).filter(|line| purpose == Purpose::Answer && !line.contains(['\r', '\n']));
        self.check(json!({name: line.unwrap_or(text)}))
    }
}

pub fn not_json(cause: &str) -> Problem {
    Problem::new(format!("the text is not valid JSON ({cause})"))
}

/// Whether a typed number is checked as a string. A decimal type then gets every digit, and `1.000`, which is one
/// in some countries and a thousand in others, is no integer.
fn keeps_digits(number: &str, schema: &Value) -> bool {
    let may_be_grouped = number.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3);
    is_decimal(schema) || is_always(schema, "string") || (may_be_grouped && has_type(schema, "integer"))
}

fn is_free_text(schema: &Value) -> bool {
    is_always(schema, "string") && choices(schema).is_none() && schema.get("format").is_none()
}

fn may_be_object(schema: &Value) -> bool {
    has_type(schema, "object")
        || schema::COMBINATORS.iter().flat_map(|key| schema::list(&schema[key])).any(may_be_object)
}
