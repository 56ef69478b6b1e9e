//! Streamable HTTP. A request passes the server's own checks and limits before `rmcp` sees it.

use super::handler::Handler;
use super::plain_call::PlainCalls;
use super::resource;
use super::sender::{Sender, refusal};
use super::sessions::{self, Sessions};
use crate::lock;
use crate::protocol::{Error, ErrorKind};
use crate::server::app::App;
use crate::server::guard;
use crate::server::receive::{Received, challenge, receive};
use crate::server::request_log::unread;
use crate::server::response::{http_status, json};
use crate::server::settings::MCP_PATH;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use axum::routing::{any, get};
use futures_util::StreamExt;
use http::request::Parts;
use http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use std::sync::{Arc, OnceLock};

struct Endpoint {
    service: StreamableHttpService<Arc<Handler>, LocalSessionManager>,
    plain_calls: PlainCalls,
    sessions: Sessions,
}

pub fn routes() -> axum::Router<Arc<App>> {
    // Routes are made before the server has started.
    let endpoint = Arc::new(OnceLock::new());
    let handle = async move |State(app): State<Arc<App>>, request: Request<Body>| {
        endpoint.get_or_init(|| Endpoint::new(&app)).handle(&app, request).await
    };
    axum::Router::new()
        .route(MCP_PATH, any(handle.clone()))
        .route(&format!("{MCP_PATH}/"), any(handle))
        .route(resource::PATH, get(resource::handle))
        .route(&format!("{}{MCP_PATH}", resource::PATH), get(resource::handle))
}

impl Endpoint {
    fn new(app: &App) -> Self {
        let (handler, sessions) = (Handler::new(app.engine.clone()), Sessions::new());
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_max_request_body_bytes(app.engine.setup.limits.body_bytes);
        Self {
            plain_calls: PlainCalls::new(handler.clone()),
            service: StreamableHttpService::new(move || Ok(handler.clone()), sessions.manager.clone(), config),
            sessions,
        }
    }

    async fn handle(&self, app: &App, request: Request<Body>) -> Response {
        let (mut request, body) = request.into_parts();
        let received = async {
            // MCP asks this of public servers too.
            guard::check_origin(&request, &app.settings)?;
            receive(app, &request, body).await
        };
        let Received { caller, body, memory } = match received.await {
            Ok(received) => received,
            Err(error) => return refuse(app, &request, None, error),
        };
        let session = request.headers.get(&sessions::HEADER).map(|id| id.to_str().unwrap_or_default().to_owned());
        if let Some(id) = &session
            && !self.sessions.is_of(id, &caller).await
        {
            let error = ErrorKind::TaskNotFound.because("There is no such session. Initialize a new one.");
            return json(StatusCode::NOT_FOUND, &refusal(Some(&body), &unread(&app.engine, error)));
        }
        let sender = match Sender::of(&body, caller, request.extensions.clone(), memory) {
            Ok(sender) => sender,
            Err(error) => return refuse(app, &request, Some(&body), error),
        };
        request.extensions.insert(sender.clone());
        let is_open_ended = request.method == Method::GET;
        let response = match self.plain_calls.read(&request, &body) {
            Some(call) => json(StatusCode::OK, &self.plain_calls.answer(call, request).await),
            None => Box::pin(self.service.handle(Request::from_parts(request, Body::from(body)))).await.map(Body::new),
        };
        if let (None, Some(new)) = (&session, response.headers().get(&sessions::HEADER))
            && let Err(error) =
                self.sessions.admit(new.to_str().unwrap_or_default(), &sender.caller, &app.engine.setup.limits).await
        {
            return json(status(&error), &refusal(None, &unread(&app.engine, error)));
        }
        let held = UntilSent { sender, is_in_session: session.is_some() };
        response.map(|body| match is_open_ended {
            true => {
                Body::from_stream(body.into_data_stream().take_until(app.engine.stopping.clone().cancelled_owned()))
            }
            // This closure lives as long as the body. Mapping the frames would lose the body's length.
            false => Body::new(body.map_err(move |error| {
                let _held = &held;
                error
            })),
        })
    }
}

/// Keeps a reply's memory reserved until it has been sent and, in a session, for as long as `rmcp` keeps a copy.
struct UntilSent {
    sender: Arc<Sender>,
    is_in_session: bool,
}

impl Drop for UntilSent {
    fn drop(&mut self) {
        let memory = lock(&self.sender.memory).take();
        if self.is_in_session
            && memory.as_ref().is_some_and(|memory| memory.bytes() > 0)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                tokio::time::sleep(sessions::REPLY_KEPT).await;
                drop(memory);
            });
        }
    }
}

fn refuse(app: &App, request: &Parts, body: Option<&str>, error: Error) -> Response {
    let response = json(status(&error), &refusal(body, &unread(&app.engine, error)));
    resource::point_to_metadata(app, request, challenge(app, request, response))
}

fn status(error: &Error) -> StatusCode {
    match error.kind {
        ErrorKind::ContentTypeNotSupported => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        kind => http_status(kind).unwrap_or(StatusCode::BAD_REQUEST),
    }
}
