//! The JSON-RPC binding, for A2A 1.0 and 0.3.

use super::app::App;
use super::calls::{self, Answer, Invocation, Operation, Output, Params};
use super::receive::{Received, challenge, receive};
use super::request::{Activated, Version, stated_version, unsupported_version};
use super::request_log::unread;
use super::response::{http_status, json, json_within};
use super::sse;
use crate::agent::card::shortened;
use crate::engine::operations::to_task;
use crate::protocol::{Error, ErrorKind, Event, StatusUpdate, v0_3};
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::StatusCode;
use http::request::Parts;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::borrow::Cow;
use std::sync::Arc;

/// Each operation, and its name in 0.3.
const METHODS: [(Operation, Option<&str>); 11] = [
    (Operation::Send, Some("message/send")),
    (Operation::SendStreaming, Some("message/stream")),
    (Operation::Get, Some("tasks/get")),
    (Operation::List, None),
    (Operation::Cancel, Some("tasks/cancel")),
    (Operation::Subscribe, Some("tasks/resubscribe")),
    (Operation::CreatePushConfig, Some("tasks/pushNotificationConfig/set")),
    (Operation::GetPushConfig, Some("tasks/pushNotificationConfig/get")),
    (Operation::ListPushConfigs, Some("tasks/pushNotificationConfig/list")),
    (Operation::DeletePushConfig, Some("tasks/pushNotificationConfig/delete")),
    (Operation::ExtendedCard, Some("agent/getAuthenticatedExtendedCard")),
];

/// Raw, so that an id goes back exactly as it came, whatever else is wrong.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(input).map(Some)
}

#[derive(Serialize)]
struct Reply<'a, T> {
    jsonrpc: &'static str,
    id: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

fn success<T>(id: &RawValue, result: T) -> Reply<'_, T> {
    Reply { jsonrpc: "2.0", id, result: Some(result), error: None }
}

fn failure<'a>(id: &'a RawValue, error: &Error) -> Reply<'a, ()> {
    Reply {
        jsonrpc: "2.0",
        id,
        result: None,
        error: Some(json!({"code": error.kind.code(), "message": error.message, "data": error.details()})),
    }
}

fn refuse(id: &RawValue, error: &Error) -> Response {
    json(http_status(error.kind).unwrap_or(StatusCode::OK), &failure(id, error))
}

pub async fn handle(State(app): State<Arc<App>>, request: http::Request<Body>) -> Response {
    let (mut request, body) = request.into_parts();
    let activated = Activated::by(&request);
    activated.echo(match receive(&app, &request, body).await {
        Ok(received) => respond(&app, &mut request, received, activated.has_structured_input()).await,
        Err(error) => challenge(&app, &request, refuse(RawValue::NULL, &unread(&app.engine, error))),
    })
}

async fn respond(app: &App, request: &mut Parts, received: Received, structured_input: bool) -> Response {
    let Received { caller, body, mut memory } = received;
    let (envelope, id) = match open(&body, app.engine.setup.limits.id_bytes) {
        Ok(opened) => opened,
        Err(error) => return refuse(RawValue::NULL, &unread(&app.engine, error)),
    };
    let (operation, version) = match identify(&envelope, request, app.settings.v0_3) {
        Ok(identified) => identified,
        Err(error) => return refuse(id, &unread(&app.engine, error)),
    };
    let (id, params) = (&*id.to_owned(), params(&envelope, operation, version));
    let answer = match params {
        Ok(params) => {
            calls::call(
                app,
                Invocation { operation, params, body, caller, memory: &mut memory, version, structured_input },
                request,
            )
            .await
        }
        Err(error) => Err(unread(&app.engine, error)),
    };
    let streams = matches!(operation, Operation::SendStreaming | Operation::Subscribe);
    let refusal = match (answer, version) {
        (Ok(Answer::Once(output)), Version::V1) => return json_within(StatusCode::OK, success(id, output), memory),
        (Ok(Answer::Once(output)), Version::V0_3) => match old_output(output) {
            Ok(output) => return json_within(StatusCode::OK, success(id, output), memory),
            Err(error) => error,
        },
        (Ok(Answer::Stream(events)), _) => {
            let id = id.to_owned();
            return sse::stream(events, move |item, is_last| match (item, version) {
                (Ok(event), Version::V1) => vec![sse::event(None, &success(&id, event))],
                (Ok(event), Version::V0_3) => {
                    old_events(event, is_last).map(|event| sse::event(None, &success(&id, event))).collect()
                }
                (Err(error), _) => vec![sse::event(None, &failure(&id, error))],
            });
        }
        (Err(error), _) => error,
    };
    // Clients of 0.3 read nothing but events from a streaming method.
    if version == Version::V0_3 && streams && http_status(refusal.kind).is_none() {
        return sse::only(sse::event(None, &failure(id, &refusal)));
    }
    refuse(id, &refusal)
}

fn open(body: &str, longest_id: usize) -> Result<(Envelope<'_>, &RawValue), Error> {
    let envelope = body.trim_start().starts_with('{').then(|| serde_json::from_str::<Envelope>(body).ok()).flatten();
    let envelope = envelope.ok_or_else(|| match serde_json::from_str::<&RawValue>(body) {
        Ok(_) => ErrorKind::InvalidRequest.because("The body must be one JSON-RPC request object, with each key once."),
        Err(error) => ErrorKind::Parse.because(format!("The body is not valid JSON: {error}.")),
    })?;
    let is_valid = |id: &&RawValue| id.get().len() <= longest_id + 2 && !id.get().starts_with(['{', '[', 't', 'f']);
    let bad_id = || {
        ErrorKind::InvalidRequest
            .because(format!("The request needs an `id`: a number, or a string of at most {longest_id} bytes."))
    };
    let id = envelope.id.filter(is_valid).ok_or_else(bad_id)?;
    Ok((envelope, id))
}

/// With no version stated, the method's name decides: gateways drop the header.
fn identify(envelope: &Envelope, request: &Parts, serves_v0_3: bool) -> Result<(Operation, Version), Error> {
    let method = text(envelope.method).filter(|_| text(envelope.jsonrpc).is_some_and(|version| version == "2.0"));
    let method = method.ok_or_else(|| {
        ErrorKind::InvalidRequest.because("The request needs `\"jsonrpc\": \"2.0\"` and a string `method`.")
    })?;
    let stated = stated_version(request, serves_v0_3)?;
    let named = METHODS.iter().find_map(|(operation, old)| match &*method {
        name if name == operation.name() => Some((*operation, Version::V1)),
        name => (Some(name) == *old).then_some((*operation, Version::V0_3)),
    });
    match named {
        None => Err(ErrorKind::MethodNotFound.because(format!("There is no method {:?}.", shortened(&method, 100)))),
        Some((_, version)) if stated.is_some_and(|stated| stated != version) => Err(ErrorKind::MethodNotFound
            .because(format!("The method {method:?} is not of the version that A2A-Version names."))),
        Some((_, Version::V0_3)) if !serves_v0_3 => Err(unsupported_version(false)),
        Some(named) => Ok(named),
    }
}

fn text(raw: Option<&RawValue>) -> Option<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
    serde_json::from_str(raw?.get()).ok().map(|Text(text)| text)
}

fn params(envelope: &Envelope, operation: Operation, version: Version) -> Result<Params, Error> {
    let object = Some(envelope.params.map_or("{}", RawValue::get)).filter(|json| json.starts_with('{'));
    let params = Params::Json(object.ok_or_else(|| Error::invalid("params", "must be an object"))?.into());
    Ok(Params::Value(match (version, operation) {
        (Version::V0_3, Operation::Send | Operation::SendStreaming) => v0_3::read_send(params.parse()?)?,
        (Version::V0_3, Operation::CreatePushConfig) => v0_3::read_set_config(params.parse()?)?,
        (Version::V0_3, Operation::DeletePushConfig) => v0_3::read_delete_config(&params.parse()?)?,
        (Version::V0_3, Operation::GetPushConfig | Operation::ListPushConfigs) => {
            v0_3::read_config_request(&params.parse()?)
        }
        _ => return Ok(params),
    }))
}

fn old_output(output: Output) -> Result<Value, Error> {
    Ok(match output {
        Output::Sent(sent) => v0_3::event(&sent.into_event()?, false),
        Output::Task(task) => v0_3::task(&to_task(*task)?),
        Output::PushConfig(config) => v0_3::config(&config),
        Output::PushConfigs { configs, .. } => configs.iter().map(v0_3::config).collect(),
        Output::Json(card) => card,
        Output::Empty {} | Output::Page(_) => Value::Null,
    })
}

/// A task's stream in 0.3 ends with a status update, even if it opened with the task already settled.
fn old_events(event: &Event, is_last: bool) -> impl Iterator<Item = Value> {
    let closing = match event {
        Event::Task(task) if is_last => Some(Event::StatusUpdate(StatusUpdate {
            task_id: task.id.clone(),
            context_id: task.context_id.clone(),
            status: task.status.clone(),
            metadata: task.metadata.clone(),
        })),
        _ => None,
    };
    [v0_3::event(event, is_last)].into_iter().chain(closing.map(|closing| v0_3::event(&closing, true)))
}
