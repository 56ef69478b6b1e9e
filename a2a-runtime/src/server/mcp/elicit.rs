//! Puts a form while the call stays open, as the 2025 revisions do.

use super::form::Question;
use super::request::Request;
use crate::protocol::{ErrorKind, Event, Pause, Result};
use rmcp::model::{
    CancelledNotificationParam, ClientResult, ElicitResult, ElicitationAction, RequestId, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, ServiceError};
use rmcp::{Peer, RoleServer};

/// Withdraws a form that nobody waits for any more, such as that of a request which has been closed.
struct OpenForm(Peer<RoleServer>, Option<RequestId>);

impl Drop for OpenForm {
    fn drop(&mut self) {
        if let (peer, id @ Some(_), Ok(runtime)) =
            (self.0.clone(), self.1.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(id, None)).await });
        }
    }
}

/// What the person did, or `None` if the pause ended in another way first.
pub async fn elicit(request: &Request<'_>, question: &Question) -> Result<Option<ElicitResult>> {
    let (peer, form) = (&request.context.peer, ServerRequest::ElicitRequest(question.form()));
    let response = match peer.send_request_with_option(form, PeerRequestOptions::no_options()).await {
        Ok(asked) => {
            let mut open = OpenForm(peer.clone(), Some(asked.id.clone()));
            tokio::select! {
                response = asked.await_response() => {
                    open.1 = None;
                    response
                }
                ended = until_over(request, &question.pause) => return ended.map(|()| None),
            }
        }
        Err(error) => Err(error),
    };
    match response {
        Ok(ClientResult::ElicitResult(filled)) => Ok(Some(filled)),
        // The client has gone, so its request is about to be closed. That decides what becomes of the task.
        Err(ServiceError::TransportClosed) => std::future::pending().await,
        _ => Ok(Some(ElicitResult::new(ElicitationAction::Cancel))),
    }
}

async fn until_over(request: &Request<'_>, pause: &Pause) -> Result<()> {
    let mut events = match request.subscribe(&pause.task_id).await {
        Err(error) if error.kind == ErrorKind::Unsupported => return Ok(()),
        // An approver cannot follow the task. A late answer of theirs is refused.
        Err(_) if pause.is_for_approver => std::future::pending().await,
        events => events?,
    };
    let is_same = |event: &Event| match event {
        Event::Task(task) => task.pause().is_some_and(|pending| pending.effect_id == pause.effect_id),
        _ => false,
    };
    while events.next().await.transpose()?.is_some_and(|batch| batch.iter().all(is_same)) {}
    Ok(())
}
