use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt;

/// Who sent a request, and so who owns the tasks that it starts.
///
/// ```
/// use a2a_runtime::Caller;
///
/// let manager = Caller::new("manager").with_scopes(["refunds:approve"]);
/// assert!(manager.has_scope("refunds:approve"));
/// assert_eq!(Caller::anonymous().id(), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    #[serde(default)]
    id: Option<String>,
    #[serde(default)]
    scopes: BTreeSet<String>,
    /// Those of the scopes with which it may call a skill, but not approve.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    only_for_calls: BTreeSet<String>,
}

impl Caller {
    /// An authenticated caller. The id must stay the same from one request to the next, and not be empty.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..Self::anonymous() }
    }

    /// Everyone, on a server with no authenticator.
    pub fn anonymous() -> Self {
        Self { id: None, scopes: BTreeSet::new(), only_for_calls: BTreeSet::new() }
    }

    /// Adds scopes.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for scope in scopes.into_iter().map(Into::into) {
            self.only_for_calls.remove(&scope);
            self.scopes.insert(scope);
        }
        self
    }

    /// Adds scopes that say what a client may ask for, and nothing of what its user may approve.
    #[cfg(feature = "jwt")]
    pub(crate) fn with_scopes_for_calls<'a>(mut self, scopes: impl Iterator<Item = &'a str>) -> Self {
        for scope in scopes {
            if self.scopes.insert(scope.into()) {
                self.only_for_calls.insert(scope.into());
            }
        }
        self
    }

    /// Whether it may answer a pause that waits for a holder of this scope.
    pub(crate) fn may_approve(&self, scope: &str) -> bool {
        self.has_scope(scope) && !self.only_for_calls.contains(scope)
    }

    /// The id, unless the caller is anonymous.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Whether the caller holds a scope.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.contains(scope)
    }

    /// All scopes that the caller holds.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.scopes.iter().map(String::as_str)
    }

    /// What a store files the caller's tasks under.
    pub(crate) fn key(&self) -> &str {
        self.id().unwrap_or_default()
    }
}

/// Who may grant an approval or answer a pause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Who {
    /// The task's owner.
    Caller,
    /// The owner, when its client says that a person answered.
    Person,
    /// Anyone but the owner who holds this scope.
    Scope(String),
    /// The caller with this id, unless that is the owner.
    Id(String),
}

impl Who {
    /// Anyone but the owner who holds this scope.
    pub fn scope(scope: impl Into<String>) -> Self {
        Self::Scope(scope.into())
    }

    /// The caller with this id, unless that is the owner.
    pub fn id(id: impl Into<String>) -> Self {
        Self::Id(id.into())
    }

    /// Whether it is someone other than the task's owner.
    pub(crate) fn is_approver(&self) -> bool {
        matches!(self, Self::Scope(_) | Self::Id(_))
    }

    /// Whether it is an approver, and this caller is one whom it means.
    #[cfg(feature = "server")]
    pub(crate) fn means_approver(&self, caller: &Caller) -> bool {
        match self {
            Self::Scope(scope) => caller.may_approve(scope),
            Self::Id(id) => caller.id() == Some(id),
            Self::Caller | Self::Person => false,
        }
    }
}

/// Who answered a pause, from [`Context::answered_by`](crate::Context::answered_by). It displays as evidence names it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answerer {
    /// The task's owner or an approver, as the server authenticated them.
    Caller(Caller),
    /// The host, through its handle.
    Host,
}

/// A caller whose id could be mistaken for another name gets `caller:` before it.
impl fmt::Display for Answerer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Caller(caller) = self else { return f.write_str("host") };
        match caller.id() {
            Some(id) if ["host", "anonymous"].contains(&id) || id.starts_with("caller:") => write!(f, "caller:{id}"),
            id => f.write_str(id.unwrap_or("anonymous")),
        }
    }
}

/// What may name a caller: an id, a [`Caller`], an [`Answerer`], or an `Option` of one.
pub trait CallerId {
    /// `None` for the host, the anonymous caller and nobody.
    fn caller_id(&self) -> Option<&str>;
}

impl CallerId for str {
    fn caller_id(&self) -> Option<&str> {
        Some(self)
    }
}

impl CallerId for String {
    fn caller_id(&self) -> Option<&str> {
        Some(self)
    }
}

impl CallerId for Caller {
    fn caller_id(&self) -> Option<&str> {
        self.id()
    }
}

impl CallerId for Answerer {
    fn caller_id(&self) -> Option<&str> {
        if let Self::Caller(caller) = self { caller.id() } else { None }
    }
}

impl<T: CallerId> CallerId for Option<T> {
    fn caller_id(&self) -> Option<&str> {
        self.as_ref()?.caller_id()
    }
}

impl<T: CallerId + ?Sized> CallerId for &T {
    fn caller_id(&self) -> Option<&str> {
        (**self).caller_id()
    }
}
