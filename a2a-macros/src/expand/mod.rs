//! The code that describes an agent to the runtime.

mod client;
mod continuation;
mod definer;
mod fields;

use crate::attr::{Keys, Value, Who};
use crate::model::{Agent, Method, Role, Source};
use crate::tokens::{self, generated};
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
    let keys = setters(&agent.keys, runtime);
    let identity = quote!(::core::concat!(::core::module_path!(), "::", #name));
    let (continuation_type, continuation_impl) = continuation::expand(&methods, &identity).unzip();
    let client = agent.keys.key("client").map(|_| client::expand(agent, &methods, runtime));

    // The methods take it as given that the agent can be shared. If it cannot, the list of them falls
    // back on a trait's empty one, and only the `Agent` impl fails.
    let list = format_ident!("{}_list", methods.first().map_or(format_ident!("__a2a"), Expansion::definer_name));
    let definers_type = quote!(&'static [fn(&mut #runtime::Definition)]);
    let mut shared = agent.generics.clone();
    let is_shared = parse_quote!(for<'__a2a> Self: ::core::marker::Send + ::core::marker::Sync + 'static);
    shared.make_where_clause().predicates.push(is_shared);
    let (impl_generics, _, where_shared) = shared.split_for_impl();
    let where_clause = if shared.params.is_empty() { agent.generics.where_clause.as_ref() } else { where_shared };
    quote! {
        #continuation_type
        #lints
        const _: () = {
            use #runtime::traits::*;
            #(#structs)*
            #continuation_impl
            impl #impl_generics #self_ty #where_shared {
                #(#definers)*
                fn #list() -> #definers_type { &[#(#definitions)*] }
            }
            trait __A2aUnshared { fn #list() -> #definers_type { &[] } }
            impl<__A2a> __A2aUnshared for __A2a {}
            #[automatically_derived]
            impl #impl_generics #runtime::Agent for #self_ty #where_clause {
                fn definition() -> #runtime::Definition {
                    #runtime::Definition::new(
                        #identity,
                        #runtime::AgentKeys::new(#name, ::core::env!("CARGO_PKG_VERSION"), &[#(#docs),*]) #keys,
                        Self::#list(),
                    )
                }
            }
        };
        #client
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
            Value::Who(Who::Caller) => quote!(#runtime::Who::Caller),
            Value::Who(Who::Person) => quote!(#runtime::Who::Person),
            Value::Who(Who::Scope(scope)) => quote!(#runtime::Who::scope(#scope)),
        };
        let setter = format_ident!("with_{key}", span = Span::call_site());
        quote!(.#setter(#argument))
    };
    keys.0.iter().filter(|(key, _)| key != "client").map(setter).collect()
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
        let purposes: &[_] = if self.method.role == Role::Skill {
            &[Purpose::Argument]
        } else {
            &[Purpose::State, self.given_purpose()]
        };
        purposes.iter().map(|purpose| self.fields(*purpose).declaration(&self.method.inherited())).collect()
    }
}
