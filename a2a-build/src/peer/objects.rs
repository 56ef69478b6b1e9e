//! Structs and maps, from the schemas of objects.

use super::names::{self, Names};
use super::reader::Reader;
use super::types::{Field, Type};
use super::{docs, unions};
use crate::schema::keywords::{entries, list};
use a2a_runtime::__private::schemars::schema_for;
use a2a_runtime::File;
use quote::quote;
use serde_json::{Value, json};

/// The keywords by which a schema can speak of properties that it does not list itself.
const INDIRECT: [&str; 12] = [
    "$dynamicRef",
    "$ref",
    "allOf",
    "anyOf",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "else",
    "if",
    "oneOf",
    "patternProperties",
    "then",
];
const OTHER_NAMES: [&str; 2] = ["additionalProperties", "unevaluatedProperties"];

pub fn read(reader: &mut Reader, schema: &Value, name: &str) -> Type {
    if schema["properties"] == schema_for!(File).as_value()["properties"] {
        return Type::Path(quote!(::a2a_runtime::File));
    }
    if entries(&schema["properties"]).next().is_none() && !is_plain(schema) {
        return other_properties(reader, schema, name);
    }
    let name = reader.reserve(schema, name);
    let fields = fields(reader, schema, &name.to_string(), None);
    reader.definitions.add_struct(name, docs::of(schema), &fields)
}

/// A field for each property but an enum's `tag`, and a last one for all that the schema does not list.
pub fn fields(reader: &mut Reader, schema: &Value, owner: &str, tag: Option<&str>) -> Vec<Field> {
    let (mut names, mut fields) = (Names::default(), Vec::new());
    for (name, property) in entries(&schema["properties"]).filter(|(name, _)| Some(*name) != tag) {
        let ty = reader.read(property, &format!("{owner}{}", names::camel(name, "field")));
        let field = Field::new(names.snake(name, "field"), name, ty, is_required(schema, name));
        fields.push(Field { docs: docs::of(property), ..field });
    }
    if !is_plain(schema) {
        let (name, ty) = flattened_enum(reader, schema, owner)
            .unwrap_or_else(|| ("rest".into(), other_properties(reader, schema, owner)));
        fields.push(Field::flattened(names.snake(&name, "field"), ty));
    }
    fields
}

/// The tag and the type of the one enum that accounts for all that the schema does not list, if there is one.
fn flattened_enum(reader: &mut Reader, schema: &Value, owner: &str) -> Option<(String, Type)> {
    let keyword = ["oneOf", "anyOf"].into_iter().find(|keyword| indirect(schema).eq([*keyword]))?;
    let choice = json!({keyword: schema[keyword]});
    let branches: Vec<_> = list(&schema[keyword]).iter().map(|branch| reader.resolve(branch)).collect();
    let tag = unions::tag(&branches)?;
    // serde would give a shared name to the struct alone, and an open variant would not see the struct's names.
    let is_apart = |branch: &&Value| {
        is_plain(branch) && entries(&branch["properties"]).all(|(name, _)| schema["properties"].get(name).is_none())
    };
    (branches.iter().all(is_apart) && lists_all_its_names(schema)).then(|| {
        let name = format!("{owner}{}", names::camel(tag, "field"));
        (tag.into(), reader.read(&choice, &name))
    })
}

/// A map of the properties that the schema does not list.
fn other_properties(reader: &mut Reader, schema: &Value, owner: &str) -> Type {
    let patterns: Vec<_> = entries(&schema["patternProperties"]).map(|(_, rule)| rule).collect();
    let others = OTHER_NAMES.iter().find_map(|keyword| schema.get(keyword)).unwrap_or(&Value::Null);
    let rule = match (indirect(schema).count(), &patterns[..]) {
        (0, _) => others,
        (1, [only]) if others == false => only,
        _ => &Value::Null,
    };
    Type::Map(reader.read(rule, &format!("{owner}Value")).into())
}

/// Whether it is an object whose `properties` are all that it speaks of.
pub fn is_plain(schema: &Value) -> bool {
    let is_struct = schema["properties"].is_object() || is_closed(schema);
    schema["type"] == "object" && is_struct && indirect(schema).next().is_none() && lists_all_its_names(schema)
}

pub fn is_closed(schema: &Value) -> bool {
    OTHER_NAMES.iter().any(|keyword| schema[keyword] == false)
}

pub fn is_required(schema: &Value, name: &str) -> bool {
    list(&schema["required"]).iter().any(|required| required == name)
}

/// Whether the schema speaks of properties through this keyword alone.
pub fn says_nothing_beside(schema: &Value, keyword: &str) -> bool {
    indirect(schema).eq([keyword]) && entries(&schema["properties"]).next().is_none() && lists_all_its_names(schema)
}

fn indirect(schema: &Value) -> impl Iterator<Item = &'static str> {
    INDIRECT.into_iter().filter(|keyword| schema.get(keyword).is_some())
}

/// Whether it neither requires nor provides for a name that it does not list.
fn lists_all_its_names(schema: &Value) -> bool {
    let mut required = list(&schema["required"]).iter().filter_map(Value::as_str);
    required.all(|name| schema["properties"].get(name).is_some())
        && OTHER_NAMES.iter().all(|keyword| schema.get(keyword).is_none_or(|rule| rule == false))
}
