use super::message::{answer_request, refuse_bad_answer};
use super::rpc::{Rpc, Transport};
use super::{CallError, resend};
use crate::protocol::{ErrorKind, Event, Pause, SendRequest, Task};
use futures_util::TryStreamExt;
use http::header::{AUTHORIZATION, HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::json;
use std::fmt;
use std::time::Duration;
#[cfg(feature = "server")]
use {
    super::rpc::IN_PROCESS_PATH,
    crate::agent::Agent,
    crate::server::{ServeError, Server, handle::Handle},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// A connection to an agent, with one caller's credentials. It is cheap to clone.
///
/// ```
/// # use a2a_runtime::client::{CallError, Connection};
/// # fn connect(token: &str) -> Result<Connection, CallError> {
/// Connection::http("https://shop.example.com/a2a")?.with_bearer(token)
/// # }
/// ```
#[derive(Clone)]
pub struct Connection {
    pub(super) rpc: Rpc,
    #[cfg(feature = "server")]
    handle: Option<Handle>,
}

impl Connection {
    /// To the JSON-RPC endpoint at this URL. Nothing is sent yet, and redirects are never followed.
    pub fn http(endpoint: &str) -> Result<Self, CallError> {
        let url = reqwest::Url::parse(endpoint).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| CallError::Unexpected("The endpoint must be an http or https URL.".into()))?;
        // A redirect would carry a key in a header of the host's own to another server.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = client.connect_timeout(CONNECT_TIMEOUT).build().map_err(CallError::transport)?;
        Ok(Self {
            rpc: Rpc::new(Transport::Http(client, url)),
            #[cfg(feature = "server")]
            handle: None,
        })
    }

    /// Starts the agent in this process, with no socket and a memory store. No `A2A_*` variable of the server counts.
    ///
    /// It needs the feature `server`, which is on by default.
    #[cfg(feature = "server")]
    pub async fn in_process(agent: impl Agent) -> Result<Self, ServeError> {
        Self::in_process_with(agent, |server| server).await
    }

    /// Like [`Self::in_process`], with the settings that `configure` adds: an authenticator, a budget or a store, say.
    #[cfg(feature = "server")]
    pub async fn in_process_with(
        agent: impl Agent,
        configure: impl FnOnce(Server) -> Server,
    ) -> Result<Self, ServeError> {
        let server = Server::new(agent).without_environment().store_url("memory");
        let server = configure(server).path(IN_PROCESS_PATH);
        Ok(Self { handle: Some(server.handle()), rpc: Rpc::new(Transport::InProcess(server.router().await?)) })
    }

    /// The handle of an agent that runs in this process, with which a test sets signals and moves the clock.
    #[cfg(feature = "server")]
    pub fn handle(&self) -> Option<Handle> {
        self.handle.clone()
    }

    /// The same connection, for the caller with this bearer token.
    pub fn with_bearer(&self, token: &str) -> Result<Self, CallError> {
        self.with_header(AUTHORIZATION.as_str(), &format!("Bearer {}", token.trim()))
    }

    /// The same connection, with this header on every request. Its value is treated as a secret.
    pub fn with_header(&self, name: &str, value: &str) -> Result<Self, CallError> {
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(CallError::Unexpected(format!(
                "The header {name:?} holds a character that HTTP cannot carry."
            )));
        };
        value.set_sensitive(true);
        let mut connection = self.clone();
        connection.rpc.headers.insert(header, value);
        Ok(connection)
    }

    /// A task as it stands, with its artifacts and history.
    pub async fn task(&self, task_id: &str) -> Result<Task, CallError> {
        self.get(task_id).await
    }

    /// Cancels a task that has not ended.
    pub async fn cancel(&self, task_id: &str) -> Result<Task, CallError> {
        self.rpc.request("CancelTask", json!({"id": task_id})).await
    }

    /// Answers a pause that another call met: one of another caller's task, as its approver, or one from before a restart.
    ///
    /// An approver learns only that the task has gone on. Its owner gets the rest from [`Paused::wait`](super::Paused::wait).
    pub async fn answer(&self, pause: &Pause, answer: impl Serialize) -> Result<Task, CallError> {
        let request = answer_request(pause, &answer).map_err(CallError::Unexpected)?;
        match self.send(&request, true).await? {
            Event::Task(task) => refuse_bad_answer(&task).map(|()| task),
            _ => Err(CallError::Unexpected("The answer gave no task.".into())),
        }
    }

    /// `is_stored` says whether the server keeps a record of the call, by which it knows a resend.
    pub(super) async fn send<E>(&self, request: &SendRequest, is_stored: bool) -> Result<Event, CallError<E>> {
        resend::send(is_stored && resend::is_recognized(request), || self.rpc.request("SendMessage", json!(request)))
            .await
    }

    pub(super) async fn get<E>(&self, task_id: &str) -> Result<Task, CallError<E>> {
        self.rpc.request("GetTask", json!({"id": task_id})).await
    }

    /// Waits until a task has ended or is at a pause, other than the one whose effect id is `past`.
    pub(super) async fn settled<E: Send + 'static>(
        &self,
        mut task: Task,
        past: Option<&str>,
    ) -> Result<Task, CallError<E>> {
        let is_settled = |task: &Task| {
            task.status.state.is_terminal() || task.pause().is_some_and(|pause| Some(&*pause.effect_id) != past)
        };
        while !is_settled(&task) {
            match self.rpc.events("SubscribeToTask", json!({"id": task.id})).await {
                Ok(mut events) => {
                    while !is_settled(&task) {
                        match events.try_next().await?.ok_or_else(|| CallError::transport("the stream ended early"))? {
                            Event::Task(now) => task = now,
                            Event::StatusUpdate(update) => task.status = update.status,
                            Event::ArtifactUpdate(_) | Event::Message(_) => {}
                        }
                    }
                }
                Err(CallError::Refused(refusal)) if refusal.kind == ErrorKind::Unsupported => {
                    // It has ended already.
                    return self.get(&task.id).await;
                }
                Err(error) => return Err(error),
            }
            task = self.get(&task.id).await?;
        }
        Ok(task)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rpc.transport {
            Transport::Http(_, endpoint) => write!(f, "Connection({})", endpoint.origin().ascii_serialization()),
            #[cfg(feature = "server")]
            Transport::InProcess(_) => f.write_str("Connection(in process)"),
        }
    }
}
