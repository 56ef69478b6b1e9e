//! Options and enums, from schemas that give a choice.
//!
//! A choice becomes an enum only if each value shows which branch it belongs to: by a name, a tag or its JSON type.
//! Otherwise serde would take the first branch that fits, and drop what only a later one knows.

use super::names;
use super::reader::Reader;
use super::types::{Content, Tagging, Type};
use super::variants::Variants;
use super::{docs, objects};
use crate::schema::keywords::{entries, list};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// In the order in which they are tried. serde reads a struct from an array too, so `array` comes before `object`.
const JSON_TYPES: [&str; 6] = ["boolean", "integer", "number", "string", "array", "object"];

/// The schemas that a value may choose from, if the schema is such a choice.
pub fn branches(schema: &Value) -> Option<Vec<Value>> {
    if let Some(keyword) = ["oneOf", "anyOf"].into_iter().find(|key| objects::says_nothing_beside(schema, key)) {
        return Some(list(&schema[keyword]).to_vec());
    }
    if objects::says_nothing_beside(schema, "allOf") && list(&schema["allOf"]).len() == 1 {
        return Some(list(&schema["allOf"]).to_vec());
    }
    let choices = list(&schema["enum"]);
    if choices.iter().any(Value::is_string) && choices.iter().all(|choice| choice.is_string() || choice.is_null()) {
        let branch = |choice: &Value| if choice.is_null() { json!({"type": "null"}) } else { json!({"const": choice}) };
        return Some(choices.iter().map(branch).collect());
    }
    let of_type = |json_type: &str| {
        let mut branch = schema.clone();
        branch["type"] = json_type.into();
        branch
    };
    let json_types: BTreeSet<_> = schema["type"].as_array()?.iter().filter_map(Value::as_str).collect();
    let is_known = |json_type: &&str| *json_type == "null" || JSON_TYPES.contains(json_type);
    Some(json_types.into_iter().filter(is_known).map(of_type).collect())
}

pub fn read(reader: &mut Reader, schema: &Value, branches: &[Value], name: &str) -> Type {
    let (nulls, others): (Vec<_>, Vec<_>) = branches.iter().partition(|branch| branch["type"] == "null");
    if !nulls.is_empty() && !others.is_empty() {
        return reader.read(&json!({"anyOf": others, "description": schema["description"]}), name).optional();
    }
    // A variant spells out what its branch refers to, and that may hold this same choice.
    if branches.iter().any(|branch| branch.get("$ref").is_some())
        && let Some(ty) = reader.reserved(schema)
    {
        return ty;
    }
    let resolved: Vec<_> = branches.iter().map(|branch| reader.resolve(branch)).collect();
    let tagging = match (tag(&resolved), branches) {
        (_, []) => return Type::value(),
        _ if are_named(&resolved) => Tagging::External,
        // A lone object is an enum's variant only if it is written as one, and not if it is the rest of an `Option`.
        (Some(tag), _) if branches.len() > 1 || schema.get("oneOf").is_some() => Tagging::Internal(tag),
        (_, [only]) => return reader.read(only, name),
        _ if differ_in_type(&resolved) => Tagging::Untagged,
        _ => return Type::value(),
    };
    let name = reader.reserve(schema, name);
    let mut variants = Variants::new(&name);
    match tagging {
        Tagging::External => resolved.iter().for_each(|branch| add_named(reader, &mut variants, branch)),
        Tagging::Internal(tag) => resolved.iter().for_each(|branch| add_tagged(reader, &mut variants, branch, tag)),
        Tagging::Untagged => add_untagged(reader, &mut variants, branches),
    }
    reader.definitions.add_enum(name, docs::of(schema), tagging, &variants.list)
}

fn add_named(reader: &mut Reader, variants: &mut Variants, branch: &Value) {
    if let Some((name, content)) = only_property(branch) {
        variants.add(name, branch, |inner| match objects::is_plain(content) {
            true => Content::Fields(objects::fields(reader, content, inner, None)),
            false => Content::One(reader.read(content, inner)),
        });
        return;
    }
    for name in strings(branch).unwrap_or_default() {
        // The description of a list of choices is not that of each.
        variants.add(name, if branch.get("const").is_some() { branch } else { &Value::Null }, |_| Content::Nothing);
    }
}

fn add_tagged(reader: &mut Reader, variants: &mut Variants, branch: &Value, tag: &str) {
    variants.add(tag_value(branch, tag).unwrap_or_default(), branch, |inner| {
        let fields = objects::fields(reader, branch, inner, Some(tag));
        if fields.is_empty() { Content::Nothing } else { Content::Fields(fields) }
    });
}

fn add_untagged(reader: &mut Reader, variants: &mut Variants, branches: &[Value]) {
    for json_type in JSON_TYPES {
        if let Some(branch) = branches.iter().find(|branch| reader.resolve(branch)["type"] == json_type) {
            let name = names::camel(json_type, "");
            variants.add(&name, branch, |inner| Content::One(reader.read(branch, inner)));
        }
    }
}

/// Whether each branch is some strings or an object of one property, and no two have a name in common.
fn are_named(branches: &[&Value]) -> bool {
    let names = branches.iter().map(|branch| only_property(branch).map(|(name, _)| vec![name]).or(strings(branch)));
    // A lone object of one property is a struct.
    !matches!(branches, [only] if only["type"] == "object")
        && names.collect::<Option<Vec<_>>>().is_some_and(|names| are_distinct(names.concat()))
}

/// The property that all branches require, and for which each has a string of its own.
pub fn tag<'a>(branches: &[&'a Value]) -> Option<&'a str> {
    entries(&branches.first()?["properties"]).map(|(name, _)| name).find(|name| {
        branches.iter().map(|branch| tag_value(branch, name)).collect::<Option<Vec<_>>>().is_some_and(are_distinct)
    })
}

/// The one string that an object must have as this property.
pub fn tag_value<'a>(branch: &'a Value, tag: &str) -> Option<&'a str> {
    let [only] = strings(&branch["properties"][tag])?[..] else { return None };
    (branch["type"] == "object" && objects::is_required(branch, tag)).then_some(only)
}

fn differ_in_type(branches: &[&Value]) -> bool {
    let json_types = branches.iter().map(|branch| branch["type"].as_str().filter(|own| JSON_TYPES.contains(own)));
    json_types.collect::<Option<Vec<_>>>().is_some_and(are_distinct)
}

/// The strings that the schema allows, if it allows nothing else.
fn strings(schema: &Value) -> Option<Vec<&str>> {
    match &schema["const"] {
        Value::String(only) => Some(vec![only]),
        _ => schema["enum"].as_array().filter(|all| !all.is_empty())?.iter().map(Value::as_str).collect(),
    }
}

/// The property of an object that has exactly one.
fn only_property(schema: &Value) -> Option<(&str, &Value)> {
    let [(name, content)] = entries(&schema["properties"]).collect::<Vec<_>>()[..] else { return None };
    // `{"type": "Point"}` is more likely a tag than a variant called `type`.
    let is_tag = tag_value(schema, name).is_some();
    let is_alone = objects::is_plain(schema) && objects::is_closed(schema) && objects::is_required(schema, name);
    (is_alone && !is_tag).then_some((name, content))
}

fn are_distinct(names: Vec<&str>) -> bool {
    names.iter().collect::<BTreeSet<_>>().len() == names.len()
}
