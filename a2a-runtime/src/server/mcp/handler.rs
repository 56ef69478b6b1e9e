//! The methods that `rmcp` calls.

use super::call::Call;
use super::request::Request;
use super::tools::Tools;
use super::{request_state, result, tasks};
use crate::agent::card::shortened;
use crate::engine::Engine;
use crate::protocol::{Error, ErrorKind};
use crate::server::request_log::{Serving, unread};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CancelTaskParams, GetTaskParams, GetTaskResult,
    Implementation, InitializeRequestParams, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    Tool, UpdateTaskParams,
};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use std::sync::Arc;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, Span};

type Context = rmcp::service::RequestContext<RoleServer>;

pub struct Handler {
    engine: Arc<Engine>,
    tools: Tools,
    /// A call whose request has been closed still has its task to cancel.
    pub calls: TaskTracker,
}

impl Handler {
    pub fn new(engine: Arc<Engine>) -> Arc<Self> {
        Arc::new(Self { tools: Tools::new(&engine.setup.catalog), engine, calls: TaskTracker::new() })
    }

    async fn serve<T>(
        &self,
        method: &'static str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, ErrorData> {
        Serving::begin(&self.engine, method).end(work.await).map_err(protocol_error)
    }
}

/// `rmcp` moves one future that has room for any method, so the work of each is boxed.
impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let contract = &self.engine.setup.catalog.contract;
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new(&contract.name, &contract.version));
        info.instructions = Some(contract.description.clone()).filter(|description| !description.is_empty());
        info
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.tools.with_headers(name)
    }

    /// The 2025 revisions have no extension for tasks.
    async fn initialize(&self, params: InitializeRequestParams, context: Context) -> Result<ServerConfig, ErrorData> {
        let mut info = self.negotiate_initialize(&params)?;
        context.peer.set_peer_info(params);
        info.capabilities.extensions = None;
        Ok(info)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let caller = &Request::new(&self.engine, context).sender.caller;
        let tools = self.tools.listed_for(&self.engine.setup.catalog.contract, caller);
        let list = ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private);
        self.serve("tools/list", async { Ok(list) }).await
    }

    async fn call_tool(&self, params: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let (request, _call) = (Request::new(&self.engine, context), self.calls.token());
        let refuse = |problem: String| protocol_error(unread(&self.engine, ErrorKind::InvalidParams.because(problem)));
        let Some(named) = self.tools.named(&self.engine.setup.catalog, &params.name) else {
            return Err(refuse(format!("There is no tool {:?}.", shortened(&params.name, 100))));
        };
        let foreign = || refuse("The requestState was not issued to this caller for this call.".into());
        let open = |state| request_state::open(&request, &params, state).ok_or_else(foreign);
        let asked = params.request_state.as_deref().map(open).transpose()?;
        let serving = Serving::begin(&self.engine, "tools/call");
        let call = Box::pin(Call::new(&request, &self.tools, &params, named).run(asked));
        let response = call.instrument(span(&request)).await;
        Ok(serving.end(response).unwrap_or_else(|error| result::of_error(&error).into()))
    }

    async fn get_task(&self, params: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        let request = Request::new(&self.engine, context);
        self.serve("tasks/get", Box::pin(tasks::get(&request, &self.tools, &params.task_id)))
            .await
            .map(GetTaskResult::new)
    }

    async fn update_task(&self, params: UpdateTaskParams, context: Context) -> Result<(), ErrorData> {
        let request = Request::new(&self.engine, context);
        let update = Box::pin(tasks::update(&request, &params.task_id, &params.input_responses));
        self.serve("tasks/update", update.instrument(span(&request))).await
    }

    async fn cancel_task(&self, params: CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        self.serve("tasks/cancel", Box::pin(tasks::cancel(&Request::new(&self.engine, context), &params.task_id))).await
    }
}

fn protocol_error(error: Error) -> ErrorData {
    match error.kind {
        ErrorKind::Internal | ErrorKind::Unavailable | ErrorKind::Interrupted | ErrorKind::OverQuota => {
            ErrorData::internal_error(error.message, None)
        }
        _ => ErrorData::invalid_params(error.message, None),
    }
}

/// MCP carries a trace in `_meta`, which stdio has too.
#[cfg(feature = "otel")]
fn span(request: &Request) -> Span {
    let (meta, http) = (&request.context.meta, request.context.extensions.get::<http::request::Parts>());
    let in_meta = [("traceparent", meta.get_traceparent()), ("tracestate", meta.get_tracestate())].into_iter();
    let in_meta: http::HeaderMap =
        in_meta.filter_map(|(name, value)| Some((http::HeaderName::from_static(name), value?.parse().ok()?))).collect();
    let headers = http.filter(|_| in_meta.is_empty()).map_or(&in_meta, |http| &http.headers);
    crate::otel::request_span(headers, &request.engine.setup.catalog.contract.name)
}

#[cfg(not(feature = "otel"))]
fn span(_: &Request) -> Span {
    tracing::debug_span!("request")
}
