//! A connection as the peer that a server's tasks delegate to.

use super::interface::Operation;
use super::transport::ReplyLimits;
use super::{CallError, Connection};
use crate::causes::causes;
use crate::engine::{Link, Peer, Trouble, is_for_credentials};
use crate::protocol::{ErrorKind, Event, Message, SendRequest, Task, TaskPage};
use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::convert::Infallible;

impl From<Connection> for Peer {
    fn from(mut connection: Connection) -> Self {
        if connection.rpc.limits == ReplyLimits::NONE {
            connection.rpc.limits = ReplyLimits::DEFAULT;
        }
        Self::new(PeerLink(connection))
    }
}

struct PeerLink(Connection);

impl PeerLink {
    /// What is wrong with a card is never a reply to the request, which is then not sent.
    async fn request<T: DeserializeOwned>(&self, operation: Operation<'_>) -> Result<T, Trouble> {
        let interface = self.0.rpc.interface().await.map_err(not_sent)?;
        let (status, body) = self.0.rpc.exchange(&interface, operation).await.map_err(no_reply)?;
        interface.read(status, &body, matches!(operation, Operation::Send(_))).map_err(|error| {
            let problem = "The peer's reply is not one that A2A allows.".into();
            match interface.result::<Value, Infallible>(status, &body) {
                // What cannot be read may be gone by the time that the task has ended.
                Ok(task) if matches!(operation, Operation::Get(..)) && is_at_work(&task) => Trouble::BrokeOff(problem),
                Ok(_) => Trouble::Unreadable(problem),
                Err(_) => no_result(status, error),
            }
        })
    }
}

#[async_trait::async_trait]
impl Link for PeerLink {
    async fn recognizes(&self, message: &Message) -> Result<bool, Trouble> {
        match self.0.rpc.card().await {
            Ok(card) => Ok(card.recognizes(message)),
            Err(CallError::Refused(refusal)) if is_for_credentials(&refusal) => Err(Trouble::Refused(refusal)),
            Err(error) => Err(not_sent(error)),
        }
    }

    async fn send(&self, request: &SendRequest) -> Result<Event, Trouble> {
        self.request(Operation::Send(request)).await
    }

    async fn get(&self, task: &str) -> Result<Task, Trouble> {
        self.request(Operation::Get(task, Some(1))).await
    }

    async fn follow(&self, task: &str, past: Option<&str>) {
        _ = self.0.follow::<Infallible>(task, past).await;
    }

    async fn cancel(&self, task: &str) -> Result<(), Trouble> {
        self.request::<Task>(Operation::Cancel(task)).await.map(drop)
    }

    async fn tasks_in(&self, context: &str) -> Result<Vec<String>, Trouble> {
        let page: TaskPage = self.request(Operation::List(&json!({"contextId": context, "historyLength": 0}))).await?;
        // An agent that ignores the filter must not have all of its tasks canceled.
        Ok(page.tasks.into_iter().filter(|task| task.context_id == context).map(|task| task.id).collect())
    }
}

/// In the spelling of either version.
fn is_at_work(task: &Value) -> bool {
    let state = task["status"]["state"].as_str();
    matches!(state, Some("TASK_STATE_SUBMITTED" | "TASK_STATE_WORKING" | "submitted" | "working"))
}

fn not_sent(error: CallError) -> Trouble {
    Trouble::NotSent(causes(&error))
}

fn no_reply(error: CallError) -> Trouble {
    match error {
        CallError::Transport(ref cause) if cause.downcast_ref().is_some_and(reqwest::Error::is_connect) => {
            not_sent(error)
        }
        CallError::Refused(refusal) => Trouble::Refused(refusal),
        CallError::Unexpected(text) => Trouble::Unreadable(text),
        other => Trouble::BrokeOff(causes(&other)),
    }
}

/// The causes are logged, so they have none of the reply's words.
fn no_result(status: StatusCode, error: CallError) -> Trouble {
    let not_the_agents = || format!("HTTP {status}, with a reply that is not an agent's");
    match (error, status.as_u16()) {
        (CallError::Refused(refusal), _) => match refusal.kind {
            ErrorKind::Unavailable | ErrorKind::OverQuota => Trouble::NotSent(refusal.kind.reason().into()),
            ErrorKind::Internal => Trouble::BrokeOff(refusal.kind.reason().into()),
            _ => Trouble::Refused(refusal),
        },
        (CallError::Interrupted(error), _) => Trouble::BrokeOff(error.kind.reason().into()),
        // A gateway's own page, as while the peer is being deployed.
        (_, 301 | 307 | 308 | 404 | 405) => Trouble::NotSent(not_the_agents()),
        (CallError::Unexpected(text), 400 | 415 | 422) => Trouble::Refused(ErrorKind::InvalidParams.because(text)),
        _ => Trouble::BrokeOff(not_the_agents()),
    }
}
