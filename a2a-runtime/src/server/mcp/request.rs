//! One request of a client: who sent it, what its client can do, and the engine's operations on its behalf.

use super::sender::Sender;
use super::standing::Standing;
use crate::engine::operations::{self, Events, Origin, Sent, task_id, to_task};
use crate::engine::{Engine, Follower, Reservation};
use crate::lock;
use crate::machine::access::Actor;
use crate::protocol::{Configuration, Message, Part, Pause, Result, Role, SendRequest, Task, TaskRequest, TaskState};
use crate::random;
use crate::task::snapshot::View;
use http::request::Parts;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use std::sync::Arc;

pub struct Request<'a> {
    pub engine: &'a Arc<Engine>,
    pub context: RequestContext<RoleServer>,
    pub sender: Arc<Sender>,
    /// Whether it is of revision 2026-07-28 or later, in which a call returns to ask for input, and is then made again.
    pub is_stateless: bool,
    pub shows_forms: bool,
    pub follows_tasks: bool,
}

impl<'a> Request<'a> {
    pub fn new(engine: &'a Arc<Engine>, context: RequestContext<RoleServer>) -> Self {
        let over_http = || context.extensions.get::<Parts>()?.extensions.get();
        let sender: &Arc<Sender> = over_http().or(context.extensions.get()).expect("each transport names the sender");
        let is_stateless = context.protocol_version().is_some_and(|version| !version.has_initialize());
        let capabilities = context.client_capabilities().unwrap_or_default();
        Self {
            engine,
            sender: sender.clone(),
            is_stateless,
            follows_tasks: is_stateless && capabilities.supports_tasks(),
            shows_forms: capabilities.elicitation.is_some_and(|elicitation| elicitation.supports_form()),
            context,
        }
    }

    pub async fn send_streaming(&self, message: Message) -> Result<Events> {
        operations::send_streaming(self.engine, self.origin(), &mut self.take_memory(), send_request(message, true))
            .await
    }

    /// With a `follower`, which hears the task's id at once, it returns when the task pauses, waits or ends. With none, it
    /// returns when the message has been accepted.
    pub async fn send(&self, message: Message, follower: Option<Follower>) -> Result<Sent> {
        let (mut memory, request) = (self.take_memory(), send_request(message, follower.is_none()));
        let sent = operations::send(self.engine, Origin { follower, ..self.origin() }, &mut memory, request).await;
        *lock(&self.sender.memory) = Some(memory);
        sent
    }

    pub fn standing(&self, task: &Task) -> Standing {
        Standing::of_task(task, &self.sender.caller)
    }

    /// Whether a pause can be put as a form. That of a `transient` skill can go on only with the skill's arguments.
    pub fn can_show(&self, pause: &Pause, has_arguments: bool) -> bool {
        self.shows_forms && (!pause.needs_replay || has_arguments)
    }

    /// The task's status, and its artifacts unless it is still working. Its memory stays reserved for the reply.
    pub async fn get(&self, task: &str) -> Result<Task> {
        let (mut memory, task) = (self.take_memory(), task_id(self.engine, "id", task)?);
        let view = |state| View { artifacts: state != TaskState::Working, ..View::STATUS };
        let task = Box::pin(operations::get_by_state(self.engine, &self.actor(), &mut memory, task, view)).await?;
        *lock(&self.sender.memory) = Some(memory);
        to_task(task)
    }

    pub async fn subscribe(&self, task: &str) -> Result<Events> {
        let request = TaskRequest { id: task.into(), ..TaskRequest::default() };
        operations::subscribe(self.engine, &self.actor(), &mut self.reservation(), request, View::STATUS).await
    }

    pub async fn cancel(&self, task: &str) -> Result<()> {
        Box::pin(operations::cancel_only(self.engine, &self.actor(), task_id(self.engine, "id", task)?)).await
    }

    fn actor(&self) -> Actor {
        Actor::Caller(self.sender.caller.clone())
    }

    fn take_memory(&self) -> Reservation {
        lock(&self.sender.memory).take().unwrap_or_else(|| self.reservation())
    }

    fn reservation(&self) -> Reservation {
        self.engine.memory.reservation(&self.sender.caller)
    }

    fn origin(&self) -> Origin {
        let Sender { extensions, losses, .. } = &*self.sender;
        Origin { extensions: extensions.clone(), losses: losses.clone(), shows_evidence: false, ..self.actor().into() }
    }
}

/// MCP has no way to send a message again, so its id is not a UUID, for which the engine would keep a receipt.
pub fn message(parts: Vec<Part>) -> Message {
    Message { message_id: format!("mcp-{}", random::id()), role: Role::User, parts, ..Message::default() }
}

fn send_request(message: Message, return_immediately: bool) -> SendRequest {
    let configuration = Configuration { history_length: Some(0), return_immediately, ..Configuration::default() };
    SendRequest { message: Some(message), configuration, ..SendRequest::default() }
}
