//! The variants of one enum, as they are read.

use super::docs;
use super::names::{self, Names};
use super::types::{Content, Variant};
use proc_macro2::Ident;
use serde_json::Value;

pub struct Variants {
    owner: Ident,
    names: Names,
    pub list: Vec<Variant>,
}

impl Variants {
    pub fn new(owner: &Ident) -> Self {
        Self { owner: owner.clone(), names: Names::default(), list: Vec::new() }
    }

    /// Adds a variant with the schema's description. `content` is given the name for a type inside it.
    pub fn add(&mut self, json_name: &str, schema: &Value, content: impl FnOnce(&str) -> Content) {
        let name = self.names.camel(&names::camel(json_name, "variant"));
        let content = content(&format!("{}{name}", self.owner));
        self.list.push(Variant { name, json_name: json_name.into(), docs: docs::of(schema), content });
    }
}
