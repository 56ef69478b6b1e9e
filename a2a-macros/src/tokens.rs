//! Questions about, and rewrites of, token streams.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};

/// The runtime's module for generated code, under the name that the author's manifest gives the crate.
pub fn runtime() -> TokenStream {
    let name = match crate_name("a2a-runtime") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("a2a_runtime"),
    };
    quote!(::#name::__private)
}

fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let leaves = |tree| match tree {
        TokenTree::Group(group) => flatten(group.stream()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(leaves).collect()
}

pub fn has_ident(tokens: impl ToTokens, wanted: impl Fn(&Ident) -> bool) -> bool {
    flatten(tokens.into_token_stream()).iter().any(|leaf| matches!(leaf, TokenTree::Ident(ident) if wanted(ident)))
}

/// Whether a type holds a reference or lifetime. `'static` counts only if `even_static` is set.
pub fn borrows(ty: impl ToTokens, even_static: bool) -> bool {
    let text: Vec<String> = flatten(ty.into_token_stream()).iter().map(ToString::to_string).collect();
    let is = |index: usize, token: &str| text.get(index).is_some_and(|found| found == token);
    (0..text.len()).any(|index| {
        (is(index, "&") && (even_static || !is(index + 1, "'"))) || (is(index, "'") && !is(index + 1, "static"))
    })
}

/// Spells out `Self`, for a type that is moved out of its impl block.
pub fn replace_self(tokens: TokenStream, self_ty: &TokenStream) -> TokenStream {
    let replace = |tree: TokenTree| match tree {
        TokenTree::Ident(ident) if ident == "Self" => self_ty.clone(),
        TokenTree::Group(group) => {
            let mut replaced = Group::new(group.delimiter(), replace_self(group.stream(), self_ty));
            replaced.set_span(group.span());
            replaced.into_token_stream()
        }
        leaf => leaf.into(),
    };
    tokens.into_iter().flat_map(replace).collect()
}

/// Moves a path to `span`, so that an error about it points at the author's code.
pub fn located_at(path: &TokenStream, span: Span) -> TokenStream {
    let moved = |mut tree: TokenTree| {
        tree.set_span(span);
        tree
    };
    path.clone().into_iter().map(moved).collect()
}

/// The author's name as generated code, which lints spare: that a constructor is never called, or that `_name` is used.
pub fn generated(name: &Ident) -> Ident {
    let mut name = name.clone();
    name.set_span(Span::call_site());
    name
}
