//! The page's files, and the routes that serve them.

use crate::server::app::App;
use crate::server::rest;
use axum::extract::{NestedPath, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use http::request::Parts;
use std::sync::Arc;

pub const PATH: &str = "/playground";

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types default";

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The name, media type and content of all that the page loads.
const FILES: &[(&str, &str, &str)] = &[
    ("answers.js", SCRIPT, include_str!("page/answers.js")),
    ("artifacts.js", SCRIPT, include_str!("page/artifacts.js")),
    ("calls.js", SCRIPT, include_str!("page/calls.js")),
    ("client.js", SCRIPT, include_str!("page/client.js")),
    ("composer.js", SCRIPT, include_str!("page/composer.js")),
    ("dom.js", SCRIPT, include_str!("page/dom.js")),
    ("drafts.js", SCRIPT, include_str!("page/drafts.js")),
    ("editors.js", SCRIPT, include_str!("page/editors.js")),
    ("fields.js", SCRIPT, include_str!("page/fields.js")),
    ("filling.js", SCRIPT, include_str!("page/filling.js")),
    ("follower.js", SCRIPT, include_str!("page/follower.js")),
    ("form.js", SCRIPT, include_str!("page/form.js")),
    ("icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("jedison-license.txt", "text/plain; charset=utf-8", include_str!("vendor/LICENSE")),
    ("jedison.js", SCRIPT, include_str!("vendor/jedison.umd.js")),
    ("json.js", SCRIPT, include_str!("page/json.js")),
    ("list.js", SCRIPT, include_str!("page/list.js")),
    ("main.js", SCRIPT, include_str!("page/main.js")),
    ("pause.js", SCRIPT, include_str!("page/pause.js")),
    ("polling.js", SCRIPT, include_str!("page/polling.js")),
    ("question.js", SCRIPT, include_str!("page/question.js")),
    ("standing.js", SCRIPT, include_str!("page/standing.js")),
    ("storage.js", SCRIPT, include_str!("page/storage.js")),
    ("style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("task.js", SCRIPT, include_str!("page/task.js")),
    ("uploads.js", SCRIPT, include_str!("page/uploads.js")),
    ("values.js", SCRIPT, include_str!("page/values.js")),
    ("words.js", SCRIPT, include_str!("page/words.js")),
];

/// `path` is the JSON-RPC endpoint's, with no trailing slash.
pub fn routes(path: &str) -> axum::Router<Arc<App>> {
    let router = axum::Router::new()
        .route(&format!("{path}{PATH}"), guarded(page))
        .route(&format!("{path}{PATH}/"), guarded(|_, _| Redirect::temporary(&format!("..{PATH}")).into_response()));
    FILES.iter().fold(router, |router, &(name, media_type, content)| {
        let file = move |_: &App, _: &Parts| ([(CONTENT_TYPE, media_type)], content).into_response();
        router.route(&format!("{path}{PATH}/{name}"), guarded(file))
    })
}

fn guarded(respond: impl Fn(&App, &Parts) -> Response + Clone + Send + Sync + 'static) -> MethodRouter<Arc<App>> {
    get(|State(app): State<Arc<App>>, request: Parts| async move {
        let response = app.guard(&request).map_or_else(|error| rest::plain_error(&error), |()| respond(&app, &request));
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_FRAME_OPTIONS, "DENY"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "no-referrer"),
            // The files keep their names from one build to the next.
            (CACHE_CONTROL, "no-cache"),
        ];
        (headers, response)
    })
}

fn page(app: &App, request: &Parts) -> Response {
    let path = &app.settings.path;
    // The settings allow no character in a path that HTML would need escaped.
    let card = format!("./{}{}", "../".repeat(path.matches('/').count()), &app.settings.card_path[1..]);
    // The root of a nested router answers only without a trailing slash.
    let needs_slash = path.is_empty() && request.extensions.get::<NestedPath>().is_none();
    let html =
        include_str!("page/index.html").replace("{card}", &card).replace("{slash}", if needs_slash { "/" } else { "" });
    ([(CONTENT_TYPE, "text/html; charset=utf-8")], html).into_response()
}
