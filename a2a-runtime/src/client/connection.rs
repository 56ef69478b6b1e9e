use super::card::is_plain_http;
use super::interface::Operation;
use super::message::{answer_request, refuse_bad_answer};
use super::rpc::{Events, Rpc};
use super::transport::{ReplyLimits, Transport};
use super::{CallError, resend};
use crate::protocol::{ErrorKind, Event, ListRequest, Pause, SendRequest, Task, TaskPage, TaskState};
use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::{Stream, StreamExt, TryStreamExt};
use http::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::Url;
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt;
use std::time::Duration;
#[cfg(feature = "server")]
use {
    crate::agent::Agent,
    crate::server::{ServeError, Server, handle::Handle},
};

/// Between two looks at a task that cannot be followed by a stream.
const POLLS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(5))
    .without_max_times();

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
    /// To any A2A agent. It reads the card at this URL, or under it, and picks a binding: 1.0 over JSON-RPC or REST, or 0.3.
    ///
    /// Replies are bounded by [`Self::with_limits`], and redirects are never followed.
    pub async fn discover(url: &str) -> Result<Self, CallError> {
        let connection = Self::discover_later(url)?;
        connection.rpc.card().await?;
        Ok(connection)
    }

    /// Like [`Self::discover`], but the card is read when it is first needed. Use this for a peer that may be down when
    /// your server starts, or whose card needs credentials.
    pub fn discover_later(url: &str) -> Result<Self, CallError> {
        Ok(Self::over(Rpc::new(Transport::http()?, parse(url)?, true)))
    }

    /// To the JSON-RPC endpoint of an agent of this toolkit. Nothing is sent yet, and redirects are never followed.
    pub fn http(endpoint: &str) -> Result<Self, CallError> {
        let url = Url::parse(endpoint).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| CallError::Unexpected("The endpoint must be an http or https URL.".into()))?;
        Ok(Self::over(Rpc::new(Transport::http()?, url, false)))
    }

    fn over(rpc: Rpc) -> Self {
        Self {
            rpc,
            #[cfg(feature = "server")]
            handle: None,
        }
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
        let endpoint = Url::parse("http://localhost/a2a").expect("a fixed URL is valid");
        let server = configure(server).path(endpoint.path());
        let (handle, transport) = (Some(server.handle()), Transport::InProcess(server.router().await?));
        Ok(Self { handle, rpc: Rpc::new(transport, endpoint, false) })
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

    /// The same connection, whose credentials may also go to this origin, if the agent's card sends requests there.
    pub fn trusting(&self, origin: &str) -> Result<Self, CallError> {
        let mut connection = self.clone();
        connection.rpc.trusted.push(parse(origin)?);
        Ok(connection)
    }

    /// The same connection, on which a reply has at most so many bytes and takes at most so long. For a stream, these hold
    /// for each event and for each silence.
    ///
    /// They are 16 MiB and 30 seconds for an agent that was discovered, and for any peer. Otherwise there are none.
    pub fn with_limits(&self, bytes: usize, time: Duration) -> Self {
        let mut connection = self.clone();
        connection.rpc.limits = ReplyLimits { bytes, time };
        connection
    }

    /// The agent's public card. It is read again once it is five minutes old.
    pub async fn card(&self) -> Result<Value, CallError> {
        Ok(self.rpc.card().await?.json.clone())
    }

    /// The card that the agent gives to this caller, which also has the skills that need a scope.
    pub async fn extended_card(&self) -> Result<Value, CallError> {
        let interface = self.rpc.interface().await?;
        let (status, body) = self.rpc.exchange(&interface, Operation::ExtendedCard).await?;
        interface.result(status, &body)
    }

    /// A task as it stands, with its artifacts and history.
    pub async fn task(&self, task_id: &str) -> Result<Task, CallError> {
        self.get(task_id).await
    }

    /// A page of this caller's tasks. An agent of A2A 0.3 has no lists.
    pub async fn list(&self, request: ListRequest) -> Result<TaskPage, CallError> {
        let mut params = json!(request);
        if let Value::Object(params) = &mut params {
            params.retain(|_, value| !value.is_null() && *value != false && *value != TaskState::Unspecified.as_str());
        }
        self.rpc.request(Operation::List(&params)).await
    }

    /// The events of a task that has not ended, from how it now stands to its end.
    pub async fn subscribe(
        &self,
        task_id: &str,
    ) -> Result<impl Stream<Item = Result<Event, CallError>> + Send + Unpin + use<>, CallError> {
        self.rpc.events(Operation::Subscribe(task_id)).await
    }

    /// Cancels a task that has not ended.
    pub async fn cancel(&self, task_id: &str) -> Result<Task, CallError> {
        self.rpc.request(Operation::Cancel(task_id)).await
    }

    /// Answers a pause that another call met: one of another caller's task, as its approver, or one from before a restart.
    ///
    /// An approver learns only that the task has gone on. Its owner gets the rest from [`Paused::wait`](super::Paused::wait).
    pub async fn answer(&self, pause: &Pause, answer: impl Serialize) -> Result<Task, CallError> {
        let mut request = answer_request(pause, &answer).map_err(CallError::Unexpected)?;
        let Event::Task(task) = self.send(&mut request, true).await? else {
            return Err(CallError::Unexpected("The answer gave no task.".into()));
        };
        refuse_bad_answer(&task)?;
        if pause.is_for_approver {
            return Ok(task);
        }
        self.settled(task, Some(&pause.mark)).await.map_err(|error| error.after_starting(Some(&pause.task_id)))
    }

    /// `is_stored` says whether the server keeps a record of the call, by which it knows a resend.
    pub(super) async fn send<E>(&self, request: &mut SendRequest, is_stored: bool) -> Result<Event, CallError<E>> {
        // A reply that waited for the task's end could not be bounded in time.
        request.configuration.return_immediately = self.rpc.limits.time != Duration::MAX;
        let may_resend = is_stored && self.may_resend(request).await?;
        resend::send(may_resend, || self.rpc.request(Operation::Send(request)))
            .await
            .map_err(|error| self.after_sending(error))
    }

    /// An agent that does not stream gives one event.
    pub(super) async fn send_streaming<E: Send + 'static>(
        &self,
        request: &mut SendRequest,
        is_stored: bool,
    ) -> Result<Events<E>, CallError<E>> {
        if !self.streams().await? {
            return Ok(futures_util::stream::iter([Ok(self.send(request, is_stored).await?)]).boxed());
        }
        let may_resend = is_stored && self.may_resend(request).await?;
        let events = resend::send(may_resend, || self.rpc.events(Operation::SendStreaming(request))).await;
        events.map_err(|error| self.after_sending(error))
    }

    /// Another toolkit does not promise that an internal error has changed nothing.
    fn after_sending<E>(&self, error: CallError<E>) -> CallError<E> {
        match error {
            CallError::Refused(error) if self.rpc.is_discovered && error.kind == ErrorKind::Internal => {
                CallError::Interrupted(error)
            }
            other => other,
        }
    }

    async fn may_resend<E>(&self, request: &SendRequest) -> Result<bool, CallError<E>> {
        let Some(message) = request.message.as_ref().filter(|_| resend::is_recognized(request)) else {
            return Ok(false);
        };
        Ok(!self.rpc.is_discovered || self.rpc.card().await?.recognizes(message))
    }

    async fn streams<E>(&self) -> Result<bool, CallError<E>> {
        Ok(!self.rpc.is_discovered || self.rpc.card().await?.streams())
    }

    pub(super) async fn get<E>(&self, task_id: &str) -> Result<Task, CallError<E>> {
        self.rpc.request(Operation::Get(task_id, None)).await
    }

    /// Waits until a task has ended or is at a pause, other than the one with the mark `past`.
    pub(super) async fn settled<E: Send + 'static>(
        &self,
        mut task: Task,
        past: Option<&str>,
    ) -> Result<Task, CallError<E>> {
        let mut delays = POLLS.build();
        while !is_settled(&task, past) {
            let followed = self.follow(&task.id, past).await;
            match followed {
                // It may have ended already. Another toolkit may also end a stream, or fall silent, at any time.
                Err(CallError::Refused(_)) | Ok(()) => {}
                Err(_) if self.rpc.is_discovered => {}
                Err(error) => return Err(error),
            }
            task = self.get(&task.id).await?;
            if let Some(delay) = delays.next().filter(|_| !is_settled(&task, past)) {
                tokio::time::sleep(delay).await;
            }
        }
        Ok(task)
    }

    /// Follows a task's stream, if the agent has streams, until the task is settled.
    pub(super) async fn follow<E: Send + 'static>(
        &self,
        task_id: &str,
        past: Option<&str>,
    ) -> Result<(), CallError<E>> {
        if !self.streams().await? {
            return Ok(());
        }
        let (mut events, mut task) = (self.rpc.events(Operation::Subscribe(task_id)).await?, Task::default());
        while !is_settled(&task, past) {
            match events.try_next().await?.ok_or_else(|| CallError::transport("the stream ended early"))? {
                Event::Task(now) => task = now,
                Event::StatusUpdate(update) => task.status = update.status,
                Event::ArtifactUpdate(_) | Event::Message(_) => {}
            }
        }
        Ok(())
    }
}

fn is_settled(task: &Task, past: Option<&str>) -> bool {
    task.status.state.is_terminal() || task.pause().is_some_and(|pause| !pause.is_marked(past))
}

fn parse(url: &str) -> Result<Url, CallError> {
    let problem =
        || CallError::Unexpected("An agent's URL must begin with http:// or https://, and name no user.".into());
    Url::parse(url.trim()).ok().filter(is_plain_http).ok_or_else(problem)
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "server")]
        if self.handle.is_some() {
            return f.write_str("Connection(in process)");
        }
        write!(f, "Connection({})", self.rpc.url.origin().ascii_serialization())
    }
}
