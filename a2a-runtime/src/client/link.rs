//! A connection as the peer that a server's tasks delegate to.

use super::interface::Operation;
use super::transport::ReplyLimits;
use super::{CallError, Connection};
use crate::causes::causes;
use crate::engine::{Link, Peer, Trouble};
use crate::protocol::{ErrorKind, Event, ListRequest, Message, SendRequest, Task};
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
    async fn request<T: serde::de::DeserializeOwned>(&self, operation: Operation<'_>) -> Result<T, Trouble> {
        self.0.rpc.interface().await.map_err(not_sent)?;
        self.0.rpc.request(operation).await.map_err(trouble)
    }
}

#[async_trait::async_trait]
impl Link for PeerLink {
    async fn recognizes(&self, message: &Message) -> Result<bool, Trouble> {
        Ok(self.0.rpc.card().await.map_err(not_sent)?.recognizes(message))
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
        self.0.rpc.interface().await.map_err(not_sent)?;
        let request =
            ListRequest { context_id: Some(context.into()), history_length: Some(0), ..ListRequest::default() };
        // An agent that ignores the filter must not have all of its tasks canceled.
        let own =
            self.0.list(request).await.map_err(trouble)?.tasks.into_iter().filter(|task| task.context_id == context);
        Ok(own.map(|task| task.id).collect())
    }
}

fn not_sent(error: CallError) -> Trouble {
    Trouble::NotSent(causes(&error))
}

fn trouble(error: CallError) -> Trouble {
    match error {
        CallError::Transport(ref cause) if cause.downcast_ref().is_some_and(reqwest::Error::is_connect) => {
            not_sent(error)
        }
        CallError::Refused(ref refusal) if [ErrorKind::Unavailable, ErrorKind::OverQuota].contains(&refusal.kind) => {
            not_sent(error)
        }
        CallError::Refused(refusal) if refusal.kind != ErrorKind::Internal => Trouble::Refused(refusal),
        // A gateway's own page, as while the peer is being deployed.
        CallError::Unexpected(text) if text.starts_with("HTTP ") => Trouble::NotSent(text),
        CallError::Unexpected(text) => Trouble::Unreadable(text),
        other => Trouble::BrokeOff(causes(&other)),
    }
}
