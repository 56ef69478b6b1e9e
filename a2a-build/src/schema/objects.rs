//! Which schemas govern each property of an object.

use super::cases::{Case, Part};
use super::keywords::entries;
use serde_json::Value;
use std::collections::BTreeSet;

/// Keywords that may evaluate any property, in ways that are not followed here.
const OPAQUE_EVALUATORS: [&str; 3] = ["$dynamicRef", "dependentSchemas", "if"];

/// Property names that two cases treat alike.
#[derive(Clone, Copy, PartialEq)]
pub enum Key<'a> {
    Named(&'a str),
    /// Those that match the one pattern, as in a map with integer keys.
    Matching,
    Other,
}

/// Divides all names into keys. `None` where that would take matching patterns against names or each other.
pub fn keys<'a>(cases: [&Case<'a>; 2]) -> Option<Vec<Key<'a>>> {
    let parts = || cases.iter().flat_map(|case| &case.parts);
    let names_in = |keyword: &str| -> BTreeSet<&'a str> {
        let schemas = parts().flat_map(|part| part.evaluators.iter().copied().chain([part.schema]));
        schemas.flat_map(|schema| entries(&schema[keyword])).map(|(name, _)| name).collect()
    };
    let mut names = names_in("properties");
    names.extend(cases.iter().flat_map(|case| case.required()));
    match names_in("patternProperties").len() {
        0 => Some(names.into_iter().map(Key::Named).chain([Key::Other]).collect()),
        1 if names.is_empty() => Some(vec![Key::Matching, Key::Other]),
        _ => None,
    }
}

impl Key<'_> {
    /// The schemas that a property with this key must meet.
    pub fn rules<'a>(self, case: &Case<'a>) -> Vec<&'a Value> {
        case.parts.iter().filter_map(|part| self.direct(part.schema).or_else(|| self.unevaluated(part))).collect()
    }

    pub fn is_listed(self, case: &Case) -> bool {
        matches!(self, Self::Named(name) if case.keyword("properties").any(|listed| listed.get(name).is_some()))
    }

    pub fn is_required(self, case: &Case) -> bool {
        case.required().any(|name| self == Key::Named(name))
    }

    fn direct(self, schema: &Value) -> Option<&Value> {
        let own = match self {
            Self::Named(name) => schema["properties"].get(name),
            Self::Matching => entries(&schema["patternProperties"]).next().map(|(_, rule)| rule),
            Self::Other => None,
        };
        own.or_else(|| schema.get("additionalProperties"))
    }

    fn unevaluated<'a>(self, part: &Part<'a>) -> Option<&'a Value> {
        let is_opaque = |schema: &Value| OPAQUE_EVALUATORS.iter().any(|keyword| schema.get(keyword).is_some());
        let evaluates = |below: &&Value| {
            self.direct(below).is_some() || below.get("unevaluatedProperties").is_some() || is_opaque(below)
        };
        let is_evaluated = is_opaque(part.schema) || part.evaluators.iter().any(evaluates);
        part.schema.get("unevaluatedProperties").filter(|_| !is_evaluated)
    }
}
