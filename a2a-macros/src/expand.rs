//! The code that describes an agent to the runtime.

use crate::attr::{Keys, Value, Who};
use crate::check::is_opaque;
use crate::fields::{Fields, Purpose};
use crate::model::{Agent, Method, Role, Source};
use crate::tokens::{self, borrows, located_at, mentions};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{GenericArgument, Generics, PathArguments, Type, parse_quote};

pub fn agent(agent: &Agent) -> TokenStream {
    let runtime = &tokens::runtime();
    let Agent { self_ty, docs, .. } = agent;
    let name = agent.name.unraw().to_string();
    let continuation = &format_ident!("{name}Continuation");
    let mut generics = agent.generics.clone();
    if !generics.params.is_empty() {
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static));
    }
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let methods: Vec<_> =
        agent.methods.iter().enumerate().map(|(index, method)| Expansion { agent, method, index, runtime }).collect();
    let sound = || methods.iter().filter(|expansion| expansion.method.is_sound);
    let structs = sound().map(Expansion::structs);
    let definers = sound().map(Expansion::definer);
    let definitions = sound().map(|expansion| {
        let (cfgs, definer) = (&expansion.method.cfgs, expansion.definer_name());
        quote!(#(#cfgs)* Self::#definer,)
    });
    let keys = setters(&agent.keys, runtime);
    let identity = quote!(::core::concat!(::core::module_path!(), "::", #name));
    let resumes = methods.iter().filter(|expansion| expansion.method.role == Role::Resume);
    let constructors: Vec<_> = resumes.map(|expansion| expansion.constructor(&identity)).collect();
    let (continuation_type, continuation_impl) = (!constructors.is_empty())
        .then(|| {
            let doc = format!("The points at which a paused task of `{name}` can go on.");
            let declaration = quote!(#[doc = #doc] #[derive(Clone, Copy, Debug)] pub struct #continuation;);
            (declaration, quote!(impl #continuation { #(#constructors)* }))
        })
        .unzip();
    quote! {
        #continuation_type
        const _: () = {
            use #runtime::traits::*;
            #(#structs)*
            #continuation_impl
            impl #impl_generics #self_ty #where_clause { #(#definers)* }
            #[automatically_derived]
            impl #impl_generics #runtime::Agent for #self_ty #where_clause {
                fn definition() -> #runtime::Definition {
                    let keys = #runtime::AgentKeys::new(#name, ::core::env!("CARGO_PKG_VERSION"), &[#(#docs),*]) #keys;
                    #runtime::Definition::new(#identity, keys, &[#(#definitions)*])
                }
            }
        };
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
    keys.0.iter().map(setter).collect()
}

struct Expansion<'a> {
    agent: &'a Agent,
    method: &'a Method,
    index: usize,
    runtime: &'a TokenStream,
}

impl Expansion<'_> {
    fn fields(&self, source: Source) -> Fields<'_> {
        let (purpose, name) = match (source, self.method.role) {
            (Source::Answer, _) => (Purpose::Answer, "Answer"),
            (_, Role::Skill) => (Purpose::Argument, "Arguments"),
            (_, Role::Resume) => (Purpose::State, "State"),
        };
        Fields {
            name: format_ident!("__A2a{name}{}", self.index),
            purpose,
            parameters: self.method.taking(source).collect(),
            impl_generics: &self.agent.generics,
            runtime: self.runtime,
        }
    }

    fn structs(&self) -> TokenStream {
        let cfgs = &self.method.cfgs;
        let input = self.fields(Source::Field).declaration();
        let answer = (self.method.role == Role::Resume).then(|| {
            let answer = self.fields(Source::Answer).declaration();
            quote!(#(#cfgs)* #answer)
        });
        quote!(#(#cfgs)* #input #answer)
    }

    fn definer_name(&self) -> Ident {
        format_ident!("__a2a_define_{}", self.index)
    }

    /// One function for each method keeps type checking linear in their number.
    fn definer(&self) -> TokenStream {
        let Self { method, runtime, .. } = self;
        let Method { cfgs, docs, output, .. } = method;
        let [definition, keys, shape, returns] =
            ["definition", "keys", "shape", "returns"].map(|name| local(name, output.span()));
        let (input, answer) = (self.fields(Source::Field), self.fields(Source::Answer));
        let (input_ty, answer_ty) = (input.ty(), answer.ty());
        let checks = [input.checks(), answer.checks(), self.review_check()];
        let (id, blocking) = (method.name.unraw().to_string(), !method.is_async);
        let setters = setters(&method.keys, runtime);
        let at_output = located_at(runtime, output.span());
        let task_check = self.task_key().map(|span| {
            let (runtime, shape) = (located_at(runtime, span), local("shape", span));
            quote_spanned!(span=> #runtime::makes_a_task((&#shape).__a2a_kind());)
        });
        let read_output = quote_spanned! {output.span()=>
            let #shape = (&#at_output::Probe::<#output>::NEW).__a2a_shape();
            let #returns = #at_output::returns(&#shape, (&#shape.error()).__a2a_errors());
        };
        let call = self.call();
        let register = match method.taking(Source::Answer).next() {
            None => {
                quote!(#definition.skill(#keys, (&#runtime::Probe::<#input_ty>::NEW).__a2a_reader(), #returns, #call))
            }
            Some(parameter) => {
                let ty = &parameter.ty;
                quote!(#definition.resume(
                    #keys.answering::<#ty>(),
                    (&#runtime::Probe::<#input_ty>::NEW).__a2a_codec(),
                    (&#runtime::Probe::<#answer_ty>::NEW).__a2a_reader(),
                    #returns,
                    #call,
                ))
            }
        };
        let name = self.definer_name();
        quote! {
            #(#cfgs)*
            fn #name(#definition: &mut #runtime::Definition) {
                #(#checks)*
                #read_output
                #task_check
                let #keys = #runtime::MethodKeys::new(#id, &[#(#docs),*], #blocking) #setters;
                #register;
            }
        }
    }

    /// Where the author asked for something that only a task can give.
    fn task_key(&self) -> Option<Span> {
        let key = ["approval", "review", "cost", "idempotent"].iter().find_map(|name| self.method.keys.key(name));
        (self.method.role == Role::Resume).then(|| self.method.output.span()).or(key.map(Ident::span))
    }

    fn review_check(&self) -> TokenStream {
        match (self.method.keys.key("review"), self.method.taking(Source::Field).collect::<Vec<_>>().as_slice()) {
            (Some(_), [only]) => {
                let (ty, runtime) = (&only.ty, located_at(self.runtime, only.ty.span()));
                quote_spanned!(ty.span()=> <#ty as #runtime::Feedback>::check();)
            }
            _ => quote!(),
        }
    }

    /// A closure that calls the method, spanned on its name for the sake of the `Send` error.
    fn call(&self) -> TokenStream {
        let Method { name, parameters, .. } = self.method;
        let [agent, cx, input, answer] =
            ["agent", "_cx", "_input", "_answer"].map(|local_name| local(local_name, name.span()));
        let arguments = parameters.iter().map(|parameter| {
            let (field, span) = (&parameter.name, parameter.ty.span());
            match parameter.source {
                Source::Field => quote!(#input.#field),
                Source::Answer => quote!(#answer.#field),
                Source::Context => {
                    let (runtime, cx) = (located_at(self.runtime, span), local("_cx", span));
                    let ty = match &parameter.ty {
                        Type::Reference(reference) => {
                            let (mutability, target) = (&reference.mutability, &reference.elem);
                            quote_spanned!(span=> &#mutability #target)
                        }
                        other => quote!(#other),
                    };
                    quote_spanned!(span=> <#ty as #runtime::Borrowed<'_>>::from_context(&#cx))
                }
            }
        });
        let wait = self.method.is_async.then(|| quote!(.await));
        let generated = Span::mixed_site().located_at(name.span());
        let runtime = located_at(self.runtime, generated);
        quote_spanned! {generated=>
            |#agent, #cx, #input, #answer| #runtime::sendable(async move {
                #agent.get::<Self>().#name(#(#arguments),*) #wait
            })
        }
    }

    fn constructor(&self, identity: &TokenStream) -> TokenStream {
        let Self { method, runtime, agent, .. } = self;
        let Method { cfgs, vis, name, .. } = method;
        let state = self.fields(Source::Field);
        let (names, types): (Vec<_>, Vec<_>) =
            state.parameters.iter().map(|parameter| (&parameter.name, &parameter.ty)).unzip();
        if !method.is_sound {
            // Stands in for the real one, so that its callers raise no errors of their own.
            let is_usable = |ty: &&Type| !is_opaque(ty) && !borrows(ty, true) && !mentions(ty, &agent.generics);
            let types =
                types.iter().map(|ty| if is_usable(ty) { quote!(#ty) } else { quote!(impl ::core::marker::Sized) });
            return quote!(#(#cfgs)* #vis fn #name(#(_: #types),*) -> #runtime::Unchecked { #runtime::Unchecked });
        }
        let answer = method.taking(Source::Answer).map(|parameter| &parameter.ty);
        let output = without_generic_error(&method.output, &agent.generics);
        let continuation = quote!(#runtime::Continuation<#output, #(#answer)*>);
        let generics = mentions(quote!(#(#types)* #continuation), &agent.generics).then_some(&agent.generics);
        let where_clause = generics.map(|generics| &generics.where_clause);
        let (id, state_ty, value) = (method.id(), state.ty(), state.value());
        let doc = format!("Goes on in `{name}` with this state, once the caller has answered.");
        let mut name = name.clone();
        // As generated code it is spared the dead-code lint: a method may be kept only for stored pauses.
        name.set_span(Span::call_site());
        quote! {
            #(#cfgs)*
            #[doc = #doc]
            #vis fn #name #generics(#(#names: #types),*) -> #continuation #where_clause {
                (&#runtime::Probe::<#state_ty>::NEW).__a2a_codec().continuation(#identity, #id, &#value)
            }
        }
    }
}

/// A variable that the author's code cannot name, whose errors point at `span`.
fn local(name: &str, span: Span) -> Ident {
    Ident::new(name, Span::mixed_site().located_at(span))
}

/// Turns `Result<T, D::Error>` into `Result<T, ()>`. Only `T` matters to a continuation, and nothing
/// could infer `D` where it is made.
fn without_generic_error(output: &Type, generics: &Generics) -> Type {
    let mut output = output.clone();
    if let Type::Path(path) = &mut output
        && let Some(last) = path.path.segments.last_mut()
        && last.ident == "Result"
        && let PathArguments::AngleBracketed(arguments) = &mut last.arguments
        && let Some(GenericArgument::Type(error)) = arguments.args.iter_mut().nth(1)
        && mentions(&*error, generics)
    {
        *error = parse_quote!(());
    }
    output
}
