//! The enum of a skill's public errors, which is read from a failure's `{code, message, data?}`.

use super::definitions::Definitions;
use super::reader::Reader;
use super::types::{Content, Field, Tagging, Type};
use super::unions;
use super::variants::Variants;
use super::{docs, objects};
use crate::schema::keywords::list;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_json::Value;
use std::collections::BTreeMap;

/// The error type, and the code of its `Display` and `Error`.
pub fn read(schema: &Value, name: &str, definitions: &mut Definitions) -> (TokenStream, TokenStream) {
    let Some(by_code) = by_code(schema) else { return (quote!(::a2a_runtime::protocol::Failure), quote!()) };
    let name = definitions.reserve(name);
    let (mut reader, mut variants) = (Reader::new(schema, definitions), Variants::new(&name));
    for (code, branches) in by_code {
        variants.add(code, branches[0], |inner| {
            let message = Field::new(format_ident!("message"), "message", Type::string(), true);
            Content::Fields([message].into_iter().chain(data(&mut reader, &branches, inner)).collect())
        });
    }
    let ty = definitions.add_enum(name, docs::of(schema), Tagging::Internal("code"), &variants.list);
    let names = variants.list.iter().map(|variant| &variant.name);
    let traits = quote! {
        impl ::std::fmt::Display for #ty {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                match self {
                    #(Self::#names { message, .. } => f.write_str(message),)*
                }
            }
        }
        impl ::std::error::Error for #ty {}
    };
    (quote!(#ty), traits)
}

/// `None` unless each branch has a code. Several share one if the skill's methods have error types that do.
fn by_code(schema: &Value) -> Option<BTreeMap<&str, Vec<&Value>>> {
    let mut by_code = BTreeMap::<_, Vec<_>>::new();
    for branch in list(schema.get("anyOf").unwrap_or(&schema["oneOf"])) {
        by_code.entry(unions::tag_value(branch, "code")?).or_default().push(branch);
    }
    Some(by_code).filter(|by_code| !by_code.is_empty())
}

/// The field `data` of the errors with one code, if any has it.
fn data(reader: &mut Reader, branches: &[&Value], name: &str) -> Option<Field> {
    let first = branches.iter().find_map(|branch| branch["properties"].get("data"))?;
    let is_shared = branches.iter().all(|branch| branch["properties"]["data"] == *first);
    let ty = reader.read(if is_shared { first } else { &Value::Null }, name);
    // A `Failure` forgets a `data` that is `null`, so the field is required only where it cannot be that.
    let is_never_null = first["type"].as_str().is_some_and(|json_type| json_type != "null");
    let is_required = branches.iter().all(|branch| objects::is_required(branch, "data"));
    Some(Field::new(format_ident!("data"), "data", ty, is_shared && is_required && is_never_null))
}
