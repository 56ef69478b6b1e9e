//! The HTTP+JSON binding, for A2A 1.0.

use super::app::App;
use super::calls::{self, Answer, Invocation, Operation, Params};
use super::receive::{Received, challenge, receive};
use super::request::{A2A_JSON, Activated, Version, has_content_type, stated_version};
use super::request_log::unread;
use super::response::{http_status, json, json_within};
use super::sse;
use crate::input::text;
use crate::protocol::json::read;
use crate::protocol::{Error, ErrorKind, Metadata, media_type_matches};
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};
use std::sync::Arc;

pub async fn handle(State(app): State<Arc<App>>, request: http::Request<Body>) -> Response {
    let (mut request, body) = request.into_parts();
    let activated = Activated::by(&request);
    let answer = match receive(&app, &request, body).await.map_err(|error| unread(&app.engine, error)) {
        Ok(mut received) => match call(&app, &mut request, &mut received, activated.has_structured_input()).await {
            Ok(answer) => Ok((answer, received.memory)),
            Err(error) => Err(plain_error(&error)),
        },
        Err(error) if error.kind == ErrorKind::ContentTypeNotSupported => {
            Err(refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, &error))
        }
        Err(error) => Err(challenge(&app, &request, plain_error(&error))),
    };
    let mut response = match answer {
        Ok((Answer::Stream(events), _)) => {
            return activated.echo(sse::stream(events, |item, _| match item {
                Ok(event) => vec![sse::event(None, event)],
                Err(error) => vec![sse::event(Some("error"), &error_body(status_of(error.kind).0, error))],
            }));
        }
        Ok((Answer::Once(output), memory)) => json_within(StatusCode::OK, output, memory),
        Err(refusal) => refusal,
    };
    // Tasks and extended cards are one caller's, and a shared cache knows no credentials but `Authorization`.
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if has_content_type(&request, A2A_JSON) || accepts_a2a_json(&request) {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(A2A_JSON));
    }
    activated.echo(response)
}

fn accepts_a2a_json(request: &Parts) -> bool {
    let is_refusal = |parameter: &str| parameter.trim().strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0));
    let lists = request.headers.get_all(ACCEPT).into_iter().filter_map(|list| list.to_str().ok());
    lists
        .flat_map(|list| list.split(','))
        .any(|range| media_type_matches(A2A_JSON, range) && !range.split(';').any(is_refusal))
}

async fn call(
    app: &App,
    request: &mut Parts,
    Received { caller, body, memory }: &mut Received,
    structured_input: bool,
) -> Result<Answer, Error> {
    let (operation, params) = identify(app, request, body).map_err(|error| unread(&app.engine, error))?;
    let (params, body, caller, version) =
        (Params::Value(params.into()), std::mem::take(body), caller.clone(), Version::V1);
    calls::call(app, Invocation { operation, params, body, caller, memory, version, structured_input }, request).await
}

/// The operation, and its parameters from the path, the query and the body.
fn identify(app: &App, request: &Parts, body: &str) -> Result<(Operation, Metadata), Error> {
    stated_version(request, false)?;
    let path =
        request.uri.path().get(app.settings.path.len() + "/rest/".len()..).unwrap_or_default().trim_end_matches('/');
    let segments: Vec<_> =
        path.split('/').map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy()).collect();
    let (method, segments): (_, Vec<&str>) = (request.method.as_str(), segments.iter().map(AsRef::as_ref).collect());
    let (operation, in_path) = match (route(method, &segments), route(method, &segments[1..])) {
        (Some(found), _) => found,
        (None, Some((operation, _))) => (operation, vec![("tenant", segments[0])]),
        (None, None) => {
            let directions = app.directions(request)?;
            return Err(
                ErrorKind::MethodNotFound.because(format!("There is no such operation for {method}. {directions}"))
            );
        }
    };
    let mut params = match text::trimmed(body) {
        "" => Metadata::new(),
        body => {
            read(body).map_err(|cause| ErrorKind::Parse.because(format!("The body is not a JSON object: {cause}.")))?
        }
    };
    for (key, value) in form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()) {
        let flag = ["includeArtifacts", "include_artifacts"]
            .contains(&&*key)
            .then(|| value.to_lowercase().parse::<bool>().ok())
            .flatten();
        if !value.is_empty() {
            params.entry(key).or_insert_with(|| flag.map_or_else(|| value.into(), Value::Bool));
        }
    }
    if !in_path.is_empty() {
        params.remove("task_id");
    }
    params.extend(in_path.into_iter().map(|(key, value)| (key.into(), value.into())));
    Ok((operation, params))
}

/// The operation, and the parameters that its path holds.
fn route<'a>(method: &str, segments: &[&'a str]) -> Option<(Operation, Vec<(&'static str, &'a str)>)> {
    const CONFIGS: &str = "pushNotificationConfigs";
    Some(match (method, segments) {
        ("POST", ["message:send"]) => (Operation::Send, vec![]),
        ("POST", ["message:stream"]) => (Operation::SendStreaming, vec![]),
        ("GET", ["extendedAgentCard"]) => (Operation::ExtendedCard, vec![]),
        ("GET", ["tasks"]) => (Operation::List, vec![]),
        (_, ["tasks", task]) => match (method, task.rsplit_once(':')) {
            ("POST", Some((id, "cancel"))) => (Operation::Cancel, vec![("id", id)]),
            // The specification's text says POST, and its proto file GET.
            ("GET" | "POST", Some((id, "subscribe"))) => (Operation::Subscribe, vec![("id", id)]),
            ("GET", _) => (Operation::Get, vec![("id", task)]),
            _ => return None,
        },
        ("POST", ["tasks", task, CONFIGS]) => (Operation::CreatePushConfig, vec![("taskId", task)]),
        ("GET", ["tasks", task, CONFIGS]) => (Operation::ListPushConfigs, vec![("taskId", task)]),
        ("GET", ["tasks", task, CONFIGS, id]) => (Operation::GetPushConfig, vec![("taskId", task), ("id", id)]),
        ("DELETE", ["tasks", task, CONFIGS, id]) => (Operation::DeletePushConfig, vec![("taskId", task), ("id", id)]),
        _ => return None,
    })
}

/// The HTTP status, and the name of the `google.rpc.Code`.
fn status_of(kind: ErrorKind) -> (StatusCode, &'static str) {
    use ErrorKind::*;
    let (status, name) = match kind {
        TaskNotFound | MethodNotFound => (StatusCode::NOT_FOUND, "NOT_FOUND"),
        Parse | InvalidRequest | InvalidParams | ContentTypeNotSupported | TooLarge => {
            (StatusCode::BAD_REQUEST, "INVALID_ARGUMENT")
        }
        TaskNotCancelable | PushNotSupported | Unsupported | ExtendedCardNotConfigured | VersionNotSupported => {
            (StatusCode::BAD_REQUEST, "FAILED_PRECONDITION")
        }
        OverQuota => (StatusCode::TOO_MANY_REQUESTS, "RESOURCE_EXHAUSTED"),
        Repeated => (StatusCode::CONFLICT, "ALREADY_EXISTS"),
        Internal | Interrupted => (StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL"),
        Unauthenticated | Forbidden | Unavailable => (StatusCode::INTERNAL_SERVER_ERROR, kind.reason()),
    };
    (http_status(kind).unwrap_or(status), name)
}

fn error_body(status: StatusCode, error: &Error) -> Value {
    json!({"error": {"code": status.as_u16(), "status": status_of(error.kind).1, "message": error.message, "details": error.details()}})
}

fn refuse(status: StatusCode, error: &Error) -> Response {
    json(status, &error_body(status, error))
}

pub fn plain_error(error: &Error) -> Response {
    refuse(status_of(error.kind).0, error)
}
