//! The function that calls one skill.

use super::definitions::Definitions;
use super::names::{self, Names};
use super::reader::Reader;
use super::types::Field;
use super::{docs, errors, objects};
use crate::card::CardSkill;
use crate::schema::keywords::{entries, list};
use a2a_runtime::contract::FileParameter;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use serde_json::Value;

/// The parameters of one function, as they are added.
#[derive(Default)]
struct Parameters {
    names: Names,
    list: Vec<TokenStream>,
    docs: Vec<String>,
}

impl Parameters {
    fn add(&mut self, json_name: &str, ty: &impl ToTokens, description: &str) -> Ident {
        let name = self.names.snake(json_name, "field");
        self.list.push(quote!(#name: #ty));
        if !description.trim().is_empty() {
            self.docs.extend([String::new(), format!(" `{name}`:{}", docs::line(description))]);
        }
        name
    }
}

/// The skill's function, and the traits of its error type. Its types are added to `definitions`.
pub fn of(skill: &CardSkill, functions: &mut Names, definitions: &mut Definitions) -> TokenStream {
    let name = functions.snake(skill.id, "skill");
    let prefix = names::camel(&name.to_string(), "skill");
    // These come first, so that they keep their names beside an argument called `output` or `error`.
    let output = output(skill, &format!("{prefix}Output"), definitions);
    let (error, error_traits) = match skill.errors {
        Some(schema) => errors::read(schema, &format!("{prefix}Error"), definitions),
        None => (quote!(::a2a_runtime::NoPublicError), quote!()),
    };
    let (id, mut parameters) = (skill.id, Parameters::default());
    let call = match skill.input {
        Some((media_type, schema)) => {
            let arguments = arguments(schema, &prefix, &mut parameters, definitions);
            let files: Vec<_> = skill.files.iter().map(|file| attach(file, &mut parameters)).collect();
            quote!(::a2a_runtime::PeerCall::skill(#id, #arguments).with_media_type(#media_type) #(#files)*)
        }
        None => {
            let text = parameters.add("text", &quote!(impl ::std::convert::Into<::std::string::String>), "");
            let files = parameters.add("files", &quote!(::std::vec::Vec<::a2a_runtime::File>), "");
            let call = quote!(::a2a_runtime::PeerCall::text(#text).for_skill(#id));
            quote!(#files.into_iter().fold(#call, ::a2a_runtime::PeerCall::attach))
        }
    };
    let (summary, Parameters { list, docs, .. }) = (docs::line(skill.description), parameters);
    quote! {
        #[doc = #summary]
        #(#[doc = #docs])*
        pub fn #name(#(#list),*) -> ::a2a_runtime::PeerCall<#output, #error> {
            #call.to(PEER).returning()
        }
        #error_traits
    }
}

fn output(skill: &CardSkill, name: &str, definitions: &mut Definitions) -> TokenStream {
    match (skill.returns_files, skill.output) {
        (true, _) => quote!(::std::vec::Vec<::a2a_runtime::File>),
        (false, Some(schema)) => whole(schema, name, definitions),
        (false, None) => quote!(::a2a_runtime::PeerOutput),
    }
}

fn whole(schema: &Value, name: &str, definitions: &mut Definitions) -> TokenStream {
    Reader::new(schema, definitions).read(schema, name).into_token_stream()
}

/// Adds the parameters for the skill's arguments, and gives the expression that serializes as them.
fn arguments(schema: &Value, prefix: &str, parameters: &mut Parameters, definitions: &mut Definitions) -> TokenStream {
    if !objects::is_plain(schema) {
        let name = parameters.add("arguments", &whole(schema, &format!("{prefix}Input"), definitions), "");
        return quote!(#name);
    }
    let place = |name: &str| list(&schema["required"]).iter().position(|required| required == name);
    let mut properties: Vec<_> = entries(&schema["properties"]).collect();
    properties.sort_by_key(|(name, _)| place(name).unwrap_or(usize::MAX));
    let (mut reader, mut fields) = (Reader::new(schema, definitions), Vec::new());
    for (json_name, property) in properties {
        let is_required = place(json_name).is_some();
        let ty = reader.read(property, &format!("{prefix}{}", names::camel(json_name, "field")));
        let ty = if is_required { ty } else { ty.optional() };
        let name = parameters.add(json_name, &ty, property["description"].as_str().unwrap_or_default());
        fields.push(Field::new(name, json_name, ty, is_required));
    }
    let (names, fields) = (fields.iter().map(|field| &field.name), definitions.fields(&fields, quote!()));
    // Every other type's name has two words or more, so this one hides none.
    quote!({
        #[derive(::a2a_runtime::__private::serde::Serialize)]
        #[serde(crate = "::a2a_runtime::__private::serde")]
        struct Arguments #fields
        Arguments { #(#names),* }
    })
}

/// Adds the parameter for a file, and gives the method call that attaches it.
fn attach(file: &FileParameter, parameters: &mut Parameters) -> TokenStream {
    let (json_name, one) = (&file.name, quote!(::a2a_runtime::File));
    let mut add = |path| parameters.add(json_name, &path, &file.description);
    let files = match (file.is_list, file.least) {
        (true, _) => add(quote!(::std::vec::Vec<#one>)),
        (false, 0) => add(quote!(::std::option::Option<#one>)),
        (false, _) => {
            let name = add(one);
            return quote!(.attach_as(#json_name, [#name]));
        }
    };
    quote!(.attach_as(#json_name, #files))
}
