//! The usual request of revision 2026-07-28: a call of a tool, which gets one reply and no progress.
//!
//! `rmcp`'s transport starts a service of three tokio tasks for each request, which costs more than the engine's work. A
//! plain call needs none of that, so it goes straight to the same handler. A request that is unusual or wrong in any
//! way is left to the transport.

use super::handler::Handler;
use crate::engine::run_to_end;
use crate::server::request::JSON;
use futures_util::FutureExt;
use http::Method;
use http::request::Parts;
use rmcp::model::{
    CallToolRequest, ClientRequest, JsonRpcRequest, ProtocolVersion, RequestMetaObject, ServerJsonRpcMessage,
};
use rmcp::service::{RequestContext, serve_directly};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler, Service};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

const REVISION: ProtocolVersion = ProtocolVersion::V_2026_07_28;

pub struct PlainCalls {
    handler: Arc<Handler>,
    /// A request's context must have one, but a plain call sends it nothing.
    closed_peer: Peer<RoleServer>,
}

pub struct PlainCall(CallToolRequest, RequestContext<RoleServer>);

impl PlainCalls {
    pub fn new(handler: Arc<Handler>) -> Self {
        let service = serve_directly(handler.clone(), (tokio::io::empty(), tokio::io::sink()), None);
        Self { closed_peer: service.peer().clone(), handler }
    }

    /// `None` for any other request.
    pub fn read(&self, request: &Parts, body: &str) -> Option<PlainCall> {
        let has = |name: &str, value: &str| request.headers.get_all(name).iter().eq([value]);
        let has_usual_head = request.method == Method::POST
            && has("mcp-protocol-version", REVISION.as_str())
            && has("mcp-method", "tools/call")
            && has("content-type", JSON)
            && has("accept", "application/json, text/event-stream");
        let JsonRpcRequest::<CallToolRequest> { id, request: mut call, .. } =
            has_usual_head.then(|| serde_json::from_str(body).ok())??;
        let meta: RequestMetaObject = call.extensions.remove()?;
        let is_plain = has("mcp-name", &call.params.name)
            && self.handler.get_tool(&call.params.name).is_none()
            && meta.protocol_version() == Some(REVISION)
            && meta.missing_required_keys(&REVISION).is_empty()
            && meta.get_progress_token().is_none();
        let mut context = RequestContext::new(id, self.closed_peer.clone());
        context.meta = meta;
        is_plain.then_some(PlainCall(call, context))
    }

    /// If this is dropped, the call sees its request closed, and goes on to act on that.
    pub async fn answer(&self, PlainCall(call, mut context): PlainCall, request: Parts) -> ServerJsonRpcMessage {
        context.extensions.insert(request);
        let (handler, id, _close) = (self.handler.clone(), context.id.clone(), context.ct.clone().drop_guard());
        let work = async move { handler.handle_request(ClientRequest::CallToolRequest(call), context).await };
        let panicked = |_| Err(ErrorData::internal_error("The agent failed with an internal error.", None));
        match run_to_end(Box::pin(AssertUnwindSafe(work).catch_unwind())).await.unwrap_or_else(panicked) {
            Ok(result) => ServerJsonRpcMessage::response(result, id),
            Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
        }
    }
}
