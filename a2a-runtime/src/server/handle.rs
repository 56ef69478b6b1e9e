//! The host's way into its own server.

use super::app::App;
use crate::agent::signal::Signal;
use crate::engine::erasure::{self, Erasure};
use crate::engine::operations::{self, Sent, to_task};
use crate::engine::{self, Happening, OverviewFilter, OverviewSearch, Reservation};
use crate::machine::access::Actor;
use crate::protocol::{Error, ErrorKind, ListRequest, Message, Pause, Role, SendRequest, Task, TaskPage, TaskRequest};
use crate::random;
use crate::task::overview::Overview;
use serde::Serialize;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};
use tracing::Instrument;

/// Lists, answers, cancels and erases any caller's tasks, and sets signals, in process. From [`Server::handle`](crate::Server::handle).
///
/// ```no_run
/// use a2a_runtime::protocol::PauseKind;
/// use a2a_runtime::{Decision, Handle, Happening};
///
/// async fn approve_for_staff(handle: Handle) {
///     let mut follower = handle.follow();
///     while let Some(happening) = follower.next().await {
///         if let Happening::Paused { pause, owner, .. } = happening
///             && pause.kind == PauseKind::Approval
///             && owner.has_scope("staff")
///         {
///             let answered = handle.answer(&pause, Decision { granted: true, reason: None }).await;
///             println!("{answered:?}");
///         }
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Handle {
    pub(super) started: watch::Receiver<Option<Arc<App>>>,
    pub(super) happenings: broadcast::WeakSender<Happening>,
}

impl Handle {
    async fn app(&self) -> Result<Arc<App>, Error> {
        let started = self.started.clone().wait_for(Option::is_some).await.ok().and_then(|app| app.clone());
        started.ok_or_else(|| ErrorKind::Unavailable.because("The server did not start."))
    }

    /// Where the server listens. `None` if it did not start, or is a router.
    pub async fn address(&self) -> Option<SocketAddr> {
        self.app().await.ok()?.address
    }

    /// A page of every caller's tasks.
    pub async fn list(&self, request: ListRequest) -> Result<TaskPage, Error> {
        operations::list(&self.app().await?.engine, &Actor::Host, &mut Reservation::default(), request).await?.decode()
    }

    /// One task.
    pub async fn get(&self, task_id: &str) -> Result<Task, Error> {
        let request = TaskRequest { id: task_id.into(), ..TaskRequest::default() };
        to_task(operations::get(&self.app().await?.engine, &Actor::Host, &mut Reservation::default(), request).await?)
    }

    /// Answers a pause, whoever it waits for, and returns once the task has paused again, begun to wait or ended.
    ///
    /// A wrong answer, or one to a pause that is over, is an error and changes nothing.
    pub async fn answer(&self, pause: &Pause, answer: impl Serialize) -> Result<Task, Error> {
        let answer = crate::agent::json::write(&answer).map_err(|cause| Error::invalid("answer", cause))?;
        let (task_id, parts) = (Some(pause.task_id.clone()), pause.parts_of_answer(answer));
        let message = Some(Message {
            message_id: random::id().to_string(),
            role: Role::User,
            task_id,
            parts,
            ..Message::default()
        });
        let engine = self.app().await?.engine.clone();
        let request = SendRequest { message, ..SendRequest::default() };
        match spawned(async move {
            operations::send(&engine, Actor::Host.into(), &mut Reservation::default(), request).await
        })
        .await?
        {
            Sent::Task { task } => to_task(*task),
            Sent::BadAnswer { problem, .. } => {
                Err(ErrorKind::InvalidParams.because(format!("The answer was not accepted: {problem}.")))
            }
            Sent::Reply { .. } => Err(ErrorKind::Internal.because("An answer gave no task.")),
        }
    }

    /// Cancels a task that has not ended.
    pub async fn cancel(&self, task_id: &str) -> Result<Task, Error> {
        let (engine, request) =
            (self.app().await?.engine.clone(), TaskRequest { id: task_id.into(), ..TaskRequest::default() });
        to_task(
            spawned(
                async move { operations::cancel(&engine, &Actor::Host, &mut Reservation::default(), request).await },
            )
            .await?,
        )
    }

    /// How the tasks that a filter matches stand. They come by state, and the latest first within each.
    ///
    /// ```
    /// # use a2a_runtime::{BoxError, Handle, OverviewFilter, Who};
    /// # async fn remind(handle: Handle) -> Result<(), BoxError> {
    /// let mut waiting = handle.overviews(OverviewFilter { who: Some(Who::scope("manager")), ..OverviewFilter::default() });
    /// while let Some(task) = waiting.next().await? {
    ///     println!("{} has waited since {}", task.task_id, task.since);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn overviews(&self, filter: OverviewFilter) -> Overviews {
        Overviews { handle: self.clone(), search: OverviewSearch::new(filter) }
    }

    /// Deletes all that is stored of a task. One that has not ended is canceled first.
    ///
    /// It waits up to `wait` for the task's clean-ups. A task that does not exist is no error, so the call can be repeated.
    pub async fn erase_task(&self, task_id: &str, wait: Duration) -> Result<Erasure, Error> {
        let engine = self.app().await?.engine.clone();
        let task = operations::task_id(&engine, "id", task_id)?;
        spawned(async move { erasure::of_task(&engine, task, wait).await }).await
    }

    /// The same for all tasks of the caller with this id. It does not keep that caller from starting new ones.
    pub async fn erase_caller(&self, caller_id: &str, wait: Duration) -> Result<Erasure, Error> {
        let (engine, id) = (self.app().await?.engine.clone(), caller_id.to_owned());
        if id.is_empty() {
            return Err(Error::invalid(
                "caller_id",
                "is empty; anonymous callers' tasks can only be erased one by one",
            ));
        }
        spawned(async move { erasure::of_caller(&engine, &id, wait).await }).await
    }

    /// Sets a signal. It is on disk when this returns, and each task that waits for it, now or later, then goes on.
    ///
    /// Returns `false` if it was set already. That changes nothing, whatever the value.
    pub async fn signal<T: Serialize>(&self, signal: Signal<T>, value: T) -> Result<bool, Error> {
        let value = crate::agent::json::write(&value).map_err(|cause| Error::invalid("value", cause))?;
        engine::set_signal(&self.app().await?.engine, signal.key(), value).await
    }

    /// For tests: waits until no step or clean-up is running here, and none is due.
    pub async fn idle(&self) -> Result<(), Error> {
        Ok(engine::until_idle(&self.app().await?.engine).await.map(drop)?)
    }

    /// For tests: moves the server's [`ManualClock`](crate::ManualClock) forward, and waits until the server is
    /// [idle](Self::idle). The clock stops at each time at which something is due, so loops and retries run as they would.
    pub async fn advance(&self, duration: Duration) -> Result<(), Error> {
        engine::advance(&self.app().await?.engine, duration).await
    }

    /// The pauses, evidence and endings that this server commits from now on. Other replicas tell their own hosts.
    pub fn follow(&self) -> Follower {
        let happenings = self.happenings.upgrade().unwrap_or_else(|| broadcast::Sender::new(1));
        Follower { handle: self.clone(), happenings: happenings.subscribe() }
    }

    /// Shuts the server down gracefully, and returns once its store is closed.
    pub async fn shut_down(&self) {
        if let Ok(app) = self.app().await {
            app.shut_down().await;
        }
    }
}

/// A call does its task's work while it waits. That must not stall if the host stops polling the call.
async fn spawned<T: Send + 'static>(call: impl Future<Output = Result<T, Error>> + Send + 'static) -> Result<T, Error> {
    let failed = |_| ErrorKind::Internal.because("The agent failed with an internal error.");
    tokio::spawn(call.in_current_span()).await.map_err(failed)?
}

/// The tasks that [`Handle::overviews`] finds. One that changes meanwhile can be missed, or come twice.
pub struct Overviews {
    handle: Handle,
    search: OverviewSearch,
}

impl Overviews {
    /// The next, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Overview>, Error> {
        Ok(self.search.next(&self.handle.app().await?.engine).await?)
    }
}

/// What happens in a server, from [`Handle::follow`].
pub struct Follower {
    handle: Handle,
    happenings: broadcast::Receiver<Happening>,
}

impl Follower {
    /// The next happening, or `None` once the server has shut down.
    pub async fn next(&mut self) -> Option<Happening> {
        let app = self.handle.app().await.ok()?;
        tokio::select! {
            biased;
            received = self.happenings.recv() => match received {
                Ok(happening) => Some(happening),
                Err(RecvError::Lagged(missed)) => Some(Happening::Missed(missed)),
                Err(RecvError::Closed) => None,
            },
            () = app.connections.wait() => None,
        }
    }
}
