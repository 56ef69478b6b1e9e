//! What passes between a step's [`Context`](super::context::Context) and the engine.

use super::BoxFuture;
use super::abandoned::Abandoned;
use super::caller::{Answerer, Caller};
use super::step::Resumption;
use crate::protocol::json::to_text;
use crate::protocol::{Error, Message, Metadata, Part, Task, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex};

pub(crate) struct Facts {
    pub task_id: String,
    pub context_id: String,
    pub effect_id: String,
    pub caller: Caller,
    pub message: Lazy<Message>,
    pub history: Lazy<Vec<Message>>,
    pub metadata: Metadata,
    pub extensions: http::Extensions,
    pub round: u32,
    pub previous_draft: Option<Value>,
    pub answered_by: Option<Answerer>,
    pub started: Timestamp,
    /// Set in a clean-up.
    pub abandoned: Option<Abandoned>,
    pub is_previewing: AtomicBool,
    /// The clean-ups that this run of the step has registered.
    pub registered: Mutex<Vec<Resumption>>,
}

impl Facts {
    /// Those of a step with no task, no message and no history.
    pub fn of(caller: Caller, started: Timestamp) -> Self {
        Self {
            task_id: String::new(),
            context_id: String::new(),
            effect_id: String::new(),
            caller,
            message: lazy(Message::default),
            history: lazy(Vec::new),
            metadata: Metadata::new(),
            extensions: http::Extensions::new(),
            round: 1,
            previous_draft: None,
            answered_by: None,
            started,
            abandoned: None,
            is_previewing: AtomicBool::new(false),
            registered: Mutex::default(),
        }
    }

    /// The same facts, for a step that has done nothing yet.
    pub fn copy(&self) -> Self {
        let (message, history) = (self.message.clone(), self.history.clone());
        Self {
            task_id: self.task_id.clone(),
            context_id: self.context_id.clone(),
            effect_id: self.effect_id.clone(),
            message: lazy(|| message),
            history: lazy(|| history),
            metadata: self.metadata.clone(),
            extensions: self.extensions.clone(),
            round: self.round,
            previous_draft: self.previous_draft.clone(),
            answered_by: self.answered_by.clone(),
            abandoned: self.abandoned.clone(),
            ..Self::of(self.caller.clone(), self.started)
        }
    }
}

/// What few steps read, and so is decoded only when asked for.
pub(crate) type Lazy<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

pub(crate) fn lazy<T>(make: impl FnOnce() -> T + Send + 'static) -> Lazy<T> {
    LazyLock::new(Box::new(make))
}

/// The engine's side of a context.
pub(crate) trait Port: Send + Sync {
    /// Waits for room in the step's queue, not for a commit.
    fn emit(&self, emission: Emission) -> BoxFuture<'_, ()>;
    /// Waits for the commit too. `false` if the step was stopped first.
    fn commit(&self, emission: Emission) -> BoxFuture<'_, bool>;
    fn is_canceled(&self) -> bool;
    fn canceled(&self) -> BoxFuture<'_, ()>;
    fn earlier_tasks<'a>(&'a self, facts: &'a Facts, which: Earlier) -> BoxFuture<'a, Result<Vec<EarlierTask>, Error>>;
}

pub(crate) enum Emission {
    Progress(String),
    Preview {
        text: String,
        append: bool,
    },
    Chunk {
        name: Arc<str>,
        part: Part,
        append: bool,
        last: bool,
    },
    /// `repeats` is how often this run of the step has registered the very same clean-up before.
    CleanUp {
        call: Resumption,
        repeats: usize,
    },
    DropCleanUps,
}

impl Emission {
    /// The bytes that the skill put in it.
    pub fn size(&self) -> u64 {
        match self {
            Self::Progress(text) | Self::Preview { text, .. } => text.len() as u64,
            Self::CleanUp { call, .. } => call.state.as_ref().map_or(0, |state| to_text(state).len() as u64),
            Self::DropCleanUps => 0,
            Self::Chunk { part, .. } => part.size(),
        }
    }
}

pub(crate) enum Earlier {
    Referenced,
    Latest(usize),
}

/// Another task of the same owner, from [`referenced_tasks`](crate::Context::referenced_tasks) or
/// [`latest_tasks`](crate::Context::latest_tasks).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EarlierTask {
    /// The skill that it was given to, if any.
    pub skill: Option<String>,
    /// The task as its owner sees it.
    pub task: Task,
    pub(crate) output: Option<Value>,
}

impl EarlierTask {
    /// Its result, if it completed with a `T`.
    pub fn output<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self.output.as_ref()?).ok()
    }
}
