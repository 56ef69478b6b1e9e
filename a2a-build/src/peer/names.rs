//! Valid and distinct identifiers from any text.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::Ident;
use quote::format_ident;
use std::collections::BTreeSet;

/// The identifiers that are taken in one scope.
#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl Names {
    /// A new name for a function, a parameter or a field.
    pub fn snake(&mut self, text: &str, fallback: &str) -> Ident {
        self.take(words(text, fallback).to_snake_case(), "_")
    }

    /// A new name for a type or a variant, from one that [`camel`] has made.
    pub fn camel(&mut self, name: &str) -> Ident {
        self.take(name.into(), "")
    }

    fn take(&mut self, wanted: String, separator: &str) -> Ident {
        // syn does not know `gen`, which edition 2024 has reserved.
        let is_keyword = wanted == "gen" || syn::parse_str::<syn::Ident>(&wanted).is_err();
        let mut name = if is_keyword { format!("{wanted}_") } else { wanted.clone() };
        let mut count = 1;
        while !self.0.insert(name.clone()) {
            count += 1;
            name = format!("{wanted}{separator}{count}");
        }
        format_ident!("{name}")
    }
}

/// The text in upper camel case.
pub fn camel(text: &str, fallback: &str) -> String {
    words(text, fallback).to_upper_camel_case()
}

/// The ASCII letters and digits of the text, after `fallback` unless a letter comes first.
/// Other letters are left out, since rustc folds some together and warns of those that look alike.
fn words(text: &str, fallback: &str) -> String {
    let words = text.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
    if words.trim_start().starts_with(char::is_alphabetic) { words } else { format!("{fallback} {words}") }
}
