//! The keys of the attributes. The macro turns each `key = value` into a call of `with_key(value)`.

use super::approval::{Approval, Decision};
use super::caller::Who;
use super::contract::Takes;
use std::any::TypeId;
use std::time::Duration;

macro_rules! setters {
    ($($setter:ident($($argument:ident: $ty:ty)?) => $field:ident = $value:expr;)*) => {$(
        pub fn $setter(mut self $(, $argument: $ty)?) -> Self {
            self.$field = $value;
            self
        }
    )*};
}

#[derive(Default)]
pub struct AgentKeys {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) version: String,
    pub(super) provider: Option<String>,
    pub(super) provider_url: Option<String>,
    pub(super) documentation_url: Option<String>,
    pub(super) icon_url: Option<String>,
}

impl AgentKeys {
    pub fn new(name: &str, version: &str, docs: &[&str]) -> Self {
        Self { name: name.into(), version: version.into(), description: unindent(docs), ..Self::default() }
    }

    setters! {
        with_name(name: &str) => name = name.into();
        with_description(text: &str) => description = text.into();
        with_version(version: &str) => version = version.into();
        with_provider(name: &str) => provider = Some(name.into());
        with_provider_url(url: &str) => provider_url = Some(url.into());
        with_documentation_url(url: &str) => documentation_url = Some(url.into());
        with_icon_url(url: &str) => icon_url = Some(url.into());
    }
}

/// The answer types that the engine treats in a way of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AnswerType {
    #[default]
    Value,
    Unit,
    Approval,
    Decision,
    /// That of a peer's question with no schema. It is passed on as it came.
    Free,
}

impl AnswerType {
    /// By its type's id, which also works where the answer is a generic parameter of the agent.
    pub(super) fn of<A: 'static>() -> Self {
        let special = [
            (TypeId::of::<()>(), Self::Unit),
            (TypeId::of::<Approval>(), Self::Approval),
            (TypeId::of::<Decision>(), Self::Decision),
        ];
        special.into_iter().find(|(id, _)| *id == TypeId::of::<A>()).map(|(_, answer)| answer).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct MethodKeys {
    pub(super) id: String,
    pub(super) name: Option<String>,
    pub(super) description: String,
    pub(super) tags: Vec<String>,
    pub(super) examples: Vec<String>,
    pub(super) default: bool,
    pub(super) accepts: Vec<String>,
    pub(super) review: bool,
    pub(super) transient: bool,
    pub(super) who: Option<Who>,
    pub(super) scope: Option<String>,
    pub(super) cost: u64,
    pub(super) idempotent: bool,
    pub(super) timeout: Option<Duration>,
    pub(super) retry_for: Option<Duration>,
    pub(super) blocking: bool,
    pub(super) takes_context: bool,
    pub(super) takes: Takes,
    pub(super) answer_type: AnswerType,
}

impl MethodKeys {
    pub fn new(method: &str, docs: &[&str], blocking: bool, takes_context: bool) -> Self {
        Self { id: method.into(), description: unindent(docs), blocking, takes_context, ..Self::default() }
    }

    setters! {
        with_id(id: &str) => id = id.into();
        with_name(name: &str) => name = Some(name.into());
        with_tags(tags: &[&str]) => tags = owned(tags);
        with_examples(examples: &[&str]) => examples = owned(examples);
        with_default() => default = true;
        with_accepts(media_types: &[&str]) => accepts = owned(media_types);
        with_review() => review = true;
        with_transient() => transient = true;
        with_approval(who: Who) => who = Some(who);
        with_answered_by(who: Who) => who = Some(who);
        with_scope(scope: &str) => scope = Some(scope.into());
        with_cost(cost: u64) => cost = cost;
        with_idempotent() => idempotent = true;
        with_timeout(millis: u64) => timeout = Some(Duration::from_millis(millis));
        with_retry_for(millis: u64) => retry_for = Some(Duration::from_millis(millis));
        answering(answer: AnswerType) => answer_type = answer;
        taking(takes: Takes) => takes = takes;
        taking_a_signal() => takes = Takes::Signal;
        taking_nothing() => takes = Takes::Nothing;
    }
}

fn owned(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.trim().to_owned()).collect()
}

/// A doc comment's text, without the space that follows each `///`.
pub(super) fn unindent(docs: &[&str]) -> String {
    let lines =
        docs.iter().flat_map(|doc| doc.split('\n')).map(|line| line.strip_prefix(' ').unwrap_or(line).trim_end());
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}
