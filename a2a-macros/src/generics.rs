//! The generics of an impl block, for items that are made from a part of it.

use crate::tokens::has_ident;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{GenericArgument, GenericParam, Generics, PathArguments, Type, WherePredicate, parse_quote};

fn name(param: &GenericParam) -> &Ident {
    match param {
        GenericParam::Lifetime(param) => &param.lifetime.ident,
        GenericParam::Type(param) => &param.ident,
        GenericParam::Const(param) => &param.ident,
    }
}

pub fn mentions(tokens: impl ToTokens, generics: &Generics) -> bool {
    has_ident(tokens, |ident| generics.params.iter().any(|param| name(param) == ident))
}

/// The parameters that `used` needs, with their bounds. Nothing could infer any other.
pub fn needed_by(mut used: TokenStream, all: &Generics) -> Generics {
    let mut kept = Generics::default();
    loop {
        let is_used = |param: &&GenericParam| has_ident(&used, |ident| ident == name(param));
        let params: Vec<_> = all.params.iter().filter(is_used).collect();
        if params.len() == kept.params.len() {
            return kept;
        }
        kept = parse_quote!(<#(#params),*>);
        let is_dropped =
            |ident: &Ident| ident == "Self" || all.params.iter().any(|param| name(param) == ident && !is_used(&param));
        let predicates = all.where_clause.iter().flat_map(|clause| &clause.predicates).filter(
            |predicate| matches!(predicate, WherePredicate::Type(bound) if !has_ident(&bound.bounded_ty, is_dropped)),
        );
        kept.make_where_clause().predicates.extend(predicates.cloned());
        // A bound may name further parameters.
        let where_clause = &kept.where_clause;
        used = quote!(#kept #where_clause);
    }
}

/// A type that uses each type parameter and holds none.
pub fn marker(generics: &Generics) -> TokenStream {
    let names = generics.type_params().map(|param| &param.ident);
    quote!(::core::marker::PhantomData<fn(#(&#names),*)>)
}

/// Turns `Result<T, D::Error>` into `Result<T, Infallible>`. Only `T` matters to a continuation or a
/// client, and nothing could infer `D` where those are made.
pub fn without_generic_error(output: &Type, generics: &Generics) -> Type {
    let mut output = crate::model::ungrouped(output).clone();
    if let Type::Path(path) = &mut output
        && let Some(last) = path.path.segments.last_mut()
        && last.ident == "Result"
        && let PathArguments::AngleBracketed(arguments) = &mut last.arguments
        && let Some(GenericArgument::Type(error)) = arguments.args.iter_mut().nth(1)
        && mentions(&*error, generics)
    {
        *error = parse_quote!(::core::convert::Infallible);
    }
    output
}
