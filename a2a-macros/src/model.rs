//! What an impl block says, read out of its syntax.

use crate::attr::{self, Keys};
use crate::errors::Errors;
use crate::item::{Function, ImplBlock, Item};
use crate::{check, tokens};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, FnArg, Generics, Meta, Pat, PatType, Path, ReturnType, Token, Type, Visibility};

pub struct Agent {
    pub keys: Keys,
    pub keys_are_whole: bool,
    pub name: Ident,
    pub self_ty: Type,
    pub generics: Generics,
    pub docs: Vec<Expr>,
    pub lints: TokenStream,
    pub methods: Vec<Method>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Skill,
    Resume,
}

pub struct Method {
    pub role: Role,
    pub keys: Keys,
    pub name: Ident,
    pub vis: Visibility,
    pub docs: Vec<Expr>,
    pub cfgs: Vec<Attribute>,
    pub lints: TokenStream,
    pub is_async: bool,
    pub parameters: Vec<Parameter>,
    pub output: Type,
    /// The first mistake in the signature. Code that is made from it would only add more.
    pub mistake: Option<syn::Error>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// An argument of a skill, or the state of a resume method.
    Field,
    Context,
    Answer,
    Signal,
    Result,
}

impl Source {
    /// What the attribute `#[answer]`, `#[signal]` or `#[result]` makes of its parameter.
    fn marked_by(attr: &Attribute) -> Option<Self> {
        match attr.path().get_ident()?.to_string().as_str() {
            "answer" => Some(Self::Answer),
            "signal" => Some(Self::Signal),
            "result" => Some(Self::Result),
            _ => None,
        }
    }

    /// The name of that attribute.
    pub fn mark(self) -> Option<&'static str> {
        match self {
            Self::Answer => Some("answer"),
            Self::Signal => Some("signal"),
            Self::Result => Some("result"),
            Self::Field | Self::Context => None,
        }
    }
}

pub struct Parameter {
    pub source: Source,
    pub name: Ident,
    pub ty: Type,
    /// Doc comments and `serde` and `schemars` attributes.
    pub attrs: Vec<Attribute>,
}

impl Agent {
    /// Reads the block and takes the macro's own attributes out of it.
    pub fn read(keys: TokenStream, block: &mut ImplBlock, errors: &mut Errors) -> Self {
        let keys = Keys::read(keys, attr::AGENT, errors);
        let keys_are_whole = errors.count() == 0;
        let name = type_name(&block.self_ty).unwrap_or_else(|| {
            errors.at(&block.self_ty, "an agent is a named type: wrap this one in a struct");
            format_ident!("Agent")
        });
        let mut methods = Vec::new();
        for item in &mut block.items {
            if let Item::Function(function) = item {
                methods.extend(Method::read(function, &block.self_ty, errors));
            }
        }
        let (self_ty, generics) = (block.self_ty.clone(), block.generics.clone());
        Self {
            keys,
            keys_are_whole,
            name,
            self_ty,
            generics,
            docs: docs(&block.attrs),
            lints: lints(&block.attrs),
            methods,
        }
    }

    /// The module of the main block, if this is a further one.
    pub fn extends(&self) -> Option<&Path> {
        self.keys.modules("extends")?.first()
    }

    /// Whether the agent has more blocks than this one.
    pub fn is_split(&self) -> bool {
        self.keys.key("modules").or(self.keys.key("extends")).is_some()
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Method> {
        self.methods.iter().filter(move |method| method.role == role)
    }
}

impl Method {
    fn read(function: &mut Function, self_ty: &Type, errors: &mut Errors) -> Option<Self> {
        let marks: Vec<Attribute> = function.attrs.extract_if(.., |attr| role(attr).is_some()).collect();
        let Some(mark) = marks.first() else {
            let marked = |attr: &Attribute| Some((attr.clone(), Source::marked_by(attr)?.mark()?));
            let stray = typed(function).flat_map(|input| &input.attrs).find_map(marked);
            if let Some((attr, mark)) = stray {
                errors.at(attr, format!("`#[{mark}]` belongs in a resume method: mark this one `#[resume]`"));
                function.remove_parameter_attributes();
            }
            return None;
        };
        for extra in &marks[1..] {
            errors.at(
                extra,
                "a method takes one `#[skill]` or one `#[resume]`: merge the keys, or write a second method",
            );
        }
        let role = role(mark)?;
        let keys = Keys::of_attribute(mark, if role == Role::Skill { attr::SKILL } else { attr::RESUME }, errors);
        let errors_before = errors.count();
        check::signature(&function.sig, errors);
        let outside = |ty: &Type| {
            syn::parse2(tokens::replace_self(ty.to_token_stream(), &self_ty.to_token_stream()))
                .unwrap_or_else(|_| ty.clone())
        };
        let parameters =
            typed(function).enumerate().map(|(index, input)| Parameter::read(index, input, outside(&input.ty), errors));
        let name = function.sig.ident.clone();
        let mut method = Self {
            role,
            keys,
            vis: function.vis.clone(),

            docs: docs(&function.attrs),
            cfgs: function.attrs.iter().filter(|attr| attr.path().is_ident("cfg")).cloned().collect(),
            lints: lints(&function.attrs),
            is_async: function.sig.asyncness.is_some(),
            parameters: parameters.collect(),
            output: match &function.sig.output {
                ReturnType::Type(_, ty) => outside(ty),
                ReturnType::Default => Type::Verbatim(quote_spanned!(name.span()=> ())),
            },
            name,
            mistake: None,
        };
        check::parameters(&method, errors);
        method.mistake = errors.get(errors_before).cloned();
        function.remove_parameter_attributes();
        Some(method)
    }

    /// The name that callers and stored pauses know the method by.
    pub fn id(&self) -> String {
        self.id_key().map_or_else(|| self.name.unraw().to_string(), syn::LitStr::value)
    }

    /// Its id as it stands in a media type or a file name, where no two may be the same.
    pub fn folded_id(&self) -> String {
        self.id().to_lowercase().replace('_', "-")
    }

    pub fn id_key(&self) -> Option<&syn::LitStr> {
        self.keys.text(if self.role == Role::Skill { "id" } else { "name" })
    }

    /// The attributes of each item that is made from the method.
    pub fn inherited(&self) -> TokenStream {
        let Self { cfgs, lints, .. } = self;
        quote!(#(#cfgs)* #lints)
    }

    /// The parameters that are marked as what a resume method is given beside its state. There should be one at most.
    pub fn given(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.source.mark().is_some())
    }

    pub fn taking(&self, source: Source) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(move |parameter| parameter.source == source)
    }
}

impl Parameter {
    fn read(index: usize, input: &PatType, ty: Type, errors: &mut Errors) -> Self {
        // A reference to any named type is taken for the context; a trait then tells whether it is.
        let is_unsized = |ty: &Type| matches!(ty, Type::Slice(_)) || ty.to_token_stream().to_string() == "str";
        let mut marks = input.attrs.iter().filter_map(|attr| Some((attr, Source::marked_by(attr)?)));
        let source = match (marks.next(), ungrouped(&ty)) {
            (Some((_, marked)), _) => marked,
            (None, Type::Reference(reference)) if !is_unsized(ungrouped(&reference.elem)) => Source::Context,
            (None, _) => Source::Field,
        };
        if let Some((second, _)) = marks.next() {
            errors.at(second, "a parameter takes one of `#[answer]`, `#[signal]` and `#[result]`: remove this one");
        }
        let name = match (&*input.pat, source.mark()) {
            (Pat::Ident(pattern), _) => pattern.ident.clone(),
            (_, Some(mark)) => format_ident!("{mark}"),
            (pattern, _) => {
                if source == Source::Field {
                    errors.at(
                        pattern,
                        "this parameter becomes a JSON field, so it needs a plain name: write `name: Type`",
                    );
                }
                format_ident!("field{index}")
            }
        };
        for cfg in input.attrs.iter().filter(|attr| attr.path().is_ident("cfg")) {
            errors.at(cfg, "`#[cfg]` cannot select a parameter: put it on the whole method");
        }
        let is_for_field =
            |attr: &&Attribute| ["doc", "serde", "schemars"].iter().any(|name| attr.path().is_ident(name));
        Self { source, name, ty, attrs: input.attrs.iter().filter(is_for_field).cloned().collect() }
    }

    /// The name in JSON. A leading underscore only tells rustc that the parameter is unused.
    pub fn json_name(&self) -> String {
        let name = if self.source == Source::Signal { "signal".into() } else { self.name.unraw().to_string() };
        name.strip_prefix('_').unwrap_or(&name).to_owned()
    }

    /// The same, unless `#[serde(rename = "…")]` gives another.
    pub fn key_in_json(&self) -> String {
        let lists = self.attrs.iter().filter(|attr| attr.path().is_ident("serde"));
        let keys =
            lists.flat_map(|attr| attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)).flatten();
        let renamed = |key: Meta| match key {
            Meta::NameValue(key) if key.path.is_ident("rename") => {
                syn::parse2::<syn::LitStr>(key.value.to_token_stream()).ok()
            }
            _ => None,
        };
        keys.filter_map(renamed).next().map_or_else(|| self.json_name(), |name| name.value())
    }

    /// Whether the author's attributes, and not [`Self::json_name`], say where it stands in JSON.
    pub fn is_renamed(&self) -> bool {
        self.has_key(|key| key == "rename" || key == "flatten")
    }

    pub fn has_key(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.attrs.iter().any(|attr| tokens::has_ident(attr, |ident| wanted(&ident.to_string())))
    }
}

fn role(attr: &Attribute) -> Option<Role> {
    match attr.path().segments.last()?.ident.to_string().as_str() {
        "skill" => Some(Role::Skill),
        "resume" => Some(Role::Resume),
        _ => None,
    }
}

fn typed(function: &Function) -> impl Iterator<Item = &PatType> {
    function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(typed),
        FnArg::Receiver(_) => None,
    })
}

/// The doc comment's lines, as expressions so that `include_str!` works.
pub fn docs(attrs: &[Attribute]) -> Vec<Expr> {
    let line = |attr: &Attribute| match &attr.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(doc.value.clone()),
        _ => None,
    };
    attrs.iter().filter_map(line).collect()
}

/// What the author allows on an item, to be allowed in the code that is made from it.
fn lints(attrs: &[Attribute]) -> TokenStream {
    let allowed = |attr: &Attribute| match &attr.meta {
        Meta::List(list) if list.path.is_ident("allow") || list.path.is_ident("expect") => Some(list.tokens.clone()),
        meta => meta.path().is_ident("deprecated").then(|| quote!(deprecated)),
    };
    attrs.iter().filter_map(allowed).map(|lints| quote!(#[allow(#lints)])).collect()
}

pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        other => other,
    }
}

fn type_name(ty: &Type) -> Option<Ident> {
    match ungrouped(ty) {
        Type::Path(path) => Some(path.path.segments.last()?.ident.clone()),
        _ => None,
    }
}
