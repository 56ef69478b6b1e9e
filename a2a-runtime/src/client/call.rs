//! A message on its way to the agent.

use super::message::refuse_bad_answer;
use super::rpc::Events;
use super::{CallError, Connection};
use crate::agent::BoxFuture;
use crate::protocol::{Event, Message, Part, SendRequest};
use futures_util::TryStreamExt;
use serde_json::Value;
use std::fmt;
use std::sync::Arc;

/// The message that began a task. An answer to the pause of a `transient` skill sends its arguments again.
pub(super) type FirstMessage = Option<Arc<Message>>;

type Conclude<O, E> = Box<dyn FnOnce(Connection, Event, FirstMessage) -> Result<O, CallError<E>> + Send>;

/// A call of a skill, or an answer to a pause. Await it for an `O`, or [stream](Self::stream) it.
///
/// `O` is the skill's result, or a [`Turn`](super::Turn) if it can pause. `E` is its error type.
#[must_use = "a call is not sent until it is awaited"]
pub struct Call<O, E> {
    /// Or why its values cannot be written as JSON.
    pub(super) request: Result<SendRequest, String>,
    pub(super) handler: ReplyHandler<O, E>,
}

/// Turns the agent's reply into the call's result.
pub(super) struct ReplyHandler<O, E> {
    pub connection: Connection,
    pub conclude: Conclude<O, E>,
    /// Whether the skill answers with a direct message. Nothing is stored then, so a resend would run it again.
    pub is_reply: bool,
    /// The mark of the pause that the call answers.
    pub past: Option<String>,
    pub first_message: FirstMessage,
}

impl<O: 'static, E: Send + 'static> Call<O, E> {
    /// Sets the message's id, so that the call can be made again after your own process restarts, and still run once.
    ///
    /// Use a UUID. A server with no authenticator does not know any other id again, so the client never resends one
    /// by itself.
    pub fn message_id(self, id: impl Into<String>) -> Self {
        self.edit(|message| message.message_id = id.into())
    }

    /// Starts the task in this conversation.
    pub fn in_context(self, context_id: impl Into<String>) -> Self {
        self.edit(|message| message.context_id = Some(context_id.into()))
    }

    /// Names an earlier task, for [`Context::referenced_tasks`](crate::Context::referenced_tasks).
    pub fn referencing(self, task_id: impl Into<String>) -> Self {
        self.edit(|message| message.reference_task_ids.push(task_id.into()))
    }

    /// Adds a file, for [`Context::files`](crate::Context::files).
    pub fn attach(self, file: impl Into<Part>) -> Self {
        self.edit(|message| message.parts.push(file.into()))
    }

    /// Adds an entry to [`Context::metadata`](crate::Context::metadata).
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        if let Ok(request) = &mut self.request {
            request.metadata.insert(key.into(), value.into());
        }
        self
    }

    /// Says that a person gave this answer, as a pause for a `person` requires.
    pub fn by_person(self) -> Self {
        self.edit(|message| message.parts.iter_mut().for_each(Part::mark_as_persons))
    }

    /// Sends the call, and gives its progress and artifacts as they happen.
    pub async fn stream(self) -> Result<Updates<O, E>, CallError<E>> {
        let Self { request, handler } = self;
        let mut request = request.map_err(CallError::Unexpected)?;
        let events = handler.connection.send_streaming(&mut request, !handler.is_reply).await?;
        Ok(Updates { events, handler: handler.having_sent(request), opening: None, has_moved: false })
    }

    fn edit(mut self, edit: impl FnOnce(&mut Message)) -> Self {
        if let Ok(SendRequest { message: Some(message), .. }) = &mut self.request {
            edit(message);
        }
        self
    }
}

impl<O: 'static, E: Send + 'static> IntoFuture for Call<O, E> {
    type Output = Result<O, CallError<E>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let Self { request, handler } = self;
            let mut request = request.map_err(CallError::Unexpected)?;
            let reply = handler.connection.send(&mut request, !handler.is_reply).await?;
            handler.having_sent(request).handle(reply).await
        })
    }
}

impl<O, E: Send + 'static> ReplyHandler<O, E> {
    fn having_sent(mut self, request: SendRequest) -> Self {
        if self.past.is_none() {
            self.first_message = request.message.map(Arc::new);
        }
        self
    }

    async fn handle(self, mut reply: Event) -> Result<O, CallError<E>> {
        let Self { connection, conclude, past, first_message, .. } = self;
        if let Event::Task(task) = reply {
            refuse_bad_answer(&task)?;
            let id = task.id.clone();
            reply = Event::Task(
                connection.settled(task, past.as_deref()).await.map_err(|error| error.after_starting(Some(&id)))?,
            );
        }
        conclude(connection, reply, first_message)
    }
}

/// The events of a call until its task pauses or ends, from [`Call::stream`].
///
/// ```
/// # use a2a_runtime::client::{Call, CallError};
/// # async fn follow<E: Send + 'static>(call: Call<String, E>) -> Result<String, CallError<E>> {
/// let mut updates = call.stream().await?;
/// while let Some(event) = updates.next().await? {
///     println!("{event:?}");
/// }
/// updates.finish().await
/// # }
/// ```
pub struct Updates<O, E> {
    events: Events<E>,
    handler: ReplyHandler<O, E>,
    opening: Option<Event>,
    has_moved: bool,
}

impl<O, E: Send + 'static> Updates<O, E> {
    /// The next event. The first is the task itself, or a direct reply.
    pub async fn next(&mut self) -> Result<Option<Event>, CallError<E>> {
        let task_id = self.opening.as_ref().and_then(task_id_in).map(String::from);
        let next = self.events.try_next().await.map_err(|error| error.after_starting(task_id.as_deref()));
        let Some(event) = next? else { return Ok(None) };
        self.has_moved = self.opening.is_some();
        self.opening.get_or_insert_with(|| event.clone());
        Ok(Some(event))
    }

    /// Skips the events that are left, and gives what awaiting the call would have.
    pub async fn finish(mut self) -> Result<O, CallError<E>> {
        while self.next().await?.is_some() {}
        let Self { handler, opening, has_moved, .. } = self;
        let opening = opening.ok_or_else(|| CallError::transport("the stream ended early"))?;
        // Another toolkit may open the stream of an answer with an update.
        let reply = match task_id_in(&opening).filter(|_| has_moved || !matches!(opening, Event::Task(_))) {
            Some(id) => Event::Task(handler.connection.get(id).await.map_err(|error| error.after_starting(Some(id)))?),
            None => opening,
        };
        handler.handle(reply).await
    }
}

fn task_id_in(event: &Event) -> Option<&str> {
    match event {
        Event::Task(task) => Some(&task.id),
        Event::StatusUpdate(update) => Some(&update.task_id),
        Event::ArtifactUpdate(update) => Some(&update.task_id),
        Event::Message(_) => None,
    }
}

impl<O, E> fmt::Debug for Call<O, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("request", &self.request).finish_non_exhaustive()
    }
}

impl<O, E> fmt::Debug for Updates<O, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Updates").field("opening", &self.opening).finish_non_exhaustive()
    }
}
