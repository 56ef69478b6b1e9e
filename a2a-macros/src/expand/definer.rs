//! The function that registers one method with the runtime.

use super::fields::Purpose;
use super::{Expansion, setters};
use crate::model::{Method, Parameter, Role, Source, ungrouped};
use crate::tokens::located_at;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Type;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

impl Expansion<'_> {
    pub(super) fn definer_name(&self) -> Ident {
        format_ident!("__a2a_{}_{}", self.method.name, self.index, span = Span::call_site())
    }

    /// One function for each method keeps type checking linear in their number.
    pub(super) fn definer(&self) -> TokenStream {
        let Self { method, runtime, .. } = self;
        let Method { docs, output, .. } = method;
        let [definition, keys, returns] = ["definition", "keys", "returns"].map(|name| local(name, output.span()));
        let (id, blocking) = (method.name.unraw().to_string(), !method.is_async);
        let takes_context = method.parameters.iter().any(|parameter| parameter.source == Source::Context);
        let setters = setters(&method.keys, runtime);
        let at_output = located_at(runtime, output.span());
        let shape = quote_spanned!(output.span()=> (&#at_output::Probe::<#output>::NEW).__a2a_shape());
        let task_check = self.task_key().map(|span| {
            let runtime = located_at(runtime, span);
            quote_spanned!(span=> #runtime::makes_a_task((&#shape).__a2a_kind());)
        });
        let read_output = quote_spanned!(output.span()=> #at_output::returns(#shape, (&#shape.error()).__a2a_errors()));
        let (call, generated) = (self.call(), Span::mixed_site().located_at(method.name.span()));
        let (checks, register) = match method.role {
            Role::Skill => {
                let arguments = self.fields(Purpose::Argument);
                let (probe, mut checks) = (arguments.probe(), arguments.checks());
                checks.extend(self.review_check().into_iter().chain(self.approval_checks(Source::Field)));
                (checks, quote_spanned!(generated=> #definition.skill(#keys, #probe.__a2a_reader(), #returns, #call)))
            }
            // The state is checked where it is written: in the continuation's constructor.
            Role::Resume if method.taking(Source::Result).next().is_some() => {
                let ty = method.taking(Source::Result).map(|result| &result.ty).next();
                let (at_type, state) = (located_at(runtime, ty.span()), self.fields(Purpose::State).probe());
                let read = quote_spanned!(ty.span()=> #at_type::results::<#ty>());
                let [takes, reader] = ["takes", "reader"].map(|name| local(name, ty.span()));
                let register = quote_spanned!(generated=> #definition.resume(#keys.taking(#takes), #state.__a2a_codec(), #reader, #returns, #call));
                let checks = self.approval_checks(Source::Result);
                (quote!(let (#takes, #reader) = #read; #checks), register)
            }
            Role::Resume => {
                let takes = match method.given().next().map(|parameter| (parameter.source, &parameter.ty)) {
                    None => quote!(taking_nothing()),
                    Some((Source::Signal, _)) => quote!(taking_a_signal()),
                    Some((_, answer)) => quote!(answering((&#runtime::Probe::<#answer>::NEW).__a2a_answer_type())),
                };
                let given = self.fields(self.given_purpose());
                let (state, probe) = (self.fields(Purpose::State).probe(), given.probe());
                let register = quote_spanned!(generated=> #definition.resume(#keys.#takes, #state.__a2a_codec(), #probe.__a2a_reader(), #returns, #call));
                (given.checks(), register)
            }
        };
        let (inherited, name) = (method.inherited(), self.definer_name());
        quote! {
            #inherited
            fn #name(#definition: &mut #runtime::Definition) {
                #checks
                let #returns = #read_output;
                #task_check
                let #keys = #runtime::MethodKeys::new(#id, &[#(#docs),*], #blocking, #takes_context) #setters;
                #register;
            }
        }
    }

    /// Where the author asked for something that only a task can give.
    fn task_key(&self) -> Option<Span> {
        let key = ["approval", "review", "cost", "idempotent"].iter().find_map(|name| self.method.keys.key(name));
        (self.method.role == Role::Resume).then(|| self.method.output.span()).or(key.map(Ident::span))
    }

    fn approval_checks(&self, source: Source) -> TokenStream {
        let check = |argument: &Parameter| {
            let (ty, runtime) = (&argument.ty, located_at(self.runtime, argument.ty.span()));
            quote_spanned!(ty.span()=> #runtime::is_no_approval((&#runtime::Probe::<#ty>::NEW).__a2a_argument_kind());)
        };
        self.method.taking(source).map(check).collect()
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
            ["agent", "cx", "input", "answer"].map(|local_name| local(local_name, name.span()));
        let arguments = parameters.iter().map(|parameter| {
            let (field, span) = (&parameter.name, parameter.ty.span());
            match parameter.source {
                Source::Field => quote!(#input.#field),
                Source::Answer | Source::Signal => quote!(#answer.#field),
                Source::Result => quote!(#answer),
                Source::Context => {
                    let (runtime, cx) = (located_at(self.runtime, span), local("cx", span));
                    let ty = match ungrouped(&parameter.ty) {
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
}

/// A variable that the author's code cannot name, whose errors point at `span`.
///
/// Hygiene does not keep a pattern from matching the author's constants, so the name has a prefix too.
fn local(name: &str, span: Span) -> Ident {
    format_ident!("__a2a_{name}", span = Span::mixed_site().located_at(span))
}
