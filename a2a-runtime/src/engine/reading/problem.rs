//! What is wrong with a value, in words that name the field.

use crate::agent::card::shortened;
use crate::protocol::Violation;
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::paths::LocationSegment;
use serde_json::{Value, json};
use std::fmt;

/// Keeps a refusal short, however large the value.
const MOST_VIOLATIONS: usize = 20;
const LONGEST_TEXT: usize = 300;

#[derive(Debug, Default)]
pub struct Problem {
    pub violations: Vec<Violation>,
    /// The schema's complaints, as units of JSON Schema's basic output format.
    pub units: Vec<Value>,
}

impl Problem {
    /// A problem with the message as a whole.
    pub fn new(description: impl Into<String>) -> Self {
        Violation { field: String::new(), description: description.into() }.into()
    }

    pub fn of_schema<'a>(errors: impl Iterator<Item = ValidationError<'a>>) -> Self {
        let mut problem = Self::default();
        errors.take(MOST_VIOLATIONS).for_each(|error| problem.add(&error));
        problem.violations.truncate(MOST_VIOLATIONS);
        problem
    }

    /// The same problem for a value that is published as the property `to`, having been checked as
    /// the property `from` or as the whole.
    pub fn moved(mut self, from: Option<&str>, to: &str) -> Self {
        let moved = |path: &str, step: &str| {
            let rest = from.and_then(|from| path.strip_prefix(&format!("{step}{from}")));
            format!("{step}{to}{}", rest.unwrap_or(path))
        };
        for Violation { field, .. } in &mut self.violations {
            *field = moved(&format!(".{field}"), ".").trim_matches('.').into();
        }
        for unit in &mut self.units {
            for (key, step) in [("instanceLocation", "/"), ("keywordLocation", "/properties/")] {
                unit[key] = moved(unit[key].as_str().unwrap_or_default(), step).into();
            }
        }
        self
    }

    fn add(&mut self, error: &ValidationError) {
        if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = error.kind()
            && let Some(meant) = crate::agent::schema::only(
                context.iter().filter(|branch| !branch.iter().any(|inner| rules_out(inner, error))),
            )
        {
            return meant.iter().take(MOST_VIOLATIONS).for_each(|inner| self.add(inner));
        }
        let description = describe(error);
        let at = |child: Option<&str>, description: &str| Violation {
            field: path(error, child),
            description: description.into(),
        };
        match error.kind() {
            Kind::Required { property } => self.violations.push(at(property.as_str(), "is required")),
            Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
                self.violations
                    .extend(unexpected.iter().take(MOST_VIOLATIONS).map(|name| at(Some(name), "is not a known name")));
            }
            _ => self.violations.push(at(None, &description)),
        }
        // The published schema lacks the conditions that pruning adds.
        let keyword = error.evaluation_path().as_str().replace("/then/", "/").replace("/else/", "/");
        let location = shortened(error.instance_path().as_str(), LONGEST_TEXT);
        self.units.push(
            json!({"valid": false, "keywordLocation": keyword, "instanceLocation": location, "error": description}),
        );
    }
}

/// Whether `error` shows that its branch of `choice` is not the one that the caller meant.
fn rules_out(error: &ValidationError, choice: &ValidationError) -> bool {
    let depth = error.instance_path().iter().count() - choice.instance_path().iter().count();
    matches!(
        (error.kind(), depth),
        (Kind::Type { .. } | Kind::Enum { .. } | Kind::AdditionalProperties { .. }, 0) | (Kind::Constant { .. }, 0 | 1)
    )
}

fn describe(error: &ValidationError) -> String {
    let value = match error.instance().as_ref() {
        Value::Object(_) => "the object".into(),
        Value::Array(_) => "the array".into(),
        Value::String(text) => format!("{:?}", shortened(text, 60)),
        scalar => scalar.to_string(),
    };
    let mut choices = Vec::new();
    collect_choices(error, &mut choices);
    let text = match choices.as_slice() {
        [] if matches!(error.kind(), Kind::Not { .. }) => format!("{value} is of no form that the schema allows"),
        [] => error.masked_with(value).to_string(),
        choices => format!("{value} is not one of {}", choices.join(", ")),
    };
    shortened(&text, LONGEST_TEXT)
}

/// The values of an enum, and the tags of its variants.
fn collect_choices(error: &ValidationError, choices: &mut Vec<String>) {
    match error.kind() {
        Kind::Constant { expected_value } => choices.push(expected_value.to_string()),
        Kind::Enum { options } => choices.extend(crate::agent::schema::list(options).iter().map(Value::to_string)),
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            context
                .iter()
                .flatten()
                .filter(|inner| rules_out(inner, error))
                .for_each(|inner| collect_choices(inner, choices));
        }
        _ => {}
    }
}

fn path(error: &ValidationError, child: Option<&str>) -> String {
    let step = |segment| match segment {
        LocationSegment::Property(name) => format!(".{name}"),
        LocationSegment::Index(index) => format!("[{index}]"),
    };
    let path: String = error.instance_path().iter().map(step).chain(child.map(|name| format!(".{name}"))).collect();
    shortened(path.strip_prefix('.').unwrap_or(&path), LONGEST_TEXT)
}

impl From<Violation> for Problem {
    fn from(Violation { field, description }: Violation) -> Self {
        let field = if field == "." { String::new() } else { shortened(&field, LONGEST_TEXT) };
        Self {
            violations: vec![Violation { field, description: shortened(&description, 2 * LONGEST_TEXT) }],
            units: Vec::new(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |Violation { field, description }: &Violation| {
            if field.is_empty() { description.clone() } else { format!("`{field}`: {description}") }
        };
        f.write_str(&self.violations.iter().map(line).collect::<Vec<_>>().join("; "))
    }
}
