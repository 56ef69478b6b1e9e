//! The code that describes an agent to the runtime.

mod blocks;
mod client;
mod continuation;
mod definer;
mod fields;

use crate::attr::{Keys, Value, Who};
use crate::model::{Agent, Method, Role, Source};
use crate::tokens::{self, generated};
use blocks::Joints;
use fields::{Fields, Purpose};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse_quote;

pub fn agent(agent: &Agent) -> TokenStream {
    let runtime = &tokens::runtime();
    let Agent { self_ty, docs, lints, .. } = agent;
    let name = agent.name.unraw().to_string();
    let methods: Vec<_> =
        agent.methods.iter().enumerate().map(|(index, method)| Expansion { agent, method, index, runtime }).collect();
    let sound = || methods.iter().filter(|expansion| expansion.method.mistake.is_none());
    let structs = sound().map(Expansion::structs);
    let definers = sound().map(Expansion::definer);
    let definitions = sound().map(|expansion| {
        let (cfgs, definer) = (&expansion.method.cfgs, expansion.definer_name());
        quote!(#(#cfgs)* Self::#definer,)
    });
    let Joints { beside, within, further_definers } = match agent.extends() {
        Some(main) => blocks::of_further(agent, main, runtime),
        None => blocks::of_main(agent, runtime),
    };
    let (continuation_type, continuation_impl) = continuation::expand(agent, &methods);
    let (client_type, client_impl) = client::expand(agent, &methods, runtime);

    // The methods take it as given that the agent can be shared. If it cannot, the list of them falls
    // back on a trait's empty one, and only the `Agent` impl fails.
    let list = format_ident!("{}_list", methods.first().map_or(format_ident!("__a2a"), Expansion::definer_name));
    let definers_type = quote!(&'static [fn(&mut #runtime::Definition)]);
    let mut shared = agent.generics.clone();
    let is_shared = parse_quote!(for<'__a2a> Self: ::core::marker::Send + ::core::marker::Sync + 'static);
    shared.make_where_clause().predicates.push(is_shared);
    let (impl_generics, _, where_shared) = shared.split_for_impl();
    let where_clause = if shared.params.is_empty() { agent.generics.where_clause.as_ref() } else { where_shared };
    let (keys, identity) = (setters(&agent.keys, runtime), identity(agent));
    let (implemented, method) = match agent.extends().map(|_| blocks::further_type(agent)) {
        Some(block) => (quote!(Block<#block>), quote!(fn definers() -> #definers_type { Self::#list() })),
        None => (
            quote!(OneBlockWithoutExtends),
            quote! {
                fn definition() -> #runtime::Definition {
                    #runtime::Definition::new(
                        #identity,
                        #runtime::AgentKeys::new(#name, ::core::env!("CARGO_PKG_VERSION"), &[#(#docs),*]) #keys,
                        &[Self::#list(), #(#further_definers),*],
                    )
                }
            },
        ),
    };
    quote! {
        #continuation_type
        #client_type
        #beside
        #lints
        const _: () = {
            use #runtime::traits::*;
            #within
            #(#structs)*
            #continuation_impl
            impl #impl_generics #self_ty #where_shared {
                #(#definers)*
                fn #list() -> #definers_type { &[#(#definitions)*] }
            }
            trait __A2aUnshared { fn #list() -> #definers_type { &[] } }
            impl<__A2a> __A2aUnshared for __A2a {}
            #[automatically_derived]
            impl #impl_generics #runtime::#implemented for #self_ty #where_clause { #method }
            #client_impl
        };
    }
}

/// The path of the agent's type, by which the server knows its own continuations.
fn identity(agent: &Agent) -> TokenStream {
    let name = agent.name.unraw().to_string();
    match agent.extends() {
        Some(_) => quote!(__a2a_hub::Continuation::__A2A_IDENTITY),
        None => quote!(::core::concat!(::core::module_path!(), "::", #name)),
    }
}

/// Each key becomes a call of the setter that has its name.
fn setters(keys: &Keys, runtime: &TokenStream) -> TokenStream {
    let setter = |(key, value): &(Ident, Value)| {
        let argument = match value {
            Value::Flag => quote!(),
            Value::Text(text) => quote!(#text),
            Value::List(items) => quote!(&[#(#items),*]),
            Value::Number(number) => quote!(#number),
            Value::Modules(_) => return None,
            Value::Who(Who::Caller) => quote!(#runtime::Who::Caller),
            Value::Who(Who::Person) => quote!(#runtime::Who::Person),
            Value::Who(Who::Scope(scope)) => quote!(#runtime::Who::scope(#scope)),
        };
        let setter = format_ident!("with_{key}", span = Span::call_site());
        Some(quote!(.#setter(#argument)))
    };
    keys.0.iter().filter(|(key, _)| key != "client").filter_map(setter).collect()
}

/// One method, and all that its code is made from.
struct Expansion<'a> {
    agent: &'a Agent,
    method: &'a Method,
    index: usize,
    runtime: &'a TokenStream,
}

impl Expansion<'_> {
    fn fields(&self, purpose: Purpose) -> Fields<'_> {
        let source = match purpose {
            Purpose::Answer => Source::Answer,
            Purpose::SignalValue => Source::Signal,
            _ => Source::Field,
        };
        Fields::new(purpose, self.index, self.method.taking(source).collect(), &self.agent.generics, self.runtime)
    }

    /// The struct for what a resume method takes beside its state. It is empty if there is nothing.
    fn given_purpose(&self) -> Purpose {
        if self.method.taking(Source::Signal).next().is_some() { Purpose::SignalValue } else { Purpose::Answer }
    }

    /// Takes the place of a function that is made from a method with a mistake. Its type holds that
    /// same error, which rustc reports once, and so any call of it passes in silence.
    fn stand_in(&self) -> Option<TokenStream> {
        let (error, name) = (self.method.mistake.as_ref()?.to_compile_error(), generated(&self.method.name));
        let cfgs = &self.method.cfgs;
        Some(quote!(#(#cfgs)* pub const #name: [(); #error] = loop {};))
    }

    fn structs(&self) -> TokenStream {
        let purposes: &[_] = match self.method.role {
            Role::Skill => &[Purpose::Argument],
            Role::Resume if self.method.taking(Source::Result).next().is_some() => &[Purpose::State],
            Role::Resume => &[Purpose::State, self.given_purpose()],
        };
        purposes.iter().map(|purpose| self.fields(*purpose).declaration(&self.method.inherited())).collect()
    }
}
