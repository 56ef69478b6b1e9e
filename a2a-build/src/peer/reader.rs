//! From a JSON Schema to a type.

use super::definitions::Definitions;
use super::types::Type;
use super::{objects, unions};
use crate::schema::keywords::{list, without_annotations};
use proc_macro2::Ident;
use quote::{format_ident, quote};
use serde_json::Value;
use std::collections::BTreeMap;

/// References can nest types without end, and rustc gives up on those that are too deep.
const DEEPEST: usize = 24;
/// The standard traits are implemented for tuples up to this length.
const LONGEST_TUPLE: usize = 12;
const INTEGERS: [(&str, i128, i128); 8] = [
    ("u8", 0, u8::MAX as i128),
    ("u16", 0, u16::MAX as i128),
    ("u32", 0, u32::MAX as i128),
    ("u64", 0, u64::MAX as i128),
    ("i8", i8::MIN as i128, i8::MAX as i128),
    ("i16", i16::MIN as i128, i16::MAX as i128),
    ("i32", i32::MIN as i128, i32::MAX as i128),
    ("i64", i64::MIN as i128, i64::MAX as i128),
];

/// Reads the parts of one schema.
pub struct Reader<'a> {
    pub definitions: &'a mut Definitions,
    root: &'a Value,
    /// The types that a `$ref` may lead to, by the [`key`] of their schema.
    known: BTreeMap<String, Type>,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a Value, definitions: &'a mut Definitions) -> Self {
        Self { definitions, root, known: BTreeMap::new(), depth: 0 }
    }

    /// The type of a part of the schema. If that is a struct or an enum, it is called `name`.
    pub fn read(&mut self, schema: &Value, name: &str) -> Type {
        if self.depth == DEEPEST {
            return Type::value();
        }
        self.depth += 1;
        let ty = self.read_shape(schema, name);
        self.depth -= 1;
        ty
    }

    /// Takes a name for the struct or enum of this schema, and has references to the schema lead to it.
    pub fn reserve(&mut self, schema: &Value, name: &str) -> Ident {
        let name = self.definitions.reserve(name);
        self.known.insert(key(schema), Type::Named(name.clone()));
        name
    }

    /// The struct or enum that has been reserved for this schema, if any.
    pub fn reserved(&self, schema: &Value) -> Option<Type> {
        self.known.get(&key(schema)).filter(|ty| matches!(ty, Type::Named(_))).cloned()
    }

    /// What the schema refers to, if it is only a reference within the same document. Otherwise the schema itself.
    pub fn resolve<'s>(&self, schema: &'s Value) -> &'s Value
    where
        'a: 's,
    {
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        let pointer = pointer.filter(|_| objects::says_nothing_beside(schema, "$ref"));
        pointer.and_then(|pointer| self.root.pointer(pointer)).unwrap_or(schema)
    }

    fn read_shape(&mut self, schema: &Value, name: &str) -> Type {
        let target = self.resolve(schema);
        if !std::ptr::eq(target, schema) {
            return self.follow(target, name);
        }
        if let Some(branches) = unions::branches(schema) {
            return unions::read(self, schema, &branches, name);
        }
        match schema["type"].as_str() {
            Some("null") => Type::Path(quote!(())),
            Some("boolean") => Type::Path(quote!(bool)),
            Some("integer") => integer(schema),
            Some("number") => Type::Path(quote!(f64)),
            Some("string") => Type::string(),
            Some("array") => self.array(schema, name),
            Some("object") => objects::read(self, schema, name),
            _ => Type::value(),
        }
    }

    fn follow(&mut self, target: &Value, name: &str) -> Type {
        let key = key(target);
        if let Some(ty) = self.known.get(&key) {
            return ty.clone();
        }
        // Only a struct or an enum can contain itself, and those replace this entry before they read their parts.
        self.known.insert(key.clone(), Type::value());
        let ty = self.read(target, name);
        self.known.insert(key, ty.clone());
        ty
    }

    fn array(&mut self, schema: &Value, name: &str) -> Type {
        let prefix = list(&schema["prefixItems"]);
        let is_exact =
            schema["minItems"] == prefix.len() && (schema["maxItems"] == prefix.len() || schema["items"] == false);
        if is_exact && (1..=LONGEST_TUPLE).contains(&prefix.len()) {
            let items = prefix.iter().enumerate().map(|(index, item)| self.read(item, &format!("{name}Item{index}")));
            return Type::Tuple(items.collect());
        }
        let item = if prefix.is_empty() { &schema["items"] } else { &Value::Null };
        Type::List(self.read(item, &format!("{name}Item")).into())
    }
}

/// The smallest type that holds the whole range. JSON's integers are read as 64 bits, which bounds an open range.
fn integer(schema: &Value) -> Type {
    let bound = |keys: [&str; 2]| keys.iter().find_map(|key| schema[key].as_number()?.as_i128());
    let least = bound(["minimum", "exclusiveMinimum"]).unwrap_or(i64::MIN.into());
    let most = bound(["maximum", "exclusiveMaximum"]).unwrap_or(u64::MAX.into());
    let fitting = INTEGERS.iter().find(|(_, min, max)| *min <= least && most <= *max);
    match fitting.map(|(name, ..)| format_ident!("{name}")) {
        Some(name) => Type::Path(quote!(#name)),
        // serde cannot read an `i128` inside a tagged enum or a flattened field.
        None => Type::Path(quote!(::a2a_runtime::__private::serde_json::Number)),
    }
}

/// Our cards spell a recursive type out where it is used, and again in `$defs`. Both have one key, and so one type.
fn key(schema: &Value) -> String {
    let mut bare = without_annotations(schema);
    bare.as_object_mut().map(|keywords| keywords.remove("$defs"));
    bare.sort_all_objects();
    bare.to_string()
}
