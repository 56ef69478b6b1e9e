//! The keys of each attribute.

use crate::errors::Errors;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, ExprArray, LitInt, LitStr, Meta, Path, Token};

pub const AGENT: &[&str] = &[
    "name",
    "description",
    "version",
    "provider",
    "provider_url",
    "documentation_url",
    "icon_url",
    "client",
    "modules",
    "extends",
];
pub const SKILL: &[&str] = &[
    "id",
    "name",
    "tags",
    "examples",
    "default",
    "accepts",
    "review",
    "approval",
    "scope",
    "cost",
    "idempotent",
    "timeout",
    "retry_for",
    "transient",
];
pub const RESUME: &[&str] = &["name", "cost", "idempotent", "timeout", "retry_for", "answered_by", "accepts"];
pub const VARIANT: &[&str] = &["code", "rejected", "internal"];

pub enum Value {
    Flag,
    Text(LitStr),
    List(Vec<LitStr>),
    Number(u64),
    Who(Who),
    Modules(Vec<Path>),
}

pub enum Who {
    Caller,
    Person,
    Scope(LitStr),
}

#[derive(Default)]
pub struct Keys(pub Vec<(Ident, Value)>);

impl Keys {
    pub fn of_attribute(attr: &Attribute, known: &[&str], errors: &mut Errors) -> Self {
        match &attr.meta {
            Meta::Path(_) => Self::default(),
            Meta::List(list) => Self::read(list.tokens.clone(), known, errors),
            Meta::NameValue(_) => {
                errors.at(attr, format!("keys go in parentheses, as in `({} = \"…\")`", known[0]));
                Self::default()
            }
        }
    }

    /// Reads each entry by itself, so that a bad one hides no other.
    pub fn read(tokens: TokenStream, known: &[&str], errors: &mut Errors) -> Self {
        let trees: Vec<TokenTree> = tokens.into_iter().collect();
        let is_comma = |tree: &TokenTree| matches!(tree, TokenTree::Punct(punct) if punct.as_char() == ',');
        let mut keys = Self::default();
        for entry in trees.split(is_comma).filter(|entry| !entry.is_empty()) {
            let parsed = (|input: ParseStream| read_entry(input, known)).parse2(entry.iter().cloned().collect());
            match errors.keep(parsed) {
                Some((key, _)) if keys.key(&key.to_string()).is_some() => {
                    errors.at(&key, format!("`{key}` is given twice: remove one"));
                }
                Some(entry) => keys.0.push(entry),
                None => {}
            }
        }
        keys
    }

    pub fn key(&self, name: &str) -> Option<&Ident> {
        self.0.iter().map(|(key, _)| key).find(|key| *key == name)
    }

    pub fn modules(&self, name: &str) -> Option<&[Path]> {
        self.0.iter().find_map(|(key, value)| match value {
            Value::Modules(paths) if key == name => Some(&paths[..]),
            _ => None,
        })
    }

    pub fn text(&self, name: &str) -> Option<&LitStr> {
        self.0.iter().find_map(|(key, value)| match value {
            Value::Text(text) if key == name => Some(text),
            _ => None,
        })
    }
}

fn read_entry(input: ParseStream, known: &[&str]) -> syn::Result<(Ident, Value)> {
    let key = input.call(Ident::parse_any).map_err(|error| syn::Error::new(error.span(), expected_one_of(known)))?;
    let name = key.to_string();
    if !known.contains(&name.as_str()) {
        return Err(syn::Error::new(key.span(), unknown_key(&name, known)));
    }
    type Reader = fn(ParseStream) -> Option<Value>;
    let (read, usage): (Reader, _) = match name.as_str() {
        "client" | "default" | "review" | "idempotent" | "transient" | "rejected" | "internal" => {
            (|_| Some(Value::Flag), format!("`{name}` takes no value: write it alone, or leave it out"))
        }
        "tags" | "examples" => (list, format!("`{name}` takes a list of strings: write `{name} = [\"…\"]`")),
        "accepts" => (
            media_types,
            "`accepts` takes a list of media types: write `accepts = [\"image/*\", \"application/pdf\"]`".into(),
        ),
        "modules" => (modules, "`modules` lists where the agent's other blocks are: write `modules = [orders]`".into()),
        "extends" => (module, "`extends` names the module of the agent's main block: write `extends = super`".into()),
        "cost" => (number, "`cost` takes a whole number above zero: write `cost = 1`".into()),
        "timeout" | "retry_for" => {
            (milliseconds, format!("`{name}` takes a length of time with its unit: write `{name} = \"30s\"`"))
        }
        "approval" | "answered_by" => {
            (who, format!("say who may answer: `{name} = caller`, `{name} = person` or `{name} = scope(\"…\")`"))
        }
        _ => (text, format!("`{name}` takes a string that is not blank: write `{name} = \"…\"`")),
    };
    match read(input) {
        Some(value) if input.is_empty() => Ok((key, value)),
        _ => Err(syn::Error::new(key.span(), usage)),
    }
}

fn unknown_key(name: &str, known: &[&str]) -> String {
    let likeness = |key: &&str| strsim::jaro_winkler(&name.to_lowercase(), key);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|key| likeness(key) > 0.8) {
        Some(nearest) => format!("unknown key `{name}`: did you mean `{nearest}`?"),
        None => format!("unknown key `{name}`: {}", expected_one_of(known)),
    }
}

fn expected_one_of(known: &[&str]) -> String {
    format!("expected one of `{}`", known.join("`, `"))
}

fn assigned<T: syn::parse::Parse>(input: ParseStream) -> Option<T> {
    input.parse::<Token![=]>().ok()?;
    input.parse().ok()
}

fn not_blank(text: &LitStr) -> bool {
    !text.value().trim().is_empty()
}

fn text(input: ParseStream) -> Option<Value> {
    assigned(input).filter(not_blank).map(Value::Text)
}

fn strings(input: ParseStream) -> Option<Vec<LitStr>> {
    let item = |item: &Expr| syn::parse2(item.to_token_stream()).ok().filter(not_blank);
    assigned::<ExprArray>(input)?.elems.iter().map(item).collect()
}

fn list(input: ParseStream) -> Option<Value> {
    strings(input).map(Value::List)
}

fn module(input: ParseStream) -> Option<Value> {
    assigned(input).map(|path| Value::Modules(vec![path]))
}

fn modules(input: ParseStream) -> Option<Value> {
    let path = |item: &Expr| syn::parse2(item.to_token_stream()).ok();
    assigned::<ExprArray>(input)?.elems.iter().map(path).collect::<Option<_>>().map(Value::Modules)
}

fn media_types(input: ParseStream) -> Option<Value> {
    let is_token = |half: &str| half == "*" || (!half.is_empty() && !half.contains([' ', '/', ';', ',', '*']));
    let is_media_type =
        |item: &LitStr| item.value().trim().split_once('/').is_some_and(|(a, b)| is_token(a) && is_token(b));
    strings(input).filter(|items| items.iter().all(is_media_type)).map(Value::List)
}

fn number(input: ParseStream) -> Option<Value> {
    assigned::<LitInt>(input)?.base10_parse().ok().filter(|number| *number > 0).map(Value::Number)
}

fn milliseconds(input: ParseStream) -> Option<Value> {
    let duration = humantime::parse_duration(assigned::<LitStr>(input)?.value().trim()).ok()?;
    duration.as_millis().try_into().ok().filter(|millis| *millis > 0).map(Value::Number)
}

fn who(input: ParseStream) -> Option<Value> {
    let who = match assigned::<Ident>(input)?.to_string().as_str() {
        "caller" => Who::Caller,
        "person" => Who::Person,
        "scope" => Who::Scope(syn::parse2(input.parse::<proc_macro2::Group>().ok()?.stream()).ok().filter(not_blank)?),
        _ => return None,
    };
    Some(Value::Who(who))
}
