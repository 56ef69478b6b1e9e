//! The structs that stand for a method's arguments, state or answer.

use crate::model::Parameter;
use crate::tokens::{located_at, mentions};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Generics;
use syn::spanned::Spanned;

/// What a struct is for, which decides the traits that its fields need.
#[derive(Clone, Copy)]
pub enum Purpose {
    Argument,
    Answer,
    State,
}

pub struct Fields<'a> {
    pub name: Ident,
    pub purpose: Purpose,
    pub parameters: Vec<&'a Parameter>,
    pub impl_generics: &'a Generics,
    pub runtime: &'a TokenStream,
}

impl Fields<'_> {
    /// The impl block's generics, if a field needs them.
    fn generics(&self) -> Option<&Generics> {
        self.parameters
            .iter()
            .any(|parameter| mentions(&parameter.ty, self.impl_generics))
            .then_some(self.impl_generics)
    }

    /// The fields whose own type must have the traits; the others bring functions instead.
    fn bounded(&self) -> impl Iterator<Item = &&Parameter> {
        self.parameters.iter().filter(|parameter| !parameter.has_key(|key| key.ends_with("with") || key == "skip"))
    }

    fn bound(&self) -> TokenStream {
        match self.purpose {
            Purpose::Argument => quote!(Argument),
            Purpose::Answer => quote!(Answer),
            Purpose::State => quote!(State),
        }
    }

    /// The derives are conditional on the bounds (`for<'_>` defers a concrete one), so a type that
    /// lacks a trait fails in [`Self::checks`] alone, once.
    pub fn declaration(&self) -> TokenStream {
        let Self { name, runtime, .. } = self;
        let bound = self.bound();
        let types = self.bounded().map(|parameter| &parameter.ty);
        let bounds = quote!(#(for<'__a2a> #types: #runtime::#bound,)*).to_string();
        let (serde, schemars) = (quote!(#runtime::serde).to_string(), quote!(#runtime::schemars).to_string());
        let serialize = matches!(self.purpose, Purpose::State).then(|| quote!(#runtime::serde::Serialize,));
        let fields = self.parameters.iter().map(|parameter @ Parameter { attrs, name, ty, .. }| {
            let json_name = parameter.json_name();
            let rename = (!parameter.has_key(|key| key == "rename" || key == "flatten"))
                .then(|| quote!(#[serde(rename = #json_name)]));
            quote!(#(#attrs)* #rename #name: #ty,)
        });
        let generics = self.generics();
        let where_clause = generics.map(|generics| &generics.where_clause);
        let marker = generics.map(|generics| {
            let parameters = generics.type_params().map(|parameter| &parameter.ident);
            quote!(#[serde(skip)] __a2a: ::core::marker::PhantomData<fn(#(&#parameters),*)>,)
        });
        quote! {
            #[derive(#serialize #runtime::serde::Deserialize, #runtime::schemars::JsonSchema)]
            #[serde(crate = #serde, bound = #bounds)]
            #[schemars(crate = #schemars, bound = #bounds)]
            struct #name #generics #where_clause { #(#fields)* #marker }
        }
    }

    /// One bound check for each field, spanned on its type.
    pub fn checks(&self) -> TokenStream {
        let check = |parameter: &&Parameter| {
            let (ty, span) = (&parameter.ty, parameter.ty.span());
            let (runtime, bound) = (located_at(self.runtime, span), located_at(&self.bound(), span));
            quote_spanned!(span=> <#ty as #runtime::#bound>::check();)
        };
        self.bounded().map(check).collect()
    }

    pub fn ty(&self) -> TokenStream {
        let name = &self.name;
        let arguments = self.generics().map(|generics| generics.split_for_impl().1);
        quote!(#name #arguments)
    }

    /// A value of the struct, from variables that have the parameters' names.
    pub fn value(&self) -> TokenStream {
        let name = &self.name;
        let names = self.parameters.iter().map(|parameter| &parameter.name);
        let marker = self.generics().map(|_| quote!(__a2a: ::core::marker::PhantomData,));
        quote!(#name { #(#names,)* #marker })
    }
}
