//! Finds out who sent a request, and reads its body within the limits.

use super::app::App;
use super::auth::{AuthError, BearerTokens};
use super::request::{A2A_JSON, JSON, has_content_type};
use crate::agent::caller::Caller;
use crate::agent::card::SecurityScheme;
use crate::causes::causes;
use crate::engine::Reservation;
use crate::input::text::Excess;
use crate::protocol::{Error, ErrorKind};
use crate::task::footprint;
use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use http::header::{CONTENT_ENCODING, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use http_body_util::BodyExt;
use std::time::Duration;

const LONGEST_CALLER_ID: usize = 1024;
const LINGER: Duration = Duration::from_secs(2);

pub struct Received {
    pub caller: Caller,
    /// Valid UTF-8 within the limits.
    pub body: String,
    /// For the body and the call that it makes.
    pub memory: Reservation,
}

pub async fn receive(app: &App, request: &Parts, mut body: Body) -> Result<Received, Error> {
    let received = async {
        app.guard(request)?;
        let caller = caller(app, request).await?;
        let is_json = has_content_type(request, JSON) || has_content_type(request, A2A_JSON);
        if !is_json && !body.is_end_stream() {
            return Err(
                ErrorKind::ContentTypeNotSupported.because(format!("The Content-Type must be {JSON} or {A2A_JSON}."))
            );
        }
        let is_encoded =
            |encoding: &HeaderValue| !matches!(&*encoding.as_bytes().to_ascii_lowercase(), b"" | b"identity");
        if request.headers.get(CONTENT_ENCODING).is_some_and(is_encoded) {
            return Err(ErrorKind::ContentTypeNotSupported.because(
                "The server does not decompress requests. Send the body as it is, with no Content-Encoding.",
            ));
        }
        let mut memory = app.engine.memory.reservation(&caller);
        Ok(Received { caller, body: read(app, &mut body, &mut memory).await?, memory })
    };
    let received = received.await;
    if received.is_err() && !body.is_end_stream() {
        // Closing on unread bytes resets the connection, and the client would never see why.
        tokio::spawn(tokio::time::timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
    received
}

/// Tells a request that was refused for its credentials which kind to send. RFC 6750 gives the form for a bearer token.
pub fn challenge(app: &App, request: &Parts, mut refusal: Response) -> Response {
    if let Some(authenticator) = app.authenticator.as_ref().filter(|_| refusal.status() == StatusCode::UNAUTHORIZED) {
        let challenge = match (authenticator.scheme(), BearerTokens::token_of(request)) {
            (SecurityScheme::ApiKey(_), _) => r#"ApiKey realm="a2a""#,
            (_, Ok(_)) => r#"Bearer realm="a2a", error="invalid_token""#,
            (_, Err(_)) => r#"Bearer realm="a2a""#,
        };
        refusal.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
    }
    refusal
}

pub async fn caller(app: &App, request: &Parts) -> Result<Caller, Error> {
    let Some(authenticator) = &app.authenticator else { return Ok(Caller::anonymous()) };
    match authenticator.authenticate(request).await {
        Ok(caller) if (1..=LONGEST_CALLER_ID).contains(&caller.key().len()) => Ok(caller),
        Ok(_) => {
            Err(ErrorKind::Unauthenticated.because("The credentials name no caller, or one whose id is too long."))
        }
        Err(error @ AuthError::Unavailable(_)) => {
            tracing::error!("the authenticator failed: {}", causes(&error));
            Err(ErrorKind::Unavailable.because(error.to_string()))
        }
        Err(error) => Err(ErrorKind::Unauthenticated.because(error.to_string())),
    }
}

async fn read(app: &App, body: &mut Body, memory: &mut Reservation) -> Result<String, Error> {
    let (limits, mut bytes) = (&app.engine.setup.limits, Vec::new());
    loop {
        let known_length = (bytes.len() as u64).saturating_add(body.size_hint().lower());
        if known_length > limits.body_bytes as u64 {
            return Err(too_large(app));
        }
        memory.grow(footprint::of_call(known_length)).await?;
        bytes.reserve(known_length as usize - bytes.len());
        if body.is_end_stream() {
            break;
        }
        match tokio::time::timeout(limits.request_stall, body.frame()).await {
            Ok(None) => break,
            Ok(Some(Ok(frame))) => bytes.extend_from_slice(frame.data_ref().unwrap_or(&Bytes::new())),
            Ok(Some(Err(_))) | Err(_) => {
                return Err(ErrorKind::InvalidRequest.because("The request's body stalled or broke off."));
            }
        }
    }
    let text = checked_text(app, bytes)?;
    memory.grow(footprint::of_json(text.as_bytes())).await?;
    Ok(text)
}

pub fn too_large(app: &App) -> Error {
    let limit = app.engine.setup.limits.body_bytes;
    ErrorKind::TooLarge.because(format!("The request's body is over the limit of {limit} bytes."))
}

/// The text of a request whose JSON is within the limits.
pub fn checked_text(app: &App, bytes: Vec<u8>) -> Result<String, Error> {
    if let Some(excess) = Excess::of(&bytes, &app.engine.setup.limits) {
        let kind = if matches!(excess, Excess::Nesting(_) | Excess::ReservedKey) {
            ErrorKind::Parse
        } else {
            ErrorKind::TooLarge
        };
        return Err(kind.because(format!("The request's JSON is refused: {excess}.")));
    }
    let mut text =
        String::from_utf8(bytes).map_err(|_| ErrorKind::Parse.because("The request's body is not UTF-8."))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}
