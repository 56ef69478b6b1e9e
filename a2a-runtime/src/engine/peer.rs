//! Another agent that tasks may delegate to, and one leg's share of a visit to it.

use crate::machine::visit::Report;
use crate::protocol::{Configuration, Error, ErrorKind, Event, Message, SendRequest, Task};
use crate::task::delegation::{Leg, LegState};
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// How long a visit waits for a task that has just been sent, so that a quick one needs no poll.
const A_MOMENT: Duration = Duration::from_secs(1);
/// The requests to one peer that are open at once, and how many of them may be waiting for such a task.
const MOST_REQUESTS: usize = 128;
const MOST_WAITING: usize = 64;
/// How many more wait for their turn at a peer that is slow, and for how long. The rest wait in the store.
const MOST_QUEUED: usize = 128;
const LONGEST_QUEUE: Duration = Duration::from_secs(5);

/// An agent that tasks may delegate to. A `Connection` converts into one.
pub struct Peer {
    pub(super) link: Box<dyn Link>,
    requests: Semaphore,
    queue: Semaphore,
    waiting: Semaphore,
}

/// Why a request to a peer gave nothing.
pub enum Trouble {
    /// The peer has certainly not got it.
    NotSent(String),
    /// The peer may have.
    BrokeOff(String),
    Refused(Error),
    /// The reply is too large, or is not one of A2A.
    Unreadable(String),
}

/// The requests that a delegation makes. Each is bounded in time and size, and none is repeated.
#[async_trait::async_trait]
pub trait Link: Send + Sync {
    /// Whether the peer's card says that it would know this message again.
    async fn recognizes(&self, message: &Message) -> Result<bool, Trouble>;
    async fn send(&self, request: &SendRequest) -> Result<Event, Trouble>;
    async fn get(&self, task: &str) -> Result<Task, Trouble>;
    /// Waits until a task has ended or paused, past the pause with this mark. It may return earlier.
    async fn follow(&self, task: &str, past: Option<&str>);
    async fn cancel(&self, task: &str) -> Result<(), Trouble>;
    /// The ids of the tasks in a context.
    async fn tasks_in(&self, context: &str) -> Result<Vec<String>, Trouble>;
}

impl Peer {
    #[cfg(feature = "client")]
    pub(crate) fn new(link: impl Link + 'static) -> Self {
        let [requests, queue, waiting] = [MOST_REQUESTS, MOST_QUEUED, MOST_WAITING].map(Semaphore::new);
        Self { link: Box::new(link), requests, queue, waiting }
    }

    /// Does some work once it is this caller's turn at the peer. `None` if that takes too long.
    pub(super) async fn in_turn<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let queued = self.queue.try_acquire().ok()?;
        let _turn = timeout(LONGEST_QUEUE, self.requests.acquire()).await.ok()?;
        drop(queued);
        Some(work.await)
    }

    /// Sends the leg's message, which is in its slot, or else asks how its task stands.
    pub(super) async fn visit(&self, leg: &Leg, slot: &Value) -> Report {
        let visit = async {
            match (leg.has_message().then(|| Message::deserialize(slot)), leg.task_id()) {
                (Some(Ok(message)), _) => self.send(leg, message).await,
                (None, Some(task)) => self.poll(leg, task).await,
                _ => Report::Unreadable("What is stored of the call cannot be read.".into()),
            }
        };
        self.in_turn(visit).await.unwrap_or(Report::NoNews)
    }

    async fn send(&self, leg: &Leg, message: Message) -> Report {
        let (mut is_in_doubt, is_answer) = (leg.state == LegState::InDoubt, leg.task.is_some());
        let is_recognized = match self.link.recognizes(&message).await {
            Ok(is_recognized) => is_recognized,
            Err(Trouble::Refused(error)) if !is_in_doubt && !is_answer => return refused(leg, error),
            Err(trouble) => return no_news(leg, &trouble),
        };
        // A second copy of an answer could meet the peer's next question.
        let may_repeat = is_recognized || (leg.may_repeat && !is_answer);
        if is_in_doubt && !may_repeat {
            return Report::UnknownFate;
        }
        // Another toolkit may keep its result in its last message alone.
        let configuration = Configuration { history_length: Some((!is_recognized).into()), ..Configuration::default() };
        let mut request = SendRequest { message: Some(message), configuration, ..SendRequest::default() };
        // A peer that knows the message again can be left waiting, and then be asked for the task by a resend.
        let waiting = self.waiting.try_acquire().ok().filter(|_| is_recognized);
        let first = if waiting.is_some() { timeout(A_MOMENT, self.link.send(&request)).await.ok() } else { None };
        let sent = match first {
            Some(sent) => sent,
            None => {
                is_in_doubt |= waiting.is_some();
                request.configuration.return_immediately = true;
                self.link.send(&request).await
            }
        };
        let trouble = match sent {
            Ok(reply) => return Report::Reply { reply: reply.into(), may_end_soon: waiting.is_none() },
            Err(trouble) => trouble,
        };
        match (trouble, is_in_doubt) {
            (Trouble::Unreadable(cause), _) => Report::Unreadable(cause),
            (trouble @ Trouble::NotSent(_), false) => no_news(leg, &trouble),
            (trouble @ (Trouble::NotSent(_) | Trouble::BrokeOff(_)), _) => {
                no_news(leg, &trouble);
                if may_repeat { Report::InDoubt } else { Report::UnknownFate }
            }
            // That this copy is refused says nothing of an earlier one, unless the peer has looked for that.
            (Trouble::Refused(error), true) if !is_recognized || is_for_credentials(&error) => Report::UnknownFate,
            (Trouble::Refused(error), _) => refused(leg, error),
        }
    }

    async fn poll(&self, leg: &Leg, task: &str) -> Report {
        if leg.next_visit == leg.since
            && let Ok(_waiting) = self.waiting.try_acquire()
        {
            _ = timeout(A_MOMENT, self.link.follow(task, leg.answered.as_deref())).await;
        }
        match self.link.get(task).await {
            Ok(task) => Report::Reply { reply: Event::Task(task).into(), may_end_soon: false },
            Err(Trouble::Refused(error)) if error.kind == ErrorKind::TaskNotFound => Report::Gone,
            Err(Trouble::Unreadable(cause)) => Report::Unreadable(cause),
            Err(trouble) => no_news(leg, &trouble),
        }
    }
}

pub fn is_for_credentials(error: &Error) -> bool {
    [ErrorKind::Unauthenticated, ErrorKind::Forbidden].contains(&error.kind)
}

impl Trouble {
    /// For the log. A peer's own words are left out, since they can quote the call.
    pub(super) fn cause(&self) -> &str {
        match self {
            Self::NotSent(cause) | Self::BrokeOff(cause) | Self::Unreadable(cause) => cause,
            Self::Refused(error) => error.kind.reason(),
        }
    }
}

fn refused(leg: &Leg, error: Error) -> Report {
    let reason = error.message.clone();
    no_news(leg, &Trouble::Refused(error));
    Report::Refused(reason)
}

fn no_news(leg: &Leg, trouble: &Trouble) -> Report {
    tracing::warn!(peer = leg.peer, "a call of a peer failed: {:?}", trouble.cause());
    Report::NoNews
}
