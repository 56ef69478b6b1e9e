//! The macros of `a2a-runtime`, which turns an impl block into a durable A2A (Agent2Agent) server. Depend on that crate: it
//! re-exports these macros, and the code that they write needs it.
//!
//! | Macro | Goes on | And |
//! |---|---|---|
//! | [`#[a2a_agent]`](macro@a2a_agent) | An impl block | Makes its type an agent. |
//! | [`#[skill]`](macro@skill) | A method of that block | Lets callers call it. |
//! | [`#[resume]`](macro@resume) | A method of that block | Lets a task go on there after a pause or a wait. |
//! | [`SkillError`] | An enum of errors | Shows its variants to callers. |
//!
//! The macros check shape only. Whatever depends on a type is left to traits in the runtime, so
//! aliases work and each mistake is reported on the author's own line.

mod attr;
mod check;
mod errors;
mod expand;
mod generics;
mod item;
mod model;
mod skill_error;
mod tokens;

use proc_macro::TokenStream;

/// Makes the `#[skill]` methods of an impl block an A2A agent.
#[proc_macro_attribute]
pub fn a2a_agent(keys: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = errors::Errors::default();
    let mut block = match syn::parse::<item::ImplBlock>(item.clone()) {
        Ok(block) => block,
        Err(error) => return with_error(error, item),
    };
    let agent = model::Agent::read(keys.into(), &mut block, &mut errors);
    if let Some((path, _)) = &block.implemented {
        errors.at(path, "an agent is an inherent impl block: write `impl YourType { … }`, with no trait");
        return quote::quote!(#errors #block).into();
    }
    check::agent(&agent, &mut errors);
    let generated = expand::agent(&agent);
    quote::quote!(#errors #block #generated).into()
}

/// Marks a method of an `#[a2a_agent]` block as a skill.
#[proc_macro_attribute]
pub fn skill(_: TokenStream, item: TokenStream) -> TokenStream {
    outside_an_agent("skill", item)
}

/// Marks a method of an `#[a2a_agent]` block as a point at which a paused task goes on.
#[proc_macro_attribute]
pub fn resume(_: TokenStream, item: TokenStream) -> TokenStream {
    outside_an_agent("resume", item)
}

/// Makes the variants of an enum failures that callers may read.
#[proc_macro_derive(SkillError, attributes(skill_error))]
pub fn derive_skill_error(item: TokenStream) -> TokenStream {
    skill_error::derive(&syn::parse_macro_input!(item)).into()
}

// `#[a2a_agent]` removes the marks that it reads, so only a stray one is ever expanded.
fn outside_an_agent(mark: &str, item: TokenStream) -> TokenStream {
    let (remedy, item) = match syn::parse::<item::Function>(item.clone()) {
        Ok(mut function) => {
            function.remove_parameter_attributes();
            ("put `#[a2a_agent]` on the impl block around it", quote::quote!(#function).into())
        }
        Err(_) => ("move it to a method of an `#[a2a_agent]` block", item),
    };
    let message = format!("`#[{mark}]` has no effect here: {remedy}");
    with_error(syn::Error::new(proc_macro2::Span::call_site(), message), item)
}

fn with_error(error: syn::Error, item: TokenStream) -> TokenStream {
    TokenStream::from_iter([error.into_compile_error().into(), item])
}
