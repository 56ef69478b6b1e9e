//! Rust types, as they are read from schemas.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};

/// A type where it is used.
#[derive(Clone)]
pub enum Type {
    /// A type from outside the module, such as `u8`.
    Path(TokenStream),
    /// A struct or an enum of the module.
    Named(Ident),
    Option(Box<Type>),
    Tuple(Vec<Type>),
    List(Box<Type>),
    /// Its keys are strings.
    Map(Box<Type>),
}

impl Type {
    pub fn value() -> Self {
        Self::Path(quote!(::a2a_runtime::__private::serde_json::Value))
    }

    pub fn string() -> Self {
        Self::Path(quote!(::std::string::String))
    }

    /// An `Option` of the type, unless it is one.
    pub fn optional(self) -> Self {
        if matches!(self, Self::Option(_)) { self } else { Self::Option(self.into()) }
    }

    /// The type as code. Those of its names that `needs_box` are boxed, unless a list or a map holds them.
    pub fn code(&self, needs_box: &dyn Fn(&Ident) -> bool) -> TokenStream {
        match self {
            Self::Path(path) => path.clone(),
            Self::Named(name) if needs_box(name) => quote!(::std::boxed::Box<#name>),
            Self::Named(name) => quote!(#name),
            Self::Option(inner) => {
                let inner = inner.code(needs_box);
                quote!(::std::option::Option<#inner>)
            }
            Self::Tuple(items) => {
                let items = items.iter().map(|item| item.code(needs_box));
                quote!((#(#items,)*))
            }
            Self::List(item) => quote!(::std::vec::Vec<#item>),
            Self::Map(value) => quote!(::std::collections::BTreeMap<::std::string::String, #value>),
        }
    }
}

impl ToTokens for Type {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.code(&|_| false));
    }
}

/// A field of a struct or of a variant.
pub struct Field {
    pub name: Ident,
    /// `None` if the field is flattened.
    pub json_name: Option<String>,
    pub docs: TokenStream,
    pub ty: Type,
    /// Whether it is an `Option` that is left out of the JSON when it is `None`.
    pub may_be_absent: bool,
}

impl Field {
    pub fn new(name: Ident, json_name: &str, ty: Type, is_required: bool) -> Self {
        let ty = if is_required { ty } else { ty.optional() };
        Self { name, json_name: Some(json_name.into()), docs: quote!(), ty, may_be_absent: !is_required }
    }

    pub fn flattened(name: Ident, ty: Type) -> Self {
        Self { name, json_name: None, docs: quote!(), ty, may_be_absent: false }
    }
}

pub struct Variant {
    pub name: Ident,
    pub json_name: String,
    pub docs: TokenStream,
    pub content: Content,
}

/// What a variant holds.
pub enum Content {
    Nothing,
    One(Type),
    Fields(Vec<Field>),
}

/// How JSON shows which variant a value is, in serde's words.
#[derive(Clone, Copy)]
pub enum Tagging<'a> {
    External,
    Internal(&'a str),
    Untagged,
}
