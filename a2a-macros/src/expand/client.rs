//! `<Type>Client`, with a method for each skill. The runtime drops it all unless its `client` feature is on.

use super::Expansion;
use super::fields::Purpose;
use crate::generics::{marker, mentions, needed_by, without_generic_error};
use crate::model::{Agent, Role, Source};
use crate::tokens::{generated, located_at};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericArgument, PathArguments, PathSegment, Type, parse_quote};

pub fn type_name(agent: &Agent) -> Ident {
    format_ident!("{}Client", agent.name, span = Span::call_site())
}

/// The type's declaration and this block's methods, if the agent has a client.
pub fn expand(agent: &Agent, methods: &[Expansion], runtime: &TokenStream) -> (TokenStream, TokenStream) {
    let skills = methods.iter().filter(|expansion| expansion.method.role == Role::Skill);
    let (skills, unsound): (Vec<_>, Vec<_>) = skills.partition(|skill| skill.method.mistake.is_none());
    let structs = skills.iter().map(|skill| skill.fields(Purpose::Sent).declaration(&skill.method.inherited()));
    let methods =
        skills.iter().map(|skill| skill.client_method()).chain(unsound.iter().filter_map(|skill| skill.stand_in()));
    let with_methods = |header: TokenStream| quote!(const _: () = { use #runtime::client_traits::*; #(#structs)* #header { #(#methods)* } };);
    if agent.extends().is_some() {
        let methods = with_methods(quote!(impl __a2a_hub::Client));
        return (quote!(), quote!(__a2a_hub::with_client! { #methods }));
    }
    if agent.keys.key("client").is_none() {
        return Default::default();
    }
    // The main block cannot know what the others use, so with several each method has its own generic parameters.
    let used = skills.iter().filter(|_| !agent.is_split()).map(|skill| skill.client_types());
    let generics = needed_by(used.collect(), &agent.generics);
    let ((impl_generics, type_generics, where_clause), name) = (generics.split_for_impl(), type_name(agent));
    let (ty, marker) = (quote!(#name #type_generics #where_clause), marker(&generics));
    let doc = format!("Calls the skills of `{}`. Make one from a `Connection`.", agent.name);
    let declaration = quote! {
        #[doc = #doc]
        pub struct #name #generics(pub(crate) #runtime::Connection, #marker) #where_clause;
    };
    let methods = with_methods(quote!(impl #impl_generics #ty));
    let impls = quote! {
        #methods
        #[automatically_derived]
        impl #impl_generics ::core::convert::From<#runtime::Connection> for #ty {
            fn from(__connection: #runtime::Connection) -> Self {
                Self(__connection, ::core::marker::PhantomData)
            }
        }
        #[automatically_derived]
        impl #impl_generics ::core::clone::Clone for #ty {
            fn clone(&self) -> Self {
                Self(::core::clone::Clone::clone(&self.0), ::core::marker::PhantomData)
            }
        }
        #[automatically_derived]
        impl #impl_generics ::core::fmt::Debug for #ty {
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __f.debug_tuple(::core::stringify!(#name)).field(&self.0).finish()
            }
        }
    };
    (quote!(#runtime::if_client! { #declaration }), quote!(#runtime::if_client! { #impls }))
}

impl Expansion<'_> {
    fn client_output(&self) -> Type {
        with_owned_text(without_generic_error(&self.method.output, &self.agent.generics))
    }

    /// The types in the signature of its client method.
    fn client_types(&self) -> TokenStream {
        let (types, output) = (self.method.taking(Source::Field).map(|field| &field.ty), self.client_output());
        quote!(#(#types)* #output)
    }

    fn client_method(&self) -> TokenStream {
        let Self { method, runtime, .. } = self;
        let output = self.client_output();
        let [is_result, is_step] = if mentions(&output, &self.agent.generics) {
            spelled_shape(&output).map(|is| quote!(#is))
        } else {
            [quote!(#runtime::Probe::<#output>::IS_RESULT), quote!(#runtime::Probe::<#output>::IS_STEP)]
        };
        let is_held = ["approval", "review", "cost"].iter().any(|key| method.keys.key(key).is_some());
        let pauses = if is_held { quote!(true) } else { is_step.clone() };
        let returning = quote!(<#output as #runtime::Returning<{ #is_result }, { #is_step }>>);
        let types = quote!(#returning::Value, #returning::Error, { #pauses });
        let at_output = located_at(runtime, method.output.span());
        let received = quote_spanned!(method.output.span()=> #at_output::received);

        let arguments = self.fields(Purpose::Sent);
        let (signature, checks, probe, value) =
            (arguments.signature(), arguments.checks(), arguments.probe(), arguments.value());
        let (inherited, name, id) = (method.inherited(), generated(&method.name), method.id());
        let doc = format!("Calls the skill `{id}`.");
        let files = method.taking(Source::Field).map(|field| {
            let (ty, key) = (&field.ty, field.key_in_json());
            quote!((&#runtime::Probe::<#ty>::NEW).__a2a_if_file(#key))
        });
        let generics =
            needed_by(if self.agent.is_split() { self.client_types() } else { quote!() }, &self.agent.generics);
        let where_clause = &generics.where_clause;
        quote! {
            #inherited
            #[doc = #doc]
            pub fn #name #generics(&self, #signature) -> #runtime::SkillCall<#types> #where_clause {
                #checks
                #runtime::start::<#types>(
                    &self.0,
                    #id,
                    #probe.__a2a_write(&#value),
                    &[#(#files),*],
                    #received,
                    (&#runtime::Probe::<#returning::Error>::NEW).__a2a_error_reader(),
                )
            }
        }
    }
}

/// Turns each `&'static str` into `String`, since nothing that is read can be the first.
fn with_owned_text(mut ty: Type) -> Type {
    match &mut ty {
        Type::Reference(text) if text.elem.to_token_stream().to_string() == "str" => {
            return parse_quote!(::std::string::String);
        }
        Type::Path(path) => {
            for segment in &mut path.path.segments {
                let PathArguments::AngleBracketed(arguments) = &mut segment.arguments else { continue };
                for argument in &mut arguments.args {
                    if let GenericArgument::Type(inner) = argument {
                        *inner = with_owned_text(inner.clone());
                    }
                }
            }
        }
        _ => {}
    }
    ty
}

/// Whether a type is a `Result`, and whether it is or holds a `Step`, by how it is spelled. Only this
/// is left for a type with a generic parameter, since a constant cannot depend on one.
fn spelled_shape(output: &Type) -> [bool; 2] {
    fn last(ty: &Type) -> Option<&PathSegment> {
        if let Type::Path(path) = ty { path.path.segments.last() } else { None }
    }
    let result = last(output).filter(|outer| outer.ident.to_string().ends_with("Result"));
    let value = result.and_then(|result| match &result.arguments {
        PathArguments::AngleBracketed(arguments) => match arguments.args.first()? {
            GenericArgument::Type(value) => Some(value),
            _ => None,
        },
        _ => None,
    });
    [value.is_some(), last(value.unwrap_or(output)).is_some_and(|value| value.ident == "Step")]
}
