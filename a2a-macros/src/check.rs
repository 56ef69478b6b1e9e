//! Mistakes that show in the syntax alone.

use crate::attr::{Value, Who};
use crate::errors::Errors;
use crate::model::{Agent, Method, Role, Source};
use crate::tokens::{borrows, has_ident};
use quote::ToTokens;
use syn::{Expr, Lit, Path, ReceiverKind, ReturnType, Safety, Signature, Type};

pub fn agent(agent: &Agent, errors: &mut Errors) {
    blocks(agent, errors);
    if agent.with_role(Role::Skill).next().is_none() && !agent.is_split() && agent.keys_are_whole {
        errors.at(&agent.self_ty, "this agent has no skills: mark at least one method with `#[skill]`");
    }
    if agent.keys_are_whole {
        for (given, needed) in [("provider", "provider_url"), ("provider_url", "provider")] {
            if let (Some(key), None) = (agent.keys.key(given), agent.keys.key(needed)) {
                errors.at(key, format!("a card's provider has a name and a URL: add `{needed} = \"…\"`"));
            }
        }
    }
    for (index, method) in agent.methods.iter().enumerate() {
        id(method, errors);
        keys(method, errors);
        if method.role == Role::Skill {
            skill(method, errors);
        }
        // Two methods under `cfg` may never be built together; if they are, the server refuses to start.
        let is_rival = |other: &&Method| other.role == method.role && (other.cfgs.is_empty() || method.cfgs.is_empty());
        clashes(method, &agent.methods[..index].iter().filter(is_rival).collect::<Vec<_>>(), errors);
    }
}

fn blocks(agent: &Agent, errors: &mut Errors) {
    if let Some((key, _)) = agent.keys.0.iter().find(|(key, _)| key != "extends" && agent.extends().is_some()) {
        errors.at(key, format!("`{key}` is about the whole agent: move it to the main block"));
    }
    if agent.extends().is_some() && agent.methods.is_empty() {
        errors.at(
            &agent.self_ty,
            "this block adds nothing: mark a method `#[skill]` or `#[resume]`, or remove `#[a2a_agent]`",
        );
    }
    let modules: Vec<_> = agent.keys.modules("modules").unwrap_or_default().iter().map(Path::to_token_stream).collect();
    for (index, module) in modules.iter().enumerate() {
        if modules[..index].iter().any(|earlier| earlier.to_string() == module.to_string()) {
            errors.at(module, "this module is listed twice: remove one");
        }
    }
}

fn id_place(method: &Method) -> &dyn ToTokens {
    method.id_key().map_or(&method.name, |key| key)
}

fn id(method: &Method, errors: &mut Errors) {
    if method.role == Role::Skill && !method.id().chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        let message =
            "a skill's id is part of a media type: set `id = \"…\"` with only ASCII letters, digits, `_`, `-` and `.`";
        errors.at(id_place(method), message);
    }
    if method.role == Role::Resume && !method.id().chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
        let message = "a resume method's name is part of a file name: use only letters, digits, `_`, `-` and `.`";
        errors.at(id_place(method), message);
    }
}

fn clashes(method: &Method, earlier: &[&Method], errors: &mut Errors) {
    if let Some(other) = earlier.iter().find(|other| other.folded_id() == method.folded_id()) {
        let key = if method.role == Role::Skill { "id" } else { "name" };
        let message = format!(
            "the method `{}` already has the {key} `{}`: give this one another with `{key} = \"…\"`",
            other.name,
            other.id()
        );
        errors.at(id_place(method), message);
    }
    if let Some(key) = method.keys.key("default")
        && let Some(other) = earlier.iter().find(|other| other.keys.key("default").is_some())
    {
        errors.at(key, format!("`{}` is already the default skill: remove one `default`", other.name));
    }
}

fn skill(method: &Method, errors: &mut Errors) {
    let is_blank = |line: &Expr| matches!(line, Expr::Lit(line) if matches!(&line.lit, Lit::Str(text) if text.value().trim().is_empty()));
    if method.docs.iter().all(is_blank) {
        errors.at(
            &method.name,
            "a skill needs a doc comment, which callers read as its description: add `/// …` above it",
        );
    }
    if let Some(key) = method.keys.key("review")
        && method.mistake.is_none()
        && (method.taking(Source::Field).count() != 1 || method.keys.key("approval").is_some())
    {
        let message = "`review` is for a skill that takes one string and needs no approval: \
                       return a continuation's `.review(draft)` instead";
        errors.at(key, message);
    }
    if method.keys.key("transient").is_some() {
        transient(method, errors);
    }
}

/// The keys that need a skill's arguments to be stored.
fn transient(method: &Method, errors: &mut Errors) {
    for (key, value) in &method.keys.0 {
        let need = match value {
            Value::Who(Who::Scope(_)) => "an approver must be shown the arguments",
            _ if key == "idempotent" => "an `idempotent` step runs again from its stored arguments",
            _ if key == "review" => "a review stores each round's text",
            _ => continue,
        };
        errors.at(key, format!("{need}, but a `transient` skill keeps none: remove `{key}` or `transient`"));
    }
}

pub fn signature(sig: &Signature, errors: &mut Errors) {
    match sig.receiver() {
        Some(receiver) if matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) => {}
        Some(receiver) => {
            errors.at(receiver, "calls run side by side, so take `&self`, and keep what changes behind a `Mutex`")
        }
        None => errors.at(&sig.ident, "add `&self` as the first parameter"),
    }
    if sig.generics.type_params().next().is_some() || sig.generics.const_params().next().is_some() {
        errors.at(
            &sig.generics,
            "a method has one schema, so it cannot be generic: name the type, or make the impl block generic",
        );
    }
    if let Safety::Unsafe(token) = &sig.safety {
        errors.at(token, "the server cannot uphold a safety contract: remove `unsafe`");
    }
    if let ReturnType::Type(_, ty) = &sig.output {
        if is_opaque(ty) {
            errors.at(ty, "the return type gives the output's schema, so name it; for a future, write `async fn`");
        } else if borrows(ty, false) {
            errors.at(ty, "the result outlives the call, so it cannot borrow: return an owned type such as `String`");
        }
    }
}

pub fn parameters(method: &Method, errors: &mut Errors) {
    for parameter in method.parameters.iter().filter(|parameter| parameter.source != Source::Context) {
        if is_opaque(&parameter.ty) {
            errors.at(&parameter.ty, "a parameter has one schema, so it cannot be `impl Trait`: name the type");
        } else if borrows(&parameter.ty, true) {
            errors.at(
                &parameter.ty,
                "this value is read from JSON, so it cannot borrow: take an owned type such as `String`",
            );
        }
        if method.role == Role::Skill && parameter.json_name() == "skill" && !parameter.is_renamed() {
            errors
                .at(&parameter.name, "callers choose a skill with `{\"skill\": …}`, so an argument needs another name");
        }
    }
    let named: Vec<_> = method.taking(Source::Field).filter(|field| !field.is_renamed()).collect();
    for (index, field) in named.iter().enumerate() {
        if named[..index].iter().any(|earlier| earlier.json_name() == field.json_name()) {
            errors.at(&field.name, format!("two parameters are both `{}` in JSON: rename one", field.json_name()));
        }
    }
    given(method, errors);
}

/// What a resume method takes beside its state.
fn given(method: &Method, errors: &mut Errors) {
    let first = method.given().next().map(|parameter| parameter.source);
    for extra in method.given().skip(usize::from(method.role == Role::Resume)) {
        let message = match (method.role, first, extra.source) {
            (Role::Skill, _, Source::Answer) => {
                "a skill has arguments, not an answer: remove `#[answer]`, or mark the method `#[resume]`"
            }
            (Role::Skill, _, Source::Result) => {
                "a skill has arguments, not another agent's result: remove `#[result]`, or mark the method `#[resume]`"
            }
            (Role::Skill, ..) => {
                "a skill has arguments, not a signal: remove `#[signal]`, or mark the method `#[resume]`"
            }
            (_, Some(Source::Answer), Source::Answer) => {
                "a pause has one answer: put these values in one struct and mark that with `#[answer]`"
            }
            _ => "a resume method goes on after one answer, signal or result: wait for the other in a second method",
        };
        errors.at(&extra.name, message);
    }
    let reshapes = |attr: &&syn::Attribute| !attr.path().is_ident("doc");
    if let Some(attr) = method.taking(Source::Signal).flat_map(|signal| &signal.attrs).find(reshapes) {
        errors.at(attr, "the host writes a signal as its type does: put this attribute on the type");
    }
    if let Some(attr) = method.taking(Source::Result).flat_map(|result| &result.attrs).find(reshapes) {
        errors.at(attr, "a result is read as its type says: put this attribute on the type");
    }
}

/// Keys that need another key, or a parameter.
fn keys(method: &Method, errors: &mut Errors) {
    if let (Some(key), None) = (method.keys.key("retry_for"), method.keys.key("idempotent")) {
        errors.at(key, "a retry runs the step again, which must be safe: add `idempotent`, or remove `retry_for`");
    }
    if let (Some(key), Role::Resume, None) =
        (method.keys.key("accepts"), method.role, method.taking(Source::Answer).next())
    {
        errors.at(key, "no message comes before this method runs: mark a parameter `#[answer]`, or remove `accepts`");
    }
    if let (Some(key), None) = (method.keys.key("answered_by"), method.taking(Source::Answer).next()) {
        errors
            .at(key, "nobody is asked before this method runs: mark a parameter `#[answer]`, or remove `answered_by`");
    }
}

fn is_opaque(ty: &Type) -> bool {
    has_ident(ty, |ident| ident == "impl")
}
