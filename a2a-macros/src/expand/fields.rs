//! The structs that stand for a method's arguments, state or answer.

use crate::generics::{marker, mentions, needed_by};
use crate::model::Parameter;
use crate::tokens::{generated, located_at};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Generics;
use syn::spanned::Spanned;

/// What a struct is for. Each is named after the runtime's trait that its fields need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Argument,
    Answer,
    SignalValue,
    State,
    /// Arguments, on the client's side.
    Sent,
}

pub struct Fields<'a> {
    name: Ident,
    purpose: Purpose,
    pub parameters: Vec<&'a Parameter>,
    generics: Generics,
    runtime: &'a TokenStream,
}

impl<'a> Fields<'a> {
    pub fn new(
        purpose: Purpose,
        index: usize,
        parameters: Vec<&'a Parameter>,
        impl_generics: &Generics,
        runtime: &'a TokenStream,
    ) -> Self {
        let types = parameters.iter().map(|parameter| &parameter.ty);
        let generics = needed_by(quote!(#(#types)*), impl_generics);
        Self { name: format_ident!("__A2a{}{index}", format!("{purpose:?}")), purpose, parameters, generics, runtime }
    }

    /// The types that must have the traits themselves; the other fields bring functions instead.
    fn bounded(&self) -> impl Iterator<Item = &syn::Type> {
        let is_own = |parameter: &&&Parameter| !parameter.has_key(|key| key.ends_with("with") || key == "skip");
        self.parameters.iter().filter(is_own).map(|parameter| &parameter.ty)
    }

    /// The derives are conditional on the bounds (`for<'_>` defers a concrete one), so a type that
    /// lacks a trait fails in [`Self::checks`] alone, once.
    pub fn declaration(&self, inherited: &TokenStream) -> TokenStream {
        let Self { name, runtime, generics, purpose, .. } = self;
        let readable = quote!(#runtime::serde::de::DeserializeOwned + #runtime::schemars::JsonSchema);
        let bound = match purpose {
            Purpose::Argument | Purpose::Answer | Purpose::SignalValue => readable,
            Purpose::State => quote!(#runtime::serde::Serialize + #readable),
            Purpose::Sent => quote!(#runtime::serde::Serialize),
        };
        // serde takes its bounds as a string, which keeps neither spans nor `$crate`. An alias has both.
        let (generic, concrete): (Vec<_>, Vec<_>) = self.bounded().partition(|ty| mentions(ty, generics));
        let aliases: Vec<_> = (0..concrete.len()).map(|index| format_ident!("{name}Field{index}")).collect();
        let bounds = quote!(#(#generic: #bound,)* #(for<'__a2a> #aliases: #bound,)*).to_string();
        let (serde, schemars) = (quote!(#runtime::serde).to_string(), quote!(#runtime::schemars).to_string());
        let writes =
            matches!(purpose, Purpose::State | Purpose::Sent).then(|| quote!(#[derive(#runtime::serde::Serialize)]));
        let reads = (*purpose != Purpose::Sent).then(|| {
            quote! {
                #[derive(#runtime::serde::Deserialize, #runtime::schemars::JsonSchema)]
                #[schemars(crate = #schemars, bound = #bounds)]
            }
        });
        let fields = self.parameters.iter().map(|parameter @ Parameter { attrs, name, ty, .. }| {
            let attrs = attrs.iter().filter(|attr| reads.is_some() || attr.path().is_ident("serde"));
            let json_name = parameter.json_name();
            let rename = (!parameter.is_renamed()).then(|| quote!(#[serde(rename = #json_name)]));
            quote!(#(#attrs)* #rename #name: #ty,)
        });
        let (where_clause, marker) = (&generics.where_clause, marker(generics));
        let marker = self.is_generic().then(|| quote!(#[serde(skip)] __a2a: #marker,));
        // schemars ignores the bounds of a struct that has no generics.
        let parameters = if self.is_generic() { quote!(#generics) } else { quote!(<const __A2A: u8>) };
        quote! {
            #(#inherited type #aliases = #concrete;)*
            #inherited #writes #reads
            #[serde(crate = #serde, bound = #bounds)]
            struct #name #parameters #where_clause { #(#fields)* #marker }
        }
    }

    fn path(&self) -> TokenStream {
        let (name, arguments) = (&self.name, self.generics.split_for_impl().1);
        if self.is_generic() { quote!(#name::#arguments) } else { quote!(#name::<0>) }
    }

    fn is_generic(&self) -> bool {
        !self.generics.params.is_empty()
    }

    /// One bound check for each field, spanned on its type.
    pub fn checks(&self) -> TokenStream {
        let check = |ty: &syn::Type| {
            let (runtime, bound) = (self.runtime, format_ident!("{}", format!("{:?}", self.purpose)));
            let bound = located_at(&quote!(#runtime::#bound), ty.span());
            quote_spanned!(ty.span()=> <#ty as #bound>::check();)
        };
        self.bounded().map(check).collect()
    }

    /// What picks the struct's reader or writer, by autoref.
    pub fn probe(&self) -> TokenStream {
        let (path, runtime) = (self.path(), self.runtime);
        quote!((&#runtime::Probe::<#path>::NEW))
    }

    /// A value of the struct, from variables that have the parameters' names.
    pub fn value(&self) -> TokenStream {
        let name = self.path();
        let names = self.parameters.iter().map(|parameter| generated(&parameter.name));
        let marker = self.is_generic().then(|| quote!(__a2a: ::core::marker::PhantomData,));
        quote!(#name { #(#names,)* #marker })
    }

    /// The parameters of a function that takes the fields.
    pub fn signature(&self) -> TokenStream {
        let (names, types): (Vec<_>, Vec<_>) =
            self.parameters.iter().map(|parameter| (generated(&parameter.name), &parameter.ty)).unzip();
        quote!(#(#names: #types),*)
    }
}
