//! What joins the impl blocks of an agent that has several.
//!
//! The main block names each further one by its module, and each of those names the main block's module. So both can
//! reach a hidden item of the other by a path, and nothing needs to be imported or registered.

use super::continuation;
use crate::model::{Agent, Method, Role};
use crate::tokens::located_at;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

// Each of these two is missing only after a mistake. Rustc then shows its name, so that says what to do.

/// A module beside the main block, which gives the others what they need of it.
fn hub_name(agent: &Agent, span: Span) -> Ident {
    format_ident!("list_this_module_in_the_modules_of_{}", agent.name, span = span)
}

/// A type beside a further block, which stands for that block.
fn block_name(agent: &Agent, span: Span) -> Ident {
    format_ident!("one_block_that_extends_{}", agent.name, span = span)
}

/// What the generated code of a block needs for the sake of the others.
#[derive(Default)]
pub struct Joints {
    /// Items that stand beside the block.
    pub beside: TokenStream,
    /// Items that stand with its other generated code.
    pub within: TokenStream,
    /// In a main block, the methods of each further one.
    pub further_definers: Vec<TokenStream>,
}

pub fn of_main(agent: &Agent, runtime: &TokenStream) -> Joints {
    let Some(modules) = agent.keys.modules("modules") else { return Joints::default() };
    let (hub, continuation) = (hub_name(agent, Span::call_site()), continuation::type_name(agent));
    let aliases: Vec<_> = (0..modules.len()).map(|index| format_ident!("__A2aBlock{index}")).collect();
    let blocks = modules.iter().map(|module| block_name(agent, module.span()));
    let client = super::client::type_name(agent);
    let (with_client, client) = agent
        .keys
        .key("client")
        .map(|_| {
            (
                quote!(#runtime::if_client! { $($item)* }),
                quote!(#runtime::if_client! { pub(crate) use super::#client as Client; }),
            )
        })
        .unzip();
    let (identity, outline) = (super::identity(agent), outline(agent, runtime));
    let no_skills = "this agent has no skills: mark at least one method with `#[skill]`";
    let has_skill =
        assertion(agent.self_ty.span(), quote!(#runtime::any_has(#continuation::__A2A_OUTLINES, "a skill")), no_skills);
    Joints {
        beside: quote! {
            #[doc(hidden)]
            #[allow(non_snake_case, unused)]
            pub(crate) mod #hub {
                macro_rules! with_client { ($($item:tt)*) => { #with_client }; }
                pub(crate) use {super::#continuation as Continuation, with_client};
                #client
            }
        },
        within: quote! {
            #(use #modules::#blocks as #aliases;)*
            impl #continuation {
                #[allow(dead_code)]
                pub(crate) const __A2A_IDENTITY: &'static str = #identity;
                pub(crate) const __A2A_OUTLINES: &'static [#runtime::Outline] = &[#outline, #(#aliases::OUTLINE),*];
            }
            #has_skill
        },
        further_definers: aliases.iter().map(|alias| quote!(<Self as #runtime::Block<#alias>>::definers())).collect(),
    }
}

/// `main` is the module of the main block.
pub fn of_further(agent: &Agent, main: &syn::Path, runtime: &TokenStream) -> Joints {
    let (hub, block, outline) = (hub_name(agent, main.span()), further_type(agent), outline(agent, runtime));
    let here = quote!(__a2a_hub::Continuation::__A2A_OUTLINES, ::core::module_path!());
    let left_out =
        format!("this block is left out of `{}`: add its module to `modules = […]` on the main block", agent.name);
    let is_listed = assertion(main.span(), quote!(#runtime::place_of(#here).is_some()), &left_out);
    let is_free = agent.methods.iter().flat_map(|method| {
        let (here, cfgs) = (&here, &method.cfgs);
        claims(method).into_iter().map(move |(name, span, clash)| {
            let assertion = assertion(span, quote!(!#runtime::is_taken(#here, #name)), &clash);
            quote!(#(#cfgs)* #assertion)
        })
    });
    Joints {
        beside: quote!(#[doc(hidden)] #[allow(non_camel_case_types, dead_code)] pub(crate) struct #block;),
        within: quote! {
            use #main::#hub as __a2a_hub;
            #[allow(dead_code)]
            impl #block { pub(crate) const OUTLINE: #runtime::Outline = #outline; }
            #is_listed
            #(#is_free)*
        },
        further_definers: Vec::new(),
    }
}

pub fn further_type(agent: &Agent) -> Ident {
    block_name(agent, Span::call_site())
}

/// The names that a method has for itself alone, each with where it is written and the error for a second use.
fn claims(method: &Method) -> Vec<(String, Span, String)> {
    let (key, id) = (if method.role == Role::Skill { "id" } else { "name" }, method.id());
    let clash =
        format!("another block of this agent has the {key} `{id}`: give this method another with `{key} = \"…\"`");
    let own_id =
        (format!("{key} {}", method.folded_id()), method.id_key().map_or(method.name.span(), |id| id.span()), clash);
    let clash = "another block of this agent has the default skill: remove one `default`";
    let default = method.keys.key("default").map(|key| ("default".into(), key.span(), clash.into()));
    [own_id].into_iter().chain(default).collect()
}

fn outline(agent: &Agent, runtime: &TokenStream) -> TokenStream {
    let names = agent.methods.iter().flat_map(|method| {
        let (cfgs, is_skill) = (&method.cfgs, (method.role == Role::Skill).then(|| "a skill".into()));
        claims(method).into_iter().map(|(name, ..)| name).chain(is_skill).map(move |name| quote!(#(#cfgs)* #name))
    });
    quote!(#runtime::Outline { module: ::core::module_path!(), names: &[#(#names),*] })
}

fn assertion(span: Span, condition: TokenStream, message: &str) -> TokenStream {
    let assert = located_at(&quote!(::core::assert!), span);
    quote_spanned!(span=> const _: () = #assert(#condition, "{}", #message);)
}
