//! The code of a module's structs and enums.

use super::names::Names;
use super::types::{Content, Field, Tagging, Type, Variant};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Definitions {
    names: Names,
    defined: BTreeSet<Ident>,
    code: TokenStream,
}

impl Definitions {
    /// Takes a name for a struct or an enum, so that its parts can refer to it before it is defined.
    pub fn reserve(&mut self, name: &str) -> Ident {
        self.names.camel(name)
    }

    pub fn add_struct(&mut self, name: Ident, docs: TokenStream, fields: &[Field]) -> Type {
        let fields = self.fields(fields, quote!(pub));
        self.add(name.clone(), docs, quote!(pub struct #name #fields))
    }

    pub fn add_enum(&mut self, name: Ident, docs: TokenStream, tagging: Tagging, variants: &[Variant]) -> Type {
        let tagging = match tagging {
            Tagging::External => quote!(),
            Tagging::Internal(tag) => quote!(#[serde(tag = #tag)]),
            Tagging::Untagged => quote!(#[serde(untagged)]),
        };
        let variants: Vec<_> = variants.iter().map(|variant| self.variant(variant)).collect();
        self.add(name.clone(), docs, quote!(#tagging pub enum #name { #(#variants),* }))
    }

    /// The fields in their braces.
    pub fn fields(&self, fields: &[Field], visibility: TokenStream) -> TokenStream {
        let fields = fields.iter().map(|Field { name, json_name, docs, ty, may_be_absent }| {
            let place = json_name.as_ref().map_or(quote!(#[serde(flatten)]), |json_name| rename(name, json_name));
            let skip = may_be_absent.then(|| quote!(#[serde(skip_serializing_if = "::std::option::Option::is_none")]));
            let ty = self.inside(ty);
            quote!(#docs #place #skip #visibility #name: #ty)
        });
        quote!({ #(#fields),* })
    }

    pub fn into_code(self) -> TokenStream {
        self.code
    }

    /// The derives are the runtime's own copies, so that an author need not depend on their crates.
    fn add(&mut self, name: Ident, docs: TokenStream, item: TokenStream) -> Type {
        let private = quote!(::a2a_runtime::__private);
        self.code.extend(quote! {
            #docs
            #[derive(Clone, Debug, PartialEq, #private::serde::Serialize, #private::serde::Deserialize)]
            #[derive(#private::schemars::JsonSchema)]
            #[serde(crate = "::a2a_runtime::__private::serde")]
            #[schemars(crate = "::a2a_runtime::__private::schemars")]
            #item
        });
        self.defined.insert(name.clone());
        Type::Named(name)
    }

    fn variant(&self, Variant { name, json_name, docs, content }: &Variant) -> TokenStream {
        let content = match content {
            Content::Nothing => quote!(),
            Content::One(ty) => {
                let ty = self.inside(ty);
                quote!((#ty))
            }
            Content::Fields(fields) => self.fields(fields, quote!()),
        };
        let rename = rename(name, json_name);
        quote!(#docs #rename #name #content)
    }

    /// In each cycle of types, one holds a type that is not defined before it. A box there gives them all a size.
    fn inside(&self, ty: &Type) -> TokenStream {
        ty.code(&|name| !self.defined.contains(name))
    }
}

fn rename(name: &Ident, json_name: &str) -> TokenStream {
    if name == json_name { quote!() } else { quote!(#[serde(rename = #json_name)]) }
}
