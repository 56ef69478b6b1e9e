//! An impl block whose method bodies stay tokens, so that a half-typed body still expands.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, FnArg, Generics, ImplItem, Signature, Token, Type, Visibility, token};

/// What an author may write on a parameter for the macro, though rustc allows none of it there.
const PARAMETER_ATTRIBUTES: [&str; 6] = ["answer", "signal", "result", "doc", "schemars", "serde"];

pub struct ImplBlock {
    pub attrs: Vec<Attribute>,
    impl_token: Token![impl],
    pub generics: Generics,
    /// The trait, which an agent's block must not have.
    pub implemented: Option<(Type, Token![for])>,
    pub self_ty: Type,
    brace: token::Brace,
    inner_attrs: Vec<Attribute>,
    pub items: Vec<Item>,
}

pub enum Item {
    Function(Box<Function>),
    Other(Box<ImplItem>),
}

pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    body: Group,
}

impl Function {
    pub fn remove_parameter_attributes(&mut self) {
        for input in &mut self.sig.inputs {
            if let FnArg::Typed(parameter) = input {
                let is_ours = |attr: &Attribute| PARAMETER_ATTRIBUTES.iter().any(|name| attr.path().is_ident(name));
                parameter.attrs.retain(|attr| !is_ours(attr));
            }
        }
    }
}

impl Parse for ImplBlock {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        if !input.peek(Token![impl]) {
            let message = "`#[a2a_agent]` belongs on the impl block that holds the skills";
            return Err(syn::Error::new(proc_macro2::Span::call_site(), message));
        }
        let impl_token = input.parse()?;
        let mut generics: Generics = input.parse()?;
        let mut self_ty: Type = input.parse()?;
        let mut implemented = None;
        if let Some(for_token) = input.parse()? {
            implemented = Some((std::mem::replace(&mut self_ty, input.parse()?), for_token));
        }
        generics.where_clause = input.parse()?;
        let content;
        let brace = syn::braced!(content in input);
        let inner_attrs = content.call(Attribute::parse_inner)?;
        let mut items = Vec::new();
        while !content.is_empty() {
            items.push(if content.fork().parse::<Function>().is_ok() {
                Item::Function(content.parse()?)
            } else {
                Item::Other(content.parse()?)
            });
        }
        Ok(Self { attrs, impl_token, generics, implemented, self_ty, brace, inner_attrs, items })
    }
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        Ok(Self {
            attrs: input.call(Attribute::parse_outer)?,
            vis: input.parse()?,
            sig: input.parse()?,
            // `Group`'s own parser refuses the invisible group around a `$body:block`.
            body: match input.parse()? {
                TokenTree::Group(body) => body,
                _ => return Err(input.error("expected the method's body")),
            },
        })
    }
}

impl ToTokens for ImplBlock {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attrs, impl_token, generics, self_ty, inner_attrs, .. } = self;
        let where_clause = &generics.where_clause;
        let implemented = self.implemented.as_ref().map(|(path, for_token)| quote!(#path #for_token));
        tokens.extend(quote!(#(#attrs)* #impl_token #generics #implemented #self_ty #where_clause));
        self.brace.surround(tokens, |tokens| {
            tokens.extend(quote!(#(#inner_attrs)*));
            for item in &self.items {
                match item {
                    Item::Function(function) => function.to_tokens(tokens),
                    Item::Other(other) => other.to_tokens(tokens),
                }
            }
        });
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attrs, vis, sig, body } = self;
        tokens.extend(quote!(#(#attrs)* #vis #sig #body));
    }
}
