//! A schema as a list of cases, each of one JSON type and with no choice left in it.

use super::keywords::{entries, list};
use serde_json::Value;

/// Past these bounds a schema is too tangled to prove anything about.
const MOST_CASES: usize = 4096;
const DEEPEST: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Fraction,
    String,
    Array,
    Object,
}

/// Which way to err where a case cannot be exact.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// The schema that must fit. Its cases may allow too much.
    Inner,
    /// The schema to fit into. Its cases may allow too little.
    Outer,
}

/// The values of one kind that meet every part and no rival.
#[derive(Clone)]
pub struct Case<'a> {
    pub kind: Kind,
    /// Set if the case is this one value.
    pub value: Option<&'a Value>,
    pub parts: Vec<Part<'a>>,
    /// The other branches of each `oneOf`.
    pub rivals: Vec<&'a Value>,
}

/// A schema whose own keywords apply, its combinators and `$ref` aside.
#[derive(Clone)]
pub struct Part<'a> {
    pub schema: &'a Value,
    /// The schemas under it whose properties its `unevaluatedProperties` leaves alone.
    pub evaluators: Vec<&'a Value>,
}

/// One way through the combinators of a schema.
#[derive(Clone, Default)]
struct Choice<'a> {
    parts: Vec<Part<'a>>,
    rivals: Vec<&'a Value>,
    evaluators: Vec<&'a Value>,
}

/// The cases of the values that meet all of `schemas`, unless there are too many.
pub fn cases<'a>(schemas: &[&'a Value], root: &'a Value, side: Side) -> Option<Vec<Case<'a>>> {
    let mut all = vec![Choice::default()];
    for schema in schemas {
        all = both(&all, &choices(schema, root, side, 0)?)?;
    }
    Some(all.iter().flat_map(Choice::cases).collect())
}

fn choices<'a>(schema: &'a Value, root: &'a Value, side: Side, depth: usize) -> Option<Vec<Choice<'a>>> {
    match schema {
        Value::Bool(allows) => return Some(allows.then(Choice::default).into_iter().collect()),
        // An `$id` would change what the references under it mean.
        Value::Object(keywords) if depth < DEEPEST && !keywords.contains_key("$id") => {}
        _ => return None,
    }
    let below = |schema| choices(schema, root, side, depth + 1);
    let mut all = vec![Choice::default()];
    if let Some(reference) = schema.get("$ref") {
        all = below(root.pointer(reference.as_str()?.strip_prefix('#')?)?)?;
    }
    for part in list(&schema["allOf"]) {
        all = both(&all, &below(part)?)?;
    }
    for (keyword, branches) in entries(schema).filter(|(keyword, _)| ["anyOf", "oneOf"].contains(keyword)) {
        let mut either = Vec::new();
        for branch in list(branches) {
            let others = list(branches).iter().filter(|other| keyword == "oneOf" && !std::ptr::eq(*other, branch));
            either.extend(both(&below(branch)?, &[Choice { rivals: others.collect(), ..Choice::default() }])?);
        }
        if keyword == "anyOf" && side == Side::Inner {
            // A value may meet other branches too, and then they evaluate its properties as well.
            let evaluators: Vec<_> = either.iter().flat_map(|choice| choice.evaluators.clone()).collect();
            either.iter_mut().for_each(|choice| choice.evaluators.clone_from(&evaluators));
        }
        all = both(&all, &either)?;
    }
    for choice in &mut all {
        choice.parts.push(Part { schema, evaluators: choice.evaluators.clone() });
        choice.evaluators.push(schema);
    }
    Some(all)
}

fn both<'a>(these: &[Choice<'a>], those: &[Choice<'a>]) -> Option<Vec<Choice<'a>>> {
    let joined = |this: &Choice<'a>, that: &Choice<'a>| Choice {
        parts: [&this.parts[..], &that.parts].concat(),
        rivals: [&this.rivals[..], &that.rivals].concat(),
        evaluators: [&this.evaluators[..], &that.evaluators].concat(),
    };
    (these.len() * those.len() <= MOST_CASES)
        .then(|| these.iter().flat_map(|this| those.iter().map(move |that| joined(this, that))).collect())
}

impl<'a> Choice<'a> {
    fn cases(&self) -> Vec<Case<'a>> {
        static SINGLES: [Value; 3] = [Value::Null, Value::Bool(false), Value::Bool(true)];
        let single = |value: &'a Value| (Kind::of(value), Some(value));
        let listed = self.parts.iter().find_map(|part| {
            part.schema.get("const").map(std::slice::from_ref).or_else(|| part.schema.get("enum").map(list))
        });
        let open = [Kind::Integer, Kind::Fraction, Kind::String, Kind::Array, Kind::Object];
        let mut shapes: Vec<_> = listed.unwrap_or(&SINGLES).iter().map(single).collect();
        shapes.extend(open.into_iter().filter(|_| listed.is_none()).map(|kind| (kind, None)));
        shapes.retain(|(kind, _)| self.parts.iter().all(|part| kind.is_allowed_by(part.schema)));
        let case = |(kind, value)| Case { kind, value, parts: self.parts.clone(), rivals: self.rivals.clone() };
        shapes.into_iter().map(case).collect()
    }
}

impl Kind {
    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|float| float.fract() == 0.0) => Self::Integer,
            Value::Number(_) => Self::Fraction,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    /// The `type`s that allow it, and its name in a sentence.
    fn names(self) -> (&'static [&'static str], &'static str) {
        match self {
            Self::Null => (&["null"], "null"),
            Self::Boolean => (&["boolean"], "a boolean"),
            Self::Integer => (&["integer", "number"], "an integer"),
            Self::Fraction => (&["number"], "a fraction"),
            Self::String => (&["string"], "any string"),
            Self::Array => (&["array"], "an array"),
            Self::Object => (&["object"], "an object"),
        }
    }

    fn is_allowed_by(self, schema: &Value) -> bool {
        let is_named = |named: &Value| self.names().0.iter().any(|name| named == name);
        schema.get("type").is_none_or(|types| is_named(types) || list(types).iter().any(is_named))
    }
}

impl<'a> Case<'a> {
    /// The value of this keyword in each part that has it.
    pub fn keyword(&self, name: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.schema.get(name))
    }

    pub fn required(&self) -> impl Iterator<Item = &'a str> {
        self.keyword("required").flat_map(list).filter_map(Value::as_str)
    }

    /// Whether it is one branch of an `anyOf` or a `oneOf`.
    pub fn is_variant(&self) -> bool {
        self.keyword("anyOf").chain(self.keyword("oneOf")).next().is_some()
    }

    /// The case in a few words: its value, its tag as an enum's variant, or its type.
    pub fn label(&self) -> String {
        let tag = self.keyword("properties").flat_map(entries).find_map(|(_, property)| property["const"].as_str());
        let key = self.required().next().filter(|_| !self.rivals.is_empty());
        match (self.value, tag.or(key)) {
            (Some(value), _) => value.to_string(),
            (None, Some(variant)) if self.kind == Kind::Object => format!("`{variant}`"),
            (None, _) => self.kind.names().1.into(),
        }
    }
}
