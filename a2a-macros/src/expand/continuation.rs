//! `<Type>Continuation`, with a constructor for each resume method.

use super::Expansion;
use super::fields::Purpose;
use crate::generics::{mentions, needed_by, without_generic_error};
use crate::model::{Agent, Role, Source};
use crate::tokens::generated;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

pub fn type_name(agent: &Agent) -> Ident {
    format_ident!("{}Continuation", agent.name, span = Span::call_site())
}

/// The type's declaration and this block's constructors, if the agent may have a resume method.
pub fn expand(agent: &Agent, methods: &[Expansion]) -> (TokenStream, TokenStream) {
    let resumes = methods.iter().filter(|expansion| expansion.method.role == Role::Resume);
    let (name, identity) = (type_name(agent), super::identity(agent));
    let constructors: Vec<_> =
        resumes.map(|resume| resume.stand_in().unwrap_or_else(|| resume.constructor(&identity))).collect();
    let doc = format!("The points at which a task of `{}` can go on.", agent.name);
    match agent.extends() {
        Some(_) => (quote!(), quote!(impl __a2a_hub::Continuation { #(#constructors)* })),
        None if constructors.is_empty() && !agent.is_split() => Default::default(),
        None => (
            quote!(#[doc = #doc] #[derive(Clone, Copy, Debug)] pub struct #name;),
            quote!(impl #name { #(#constructors)* }),
        ),
    }
}

impl Expansion<'_> {
    fn constructor(&self, identity: &TokenStream) -> TokenStream {
        let Self { method, runtime, agent, .. } = self;
        let state = self.fields(Purpose::State);
        let types = state.parameters.iter().map(|parameter| &parameter.ty);
        let output = without_generic_error(&method.output, &agent.generics);
        let given = match method.given().next().map(|parameter| (parameter.source, &parameter.ty)) {
            None => quote!((), #runtime::takes::Nothing),
            Some((Source::Signal, value)) => quote!(#value, #runtime::takes::Signal),
            Some((Source::Result, result)) => quote!(#result, #runtime::takes::PeerResult),
            // A constant cannot depend on a generic parameter, so such an answer is checked when the step ends.
            Some((_, answer)) if mentions(answer, &agent.generics) => quote!(#answer),
            Some((_, answer)) => {
                let decides = quote!({ use #runtime::OtherAnswer as _; #runtime::AnswerOf::<#answer>::DECIDES });
                quote!(#answer, #runtime::takes::Answer<#decides>)
            }
        };
        let continuation = quote!(#runtime::Continuation<#output, #given>);
        let generics = needed_by(quote!(#(#types)* #continuation), &agent.generics);
        let (inherited, vis, name, where_clause) =
            (method.inherited(), &method.vis, generated(&method.name), &generics.where_clause);
        let (id, signature, checks, probe, value) =
            (method.id(), state.signature(), state.checks(), state.probe(), state.value());
        let doc = format!("Goes on in `{name}` with this state.");
        quote! {
            #inherited
            #[doc = #doc]
            #vis fn #name #generics(#signature) -> #continuation #where_clause {
                #checks
                #probe.__a2a_codec().continuation(#identity, #id, &#value)
            }
        }
    }
}
