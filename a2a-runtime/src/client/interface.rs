//! Where an agent takes requests, and how they and its replies are spelled there.

use super::error::CallError;
use crate::agent::card::shortened;
use crate::protocol::json::to_text;
use crate::protocol::{Error, ErrorKind, SendRequest, Violation, v0_3};
use http::{Method, StatusCode};
use reqwest::Url;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    JsonRpc,
    Rest,
    /// A2A 0.3, over JSON-RPC.
    Old,
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub url: Url,
    pub binding: Binding,
    pub tenant: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Operation<'a> {
    Send(&'a SendRequest),
    SendStreaming(&'a SendRequest),
    /// With the most messages of history.
    Get(&'a str, Option<i32>),
    Cancel(&'a str),
    Subscribe(&'a str),
    List(&'a Value),
    ExtendedCard,
}

impl Operation<'_> {
    /// Its name in 1.0 and in 0.3.
    fn names(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Send(_) => ("SendMessage", Some("message/send")),
            Self::SendStreaming(_) => ("SendStreamingMessage", Some("message/stream")),
            Self::Get(..) => ("GetTask", Some("tasks/get")),
            Self::Cancel(_) => ("CancelTask", Some("tasks/cancel")),
            Self::Subscribe(_) => ("SubscribeToTask", Some("tasks/resubscribe")),
            Self::List(_) => ("ListTasks", None),
            Self::ExtendedCard => ("GetExtendedAgentCard", Some("agent/getAuthenticatedExtendedCard")),
        }
    }
}

/// As its parameters in 1.0.
impl Serialize for Operation<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Send(request) | Self::SendStreaming(request) => request.serialize(output),
            Self::Get(id, Some(history)) => json!({"id": id, "historyLength": history}).serialize(output),
            Self::Get(id, None) | Self::Cancel(id) | Self::Subscribe(id) => json!({"id": id}).serialize(output),
            Self::List(params) => params.serialize(output),
            Self::ExtendedCard => json!({}).serialize(output),
        }
    }
}

impl Interface {
    pub fn version(&self) -> &'static str {
        if self.binding == Binding::Old { "0.3" } else { "1.0" }
    }

    /// The method, URL and body of a request.
    pub fn request<E>(&self, operation: Operation) -> Result<(Method, Url, String), CallError<E>> {
        let params = match (self.binding, operation, &self.tenant) {
            (Binding::Rest, ..) => return Ok(self.rest_request(operation, json!(operation))),
            (Binding::Old, Operation::Send(request) | Operation::SendStreaming(request), _) => {
                to_text(&v0_3::send(request))
            }
            (Binding::JsonRpc, _, Some(tenant)) => {
                let mut params = json!(operation);
                params["tenant"] = json!(tenant);
                to_text(&params)
            }
            _ => to_text(&operation),
        };
        let (name, old_name) = operation.names();
        let missing =
            || CallError::Refused(ErrorKind::Unsupported.because(format!("A2A 0.3 has nothing like {name}.")));
        let method = if self.binding == Binding::Old { old_name.ok_or_else(missing)? } else { name };
        Ok((
            Method::POST,
            self.url.clone(),
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#),
        ))
    }

    fn rest_request(&self, operation: Operation, params: Value) -> (Method, Url, String) {
        let (method, path) = match operation {
            Operation::Send(_) => (Method::POST, vec!["message:send".into()]),
            Operation::SendStreaming(_) => (Method::POST, vec!["message:stream".into()]),
            Operation::Get(id, _) => (Method::GET, vec!["tasks".into(), id.into()]),
            Operation::Cancel(id) => (Method::POST, vec!["tasks".into(), format!("{id}:cancel")]),
            Operation::Subscribe(id) => (Method::POST, vec!["tasks".into(), format!("{id}:subscribe")]),
            Operation::List(_) => (Method::GET, vec!["tasks".into()]),
            Operation::ExtendedCard => (Method::GET, vec!["extendedAgentCard".into()]),
        };
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(self.tenant.iter().chain(&path));
        }
        if method == Method::POST {
            return (method, url, to_text(&params));
        }
        for (name, value) in params.as_object().into_iter().flatten().filter(|(name, _)| *name != "id") {
            url.query_pairs_mut().append_pair(name, &value.as_str().map_or_else(|| value.to_string(), Into::into));
        }
        (method, url, String::new())
    }

    /// Reads a reply, or one event of a stream. `is_event` says whether a `T` is an event, and not a bare task or page.
    pub fn read<T: DeserializeOwned, E>(
        &self,
        status: StatusCode,
        body: &[u8],
        is_event: bool,
    ) -> Result<T, CallError<E>> {
        if self.binding != Binding::Old {
            return self.result(status, body);
        }
        let event = v0_3::read_event(self.result(status, body)?);
        let mut event = event.ok_or_else(|| not_a2a(status, body, &"it is not of A2A 0.3"))?;
        let result = if is_event { event } else { event["task"].take() };
        serde_json::from_value(result).map_err(|cause| not_a2a(status, body, &cause))
    }

    /// The result in a reply, as the agent has spelled it.
    pub fn result<T: DeserializeOwned, E>(&self, status: StatusCode, body: &[u8]) -> Result<T, CallError<E>> {
        let unexpected = |cause: serde_json::Error| not_a2a(status, body, &cause);
        if self.binding != Binding::Rest {
            let Envelope { result, error } = serde_json::from_slice(body).map_err(unexpected)?;
            return result.ok_or_else(|| no_result(status, body, &error));
        }
        match serde_json::from_slice::<Envelope<IgnoredAny>>(body).map_err(unexpected)?.error {
            Value::Null if status.is_success() => serde_json::from_slice(body).map_err(unexpected),
            error => Err(no_result(status, body, &error)),
        }
    }
}

#[derive(Deserialize)]
struct Envelope<T> {
    result: Option<T>,
    #[serde(default)]
    error: Value,
}

fn no_result<E>(status: StatusCode, body: &[u8], error: &Value) -> CallError<E> {
    match refusal(status, error) {
        Some(error) if [ErrorKind::Interrupted, ErrorKind::Repeated].contains(&error.kind) => {
            CallError::Interrupted(error)
        }
        Some(error) => CallError::Refused(error),
        None => not_a2a(status, body, &"no result"),
    }
}

/// The error for a reply that is not the agent's own, such as a proxy's.
fn not_a2a<E>(status: StatusCode, body: &[u8], cause: &dyn std::fmt::Display) -> CallError<E> {
    let start = shortened(&String::from_utf8_lossy(&body[..body.len().min(1000)]), 200);
    let text = format!("The reply is not that of an agent's endpoint ({cause}): {start:?}");
    match kind_of_status(status) {
        Some(kind) => CallError::Refused(kind.because(format!("HTTP {status}: {start:?}"))),
        // A proxy says so when the server broke off, which it may have done after the call had run.
        None if status.is_server_error() => CallError::transport(format!("HTTP {status}. {text}")),
        None if !status.is_success() => CallError::Unexpected(format!("HTTP {status}. {text}")),
        None => CallError::Unexpected(text),
    }
}

pub fn kind_of_status(status: StatusCode) -> Option<ErrorKind> {
    match status {
        StatusCode::UNAUTHORIZED => Some(ErrorKind::Unauthenticated),
        StatusCode::FORBIDDEN => Some(ErrorKind::Forbidden),
        StatusCode::PAYLOAD_TOO_LARGE => Some(ErrorKind::TooLarge),
        StatusCode::TOO_MANY_REQUESTS => Some(ErrorKind::OverQuota),
        _ => None,
    }
}

/// An error of either binding. Several kinds share a code, so the reason decides if there is one.
fn refusal(status: StatusCode, error: &Value) -> Option<Error> {
    let details = error["data"].as_array().or(error["details"].as_array());
    let detail = |key| details?.iter().find_map(|detail| detail.get(key));
    let by_reason = detail("reason").and_then(Value::as_str).and_then(ErrorKind::of_reason);
    let kind = by_reason.or(kind_of_status(status)).or(ErrorKind::of_code(error["code"].as_i64()?));
    let kind = kind.unwrap_or(match status {
        StatusCode::BAD_REQUEST => ErrorKind::InvalidParams,
        _ => ErrorKind::Internal,
    });
    let violations = detail("fieldViolations").and_then(|list| Vec::<Violation>::deserialize(list).ok());
    let task_id = detail("metadata").and_then(|metadata| metadata["taskId"].as_str()).map(Into::into);
    Some(Error { violations: violations.unwrap_or_default(), task_id, ..kind.because(error["message"].as_str()?) })
}
