//! Which handler serves each path.

use super::app::App;
use super::error::ServeError;
use super::request::EXTENSION_HEADERS;
use super::settings::{CARD_PATH, OLD_CARD_PATH, PING_PATH, READY_PATH, Settings};
use super::{card, health, jsonrpc, rest};
use crate::protocol::ErrorKind;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::handler::Handler;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{any, get, post};
use futures_util::FutureExt;
use http::header::{ETAG, RETRY_AFTER, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderName, Method, Request};
use hyper::body::Incoming;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use tower::layer::util::Identity;
use tower::util::{Either, option_layer};
use tower::{Layer, Service};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use tower_http::timeout::RequestBodyTimeoutLayer;

/// For a host that listens itself.
pub fn router(app: Arc<App>, host_routes: axum::Router) -> axum::Router {
    routes(app.clone(), host_routes).layer(layers(&app.settings))
}

/// For a server that has its listener to itself, and so can say what to do about any other path.
///
/// Nearly every request is a call of JSON-RPC. Axum's routing would add about a tenth to its cost, so it goes straight to
/// its handler. The layers wrap both ways.
pub fn service(
    app: Arc<App>,
    host_routes: axum::Router,
) -> impl Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send {
    let router = routes(app.clone(), host_routes).fallback_service(not_found.with_state(app.clone()));
    layers(&app.settings).layer(tower::service_fn(move |request: Request<Incoming>| {
        if request.method() == Method::POST && request.uri().path() == app.settings.path {
            Box::pin(jsonrpc::handle(State(app.clone()), request.map(Body::new))).map(Ok).left_future()
        } else {
            Box::pin(router.clone().call(request)).right_future()
        }
    }))
}

/// Joins the host's routers, unless two routes clash. Axum can only tell that by panicking.
pub fn of_host(routers: Vec<axum::Router>, settings: &Settings) -> Result<axum::Router, ServeError> {
    let join = || {
        let joined =
            routers.into_iter().map(axum::Router::reset_fallback).fold(axum::Router::new(), axum::Router::merge);
        if joined.has_routes() {
            _ = own_routes(settings).merge(joined.clone().with_state(()));
        }
        joined
    };
    std::panic::catch_unwind(AssertUnwindSafe(join)).map_err(|panic| {
        let clash = panic.downcast_ref::<String>().map_or("", |clash| clash.trim_end_matches('.'));
        ServeError::new(format!("A route that was given to `Server::routes` clashes with another: {clash}."))
    })
}

fn routes(app: Arc<App>, host_routes: axum::Router) -> axum::Router {
    let own_routes = own_routes(&app.settings).with_state(app.clone());
    if !host_routes.has_routes() {
        return own_routes;
    }
    let limits = &app.engine.setup.limits;
    let limits = (DefaultBodyLimit::max(limits.body_bytes), RequestBodyTimeoutLayer::new(limits.request_stall));
    own_routes.merge(host_routes.route_layer(limits).route_layer(from_fn_with_state(app, guard)))
}

async fn guard(State(app): State<Arc<App>>, request: Request<Body>, next: Next) -> Response {
    let (request, body) = request.into_parts();
    match app.guard(&request) {
        Ok(()) => next.run(Request::from_parts(request, body)).await,
        Err(refusal) => rest::plain_error(&refusal),
    }
}

fn own_routes(settings: &Settings) -> axum::Router<Arc<App>> {
    let Settings { path, card_path, .. } = settings;
    let mut router = axum::Router::new()
        .route(&format!("{path}/"), post(jsonrpc::handle))
        .route(&format!("{path}/rest/{{*operation}}"), any(rest::handle))
        .route(PING_PATH, get(health::ping))
        .route(READY_PATH, get(health::ready));
    if !path.is_empty() {
        router = router.route(path, post(jsonrpc::handle));
    }
    // Gateways such as LiteLLM's take one URL, and look for the card under it.
    let under_endpoint = [CARD_PATH, OLD_CARD_PATH].map(|card| format!("{path}{card}"));
    for card in BTreeSet::from_iter(under_endpoint.into_iter().chain([card_path.clone(), OLD_CARD_PATH.into()])) {
        router = router.route(&card, get(card::handle));
    }
    #[cfg(feature = "mcp")]
    if settings.mcp {
        router = router.merge(super::mcp::http::routes());
    }
    #[cfg(feature = "playground")]
    if settings.playground {
        router = router.merge(super::playground::routes(path));
    }
    router
}

/// All that wraps every request goes here.
fn layers(settings: &Settings) -> Either<CorsLayer, Identity> {
    let exposed =
        EXTENSION_HEADERS.into_iter().chain(settings.mcp.then_some("mcp-session-id")).map(HeaderName::from_static);
    let exposed = exposed.chain([ETAG, RETRY_AFTER, WWW_AUTHENTICATE]);
    let cors = CorsLayer::new()
        .allow_origin(AllowOrigin::list(settings.cors.iter().filter_map(|origin| origin.parse().ok())))
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(Vec::from_iter(exposed));
    option_layer(Some(cors).filter(|_| !settings.cors.is_empty()))
}

async fn not_found(State(app): State<Arc<App>>, request: Parts) -> Response {
    let directions = app.guard(&request).and_then(|()| app.directions(&request));
    let not_found =
        |directions| ErrorKind::MethodNotFound.because(format!("There is nothing at this path. {directions}"));
    rest::plain_error(&directions.map_or_else(|refusal| refusal, not_found))
}
