//! What a running step can see and do.

use super::abandoned::{Abandoned, Why};
use super::caller::{Answerer, Caller};
use super::continuation::Continuation;
use super::pairing::{EndsCleanUp, TakesOnlyState};
use super::port::{Earlier, EarlierTask, Emission, Facts, Port, lazy};
use crate::protocol::{Error, ErrorKind, Message, Metadata, Part};
use serde::de::DeserializeOwned;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::SystemTime;

/// A step's view of its task. Take it as a `&Context` parameter; clone it to move it into a thread.
///
/// ```
/// # use a2a_runtime::prelude::*;
/// # struct Counter;
/// #[a2a_agent]
/// impl Counter {
///     /// Counts aloud.
///     #[skill]
///     async fn count(&self, cx: &Context, to: u8) -> String {
///         let mut numbers = cx.artifact("numbers");
///         for number in 1..=to {
///             cx.progress(format!("At {number} of {to}")).await;
///             numbers.append(format!("{number}\n")).await;
///         }
///         format!("Counted to {to}.")
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Context {
    pub(crate) facts: Arc<Facts>,
    pub(crate) port: Option<Arc<dyn Port>>,
}

impl Context {
    /// A context with no task behind it, for calling a method directly. What is emitted or registered goes nowhere.
    ///
    /// ```
    /// # use a2a_runtime::{Caller, Context};
    /// let cx = Context::detached().with_caller(Caller::new("clerk")).with_effect_id("first");
    /// assert_eq!((cx.caller().id(), cx.effect_id()), (Some("clerk"), "first"));
    /// ```
    pub fn detached() -> Self {
        Self { facts: Arc::new(Facts::of(Caller::anonymous(), SystemTime::now().into())), port: None }
    }

    /// A detached context like this one, but with this caller.
    pub fn with_caller(&self, caller: Caller) -> Self {
        self.detached_with(|facts| facts.caller = caller)
    }

    /// The same, after a pause that this caller has answered.
    pub fn with_answerer(&self, caller: Caller) -> Self {
        self.detached_with(|facts| facts.answered_by = Some(Answerer::Caller(caller)))
    }

    /// The same, with one more file in its message.
    pub fn with_file(&self, file: impl Into<Part>) -> Self {
        let mut message = self.message().clone();
        message.parts.push(file.into());
        self.detached_with(|facts| facts.message = lazy(|| message))
    }

    /// The same, with this task id.
    pub fn with_task_id(&self, id: impl Into<String>) -> Self {
        self.detached_with(|facts| facts.task_id = id.into())
    }

    /// The same, with this context id.
    pub fn with_context_id(&self, id: impl Into<String>) -> Self {
        self.detached_with(|facts| facts.context_id = id.into())
    }

    /// The same, with this effect id.
    pub fn with_effect_id(&self, id: impl Into<String>) -> Self {
        self.detached_with(|facts| facts.effect_id = id.into())
    }

    /// The same, as a clean-up gets it. `effect_id` is that of the step which registered the clean-up.
    pub fn with_abandoned(&self, why: Why, effect_id: impl Into<String>) -> Self {
        self.detached_with(|facts| facts.abandoned = Some(Abandoned { why, effect_id: effect_id.into() }))
    }

    fn detached_with(&self, change: impl FnOnce(&mut Facts)) -> Self {
        let mut facts = self.facts.copy();
        change(&mut facts);
        Self { facts: Arc::new(facts), port: None }
    }

    /// The task's id. Empty in a skill that returns a [`Reply`](crate::Reply).
    pub fn task_id(&self) -> &str {
        &self.facts.task_id
    }

    /// The conversation's id. Callers may choose it, so key your own data by [`Self::conversation_key`].
    pub fn context_id(&self) -> &str {
        &self.facts.context_id
    }

    /// Names this step, even when it runs again after a crash or a failure. Pass it on as an idempotency key.
    pub fn effect_id(&self) -> &str {
        &self.facts.effect_id
    }

    /// When this step began, by the server's clock, which a test can move.
    pub fn started_at(&self) -> SystemTime {
        self.facts.started.into()
    }

    /// The task's owner, whoever answered its last pause.
    pub fn caller(&self) -> &Caller {
        &self.facts.caller
    }

    /// Who answered the task's last pause. `None` if there was none, or if its deadline came first.
    ///
    /// A pause for the budget only holds a step up, so its answer does not hide the one that led to that step.
    pub fn answered_by(&self) -> Option<&Answerer> {
        self.facts.answered_by.as_ref()
    }

    /// A key that holds both the caller and the context, for your own memory of a conversation.
    pub fn conversation_key(&self) -> String {
        let owner = self.caller().key();
        format!("{}:{owner}:{}", owner.len(), self.context_id())
    }

    /// The message that gave this method its arguments or its answer. A method with neither gets that of the step before.
    pub fn message(&self) -> &Message {
        &self.facts.message
    }

    /// The files of [`Self::message`].
    pub fn files(&self) -> impl Iterator<Item = &Part> {
        self.message().files()
    }

    /// The task's messages up to the start of this step, oldest first.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Message> + ExactSizeIterator {
        self.facts.history.iter()
    }

    /// The `metadata` of the request that carried [`Self::message`], if that was the owner's.
    pub fn metadata(&self) -> &Metadata {
        &self.facts.metadata
    }

    /// What a tower layer attached to the owner's request.
    ///
    /// There is none when an approver, the host's handle, a wait or a restart set the step going.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.facts.extensions.get()
    }

    /// The number of the draft that this step would deliver, from 1.
    pub fn round(&self) -> u32 {
        self.facts.round
    }

    /// The draft that was last delivered for review, if there is one and it is a `T`.
    pub fn previous_draft<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self.facts.previous_draft.as_ref()?).ok()
    }

    /// The owner's tasks that this task's messages name in `referenceTaskIds`. Others are left out.
    pub async fn referenced_tasks(&self) -> Result<Vec<EarlierTask>, Error> {
        self.earlier_tasks(Earlier::Referenced).await
    }

    /// Up to `limit` other tasks of this context that the owner could list, the latest first.
    pub async fn latest_tasks(&self, limit: usize) -> Result<Vec<EarlierTask>, Error> {
        self.earlier_tasks(Earlier::Latest(limit)).await
    }

    async fn earlier_tasks(&self, which: Earlier) -> Result<Vec<EarlierTask>, Error> {
        let Some(port) = &self.port else { return Ok(Vec::new()) };
        port.earlier_tasks(&self.facts, which).await
    }

    /// Whether the step has been told to stop: by a cancel, its time limit or a shutdown.
    ///
    /// A step that has called this or [`Self::canceled`] gets five seconds to tidy up. Any other is
    /// dropped at its next `.await`.
    pub fn is_canceled(&self) -> bool {
        self.port.as_ref().is_some_and(|port| port.is_canceled())
    }

    /// Waits until the step is told to stop. See [`Self::is_canceled`].
    pub async fn canceled(&self) {
        match &self.port {
            Some(port) => port.canceled().await,
            None => std::future::pending().await,
        }
    }

    /// Registers a clean-up, which runs if the skill's call ends with no result. It is on disk when this returns, so call
    /// this before the effect that it undoes, and do not have that effect after an error.
    ///
    /// ```
    /// # use a2a_runtime::prelude::*;
    /// # struct Hotel;
    /// #[a2a_agent]
    /// impl Hotel {
    ///     /// Holds a room until the booking is confirmed.
    ///     #[skill]
    ///     async fn hold(&self, cx: &Context, room: u16) -> Result<Step<u16>, BoxError> {
    ///         cx.on_abandon(HotelContinuation::release(room)).await?;
    ///         println!("holding room {room}");
    ///         Ok(HotelContinuation::confirmed(room).ask("Book it?"))
    ///     }
    ///
    ///     #[resume]
    ///     fn confirmed(&self, room: u16, #[answer] _approval: Approval) -> u16 {
    ///         room
    ///     }
    ///
    ///     #[resume]
    ///     fn release(&self, room: u16) {
    ///         println!("releasing room {room}");
    ///     }
    /// }
    /// ```
    pub fn on_abandon<R: EndsCleanUp, A, K: TakesOnlyState>(
        &self,
        clean_up: Continuation<R, A, K>,
    ) -> Pin<Box<dyn Future<Output = Result<(), Error>> + Send + '_>> {
        let call = clean_up.onward.to;
        // Boxed, since rustc would report a wrong continuation again at each use of an `impl Future`.
        Box::pin(async move {
            let repeats = {
                let mut registered = self.facts.registered.lock().unwrap_or_else(PoisonError::into_inner);
                registered.push(call.clone());
                registered.iter().filter(|earlier| **earlier == call).count() - 1
            };
            self.change_clean_ups(Emission::CleanUp { call, repeats }).await
        })
    }

    /// Drops all clean-ups of this call of the skill, because its work is past undoing. That is on disk when this returns.
    pub async fn drop_clean_ups(&self) -> Result<(), Error> {
        self.facts.registered.lock().unwrap_or_else(PoisonError::into_inner).clear();
        self.change_clean_ups(Emission::DropCleanUps).await
    }

    async fn change_clean_ups(&self, change: Emission) -> Result<(), Error> {
        let Some(port) = &self.port else { return Ok(()) };
        if self.task_id().is_empty() || self.abandoned().is_some() {
            let rule =
                "Only a step of a task has clean-ups. A clean-up has none, nor has a skill that returns a `Reply`.";
            return Err(ErrorKind::Unsupported.because(rule));
        }
        let stopped = || ErrorKind::Interrupted.because("The step was stopped before it could change its clean-ups.");
        port.commit(change).await.then_some(()).ok_or_else(stopped)
    }

    /// In a clean-up: why it runs, and for which step.
    pub fn abandoned(&self) -> Option<&Abandoned> {
        self.facts.abandoned.as_ref()
    }

    /// Tells the caller how the work is going. It is the status message, and no part of the history.
    pub async fn progress(&self, text: impl Into<String>) {
        self.emit(Emission::Progress(text.into())).await;
    }

    /// Streams more text of the output. The method's return value replaces it.
    pub async fn preview(&self, text: impl Into<String>) {
        let append = self.facts.is_previewing.swap(true, Ordering::Relaxed);
        self.emit(Emission::Preview { text: text.into(), append }).await;
    }

    /// Begins a further artifact. Its first part replaces any artifact of that name.
    pub fn artifact(&self, name: impl AsRef<str>) -> ArtifactWriter {
        ArtifactWriter { context: self.clone(), name: name.as_ref().into(), begun: false }
    }

    async fn emit(&self, emission: Emission) {
        if let Some(port) = &self.port {
            port.emit(emission).await;
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("task_id", &self.task_id())
            .field("effect_id", &self.effect_id())
            .finish_non_exhaustive()
    }
}

/// An artifact that is being written, from [`Context::artifact`].
#[derive(Debug)]
#[must_use = "an artifact exists once it has a part: call `append` or `finish`"]
pub struct ArtifactWriter {
    context: Context,
    name: Arc<str>,
    begun: bool,
}

impl ArtifactWriter {
    /// Adds a chunk.
    pub async fn append(&mut self, part: impl Into<Part>) {
        self.write(part.into(), false).await;
    }

    /// Adds the last chunk, or the whole artifact at once.
    pub async fn finish(mut self, part: impl Into<Part>) {
        self.write(part.into(), true).await;
    }

    async fn write(&mut self, part: Part, last: bool) {
        self.context.emit(Emission::Chunk { name: self.name.clone(), part, append: self.begun, last }).await;
        self.begun = true;
    }
}
