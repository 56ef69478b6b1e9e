//! `#[derive(SkillError)]`.

use crate::attr::{self, Keys};
use crate::errors::Errors;
use crate::generics::mentions;
use crate::model::docs;
use crate::tokens::{self, located_at};
use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Variant, parse_quote};

/// Codes by which callers tell a fault of the server from a failure of the skill.
const RESERVED_CODES: [&str; 2] = ["internal", "interrupted"];

pub fn derive(input: &DeriveInput) -> TokenStream {
    let runtime = &tokens::runtime();
    let mut errors = Errors::default();
    let mut public: Vec<Public> = Vec::new();
    match &input.data {
        Data::Enum(data) => {
            for variant in &data.variants {
                public.extend(Public::read(variant, &public, &mut errors));
            }
        }
        _ => errors.at(&input.ident, "`SkillError` is derived for an enum, with one variant for each failure"),
    }
    let declarations = public.iter().map(|variant| variant.declaration(runtime));
    let arms = public.iter().map(|variant| variant.arm(runtime));
    let name = &input.ident;
    let readers = public.iter().map(|variant| variant.reader(runtime));
    let mut generics = input.generics.clone();
    if !generics.params.is_empty() {
        let types = public.iter().flat_map(|public| &public.variant.fields).map(|field| &field.ty);
        let bounds = &mut generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: ::core::fmt::Display + ::core::fmt::Debug));
        for ty in types.filter(|ty| mentions(ty, &input.generics)) {
            bounds.push(parse_quote!(#ty: #runtime::ErrorField));
        }
    }
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    quote! {
        #errors
        #[automatically_derived]
        impl #impl_generics #runtime::SkillError for #name #type_generics #where_clause {
            fn variants() -> ::std::vec::Vec<#runtime::ErrorVariant> {
                ::std::vec![#(#declarations),*]
            }

            fn public(&self) -> ::core::option::Option<#runtime::PublicError> {
                match self {
                    #(#arms)*
                    _ => ::core::option::Option::None,
                }
            }

            fn read(__failure: &#runtime::Failure) -> ::core::option::Option<Self> {
                use #runtime::traits::*;
                match __failure.code.as_str() {
                    #(#readers)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    }
}

struct Public<'a> {
    variant: &'a Variant,
    code: String,
    rejected: bool,
}

impl<'a> Public<'a> {
    fn read(variant: &'a Variant, earlier: &[Self], errors: &mut Errors) -> Option<Self> {
        let attrs = variant.attrs.iter().filter(|attr| attr.path().is_ident("skill_error"));
        let keys = Keys(attrs.flat_map(|attr| Keys::of_attribute(attr, attr::VARIANT, errors).0).collect());
        if keys.key("internal").is_some() {
            if let Some(key) = keys.key("rejected").or(keys.key("code")) {
                errors.at(key, format!("callers learn nothing of an internal variant: remove `{key}` or `internal`"));
            }
            return None;
        }
        let code =
            keys.text("code").map_or_else(|| variant.ident.unraw().to_string().to_snake_case(), syn::LitStr::value);
        if RESERVED_CODES.contains(&code.as_str()) {
            let remedy =
                "hide this variant with `#[skill_error(internal)]`, or publish it with `#[skill_error(code = \"…\")]`";
            errors.at(&variant.ident, format!("the code `{code}` is the server's own: {remedy}"));
            return None;
        }
        if let Some(other) = earlier.iter().find(|other| other.code == code) {
            let message = format!(
                "`{}` already has the code `{code}`: set another with `#[skill_error(code = \"…\")]`",
                other.variant.ident
            );
            errors.at(&variant.ident, message);
            return None;
        }
        Some(Self { variant, code, rejected: keys.key("rejected").is_some() })
    }

    /// Each field's name, if it has one, and its codec. Both uses spell the codec alike, so that
    /// rustc reports a missing trait once.
    fn fields(&self, runtime: &TokenStream) -> impl Iterator<Item = (TokenStream, TokenStream)> {
        self.variant.fields.iter().map(move |field| {
            let name = field.ident.as_ref().map_or_else(String::new, |name| name.unraw().to_string());
            let (ty, runtime) = (&field.ty, located_at(runtime, field.ty.span()));
            (quote!(#name), quote_spanned!(ty.span()=> <#ty as #runtime::ErrorField>::field_codec()))
        })
    }

    fn declaration(&self, runtime: &TokenStream) -> TokenStream {
        let (code, docs) = (&self.code, docs(&self.variant.attrs));
        let fields = self.fields(runtime).map(|(name, codec)| quote!(.field(#name, #codec)));
        quote!(#runtime::ErrorVariant::new(#code, &[#(#docs),*]) #(#fields)*)
    }

    fn reader(&self, runtime: &TokenStream) -> TokenStream {
        let Self { variant: Variant { ident, fields, .. }, code, .. } = self;
        let (members, count) = (fields.members(), fields.len());
        let values = fields.iter().zip(self.fields(runtime)).enumerate().map(|(index, (field, (name, _)))| {
            let ty = &field.ty;
            quote!((&#runtime::Probe::<#ty>::NEW).__a2a_field(__failure, #name, #index, #count)?)
        });
        quote!(#code => ::core::option::Option::Some(Self::#ident { #(#members: #values),* }),)
    }

    fn arm(&self, runtime: &TokenStream) -> TokenStream {
        let Self { variant, code, rejected } = self;
        let (name, members) = (&variant.ident, variant.fields.members());
        let values: Vec<_> = (0..variant.fields.len()).map(|index| format_ident!("__field{index}")).collect();
        let fields =
            self.fields(runtime).zip(&values).map(|((name, codec), value)| quote!(.field(#name, #codec, #value)));
        quote! {
            Self::#name { #(#members: #values),* } => {
                ::core::option::Option::Some(#runtime::PublicError::new(#code, #rejected) #(#fields)*)
            }
        }
    }
}
