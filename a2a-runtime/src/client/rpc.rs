//! Requests to an agent, and their replies as values or as streams of events.

use super::card::{self, Card};
use super::error::CallError;
use super::interface::{Binding, Interface, Operation, kind_of_status};
use super::transport::{Body, ReplyLimits, Request, Transport};
use crate::protocol::Event;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, future};
use http::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use http::{HeaderMap, Method, Response, StatusCode};
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// How long a card is used before it is read again.
const CARD_LIFETIME: Duration = Duration::from_secs(300);

pub type Events<E> = BoxStream<'static, Result<Event, CallError<E>>>;

/// An agent's address, and the headers that every request to it carries.
#[derive(Clone)]
pub struct Rpc {
    transport: Transport,
    /// As the host has named it.
    pub url: Url,
    /// Whether the card says where requests go. If not, `url` is the JSON-RPC endpoint of an agent of this toolkit.
    pub is_discovered: bool,
    pub headers: HeaderMap,
    /// The origins beside that of `url` which may get the headers.
    pub trusted: Vec<Url>,
    pub limits: ReplyLimits,
    card: Arc<Mutex<Option<Arc<Card>>>>,
}

impl Rpc {
    pub fn new(transport: Transport, url: Url, is_discovered: bool) -> Self {
        let limits = if is_discovered { ReplyLimits::DEFAULT } else { ReplyLimits::NONE };
        Self {
            transport,
            url,
            is_discovered,
            headers: HeaderMap::new(),
            trusted: Vec::new(),
            limits,
            card: Arc::default(),
        }
    }

    pub async fn request<T: DeserializeOwned, E>(&self, operation: Operation<'_>) -> Result<T, CallError<E>> {
        let interface = self.interface().await?;
        let (status, body) = self.exchange(&interface, operation).await?;
        interface.read(status, &body, matches!(operation, Operation::Send(_)))
    }

    pub async fn exchange<E>(
        &self,
        to: &Interface,
        operation: Operation<'_>,
    ) -> Result<(StatusCode, Vec<u8>), CallError<E>> {
        let reply = async {
            let response = self.send(to, operation, "application/json").await?;
            Ok((response.status(), self.limits.read(response.into_body()).await?))
        };
        self.limits.in_time(reply).await
    }

    pub async fn events<E: Send + 'static>(&self, operation: Operation<'_>) -> Result<Events<E>, CallError<E>> {
        let interface = self.interface().await?;
        let response = self.limits.in_time(self.send(&interface, operation, "text/event-stream")).await?;
        let (status, media_type) = (response.status(), response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes));
        if !media_type.is_some_and(|media_type| media_type.starts_with(b"text/event-stream")) {
            // A refusal before the first event is a plain reply.
            let body = self.limits.in_time(self.limits.read(response.into_body())).await?;
            return Ok(futures_util::stream::iter([Ok(interface.read(status, &body, true)?)]).boxed());
        }
        let events = self.limits.frames(response.into_body()).try_filter_map(move |frame| {
            future::ready(frame.data.map(|data| interface.read(status, data.as_bytes(), true)).transpose())
        });
        Ok(events.boxed())
    }

    async fn send<E>(
        &self,
        interface: &Interface,
        operation: Operation<'_>,
        accept: &'static str,
    ) -> Result<Response<Body>, CallError<E>> {
        let ((method, url, body), mut headers) = (interface.request(operation)?, self.headers.clone());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.insert("a2a-version", HeaderValue::from_static(interface.version()));
        self.transport.exchange(Request { method, url, headers, body }).await.map_err(CallError::Transport)
    }

    pub async fn interface<E>(&self) -> Result<Interface, CallError<E>> {
        if !self.is_discovered {
            return Ok(Interface { url: self.url.clone(), binding: Binding::JsonRpc, tenant: None });
        }
        let is_trusted = |url: &Url| self.trusted.iter().chain([&self.url]).any(|named| named.origin() == url.origin());
        let none = "The agent's card has no interface that this client speaks: A2A 1.0 over JSON-RPC or REST, or 0.3 over JSON-RPC.";
        let interface =
            self.card().await?.interface(is_trusted).cloned().ok_or_else(|| CallError::Unexpected(none.into()))?;
        if is_trusted(&interface.url) || (self.headers.is_empty() && card::may_lead(&self.url, &interface.url)) {
            return Ok(interface);
        }
        let origin = interface.url.origin().ascii_serialization();
        Err(CallError::Unexpected(format!(
            "The agent's card sends requests to another origin, so nothing was sent. If that is right, add `.trusting({origin:?})`."
        )))
    }

    pub async fn card<E>(&self) -> Result<Arc<Card>, CallError<E>> {
        let kept = self.card.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(card) = kept.filter(|card| card.read_at.elapsed() < CARD_LIFETIME) {
            return Ok(card);
        }
        let limits = ReplyLimits { time: self.limits.time.min(ReplyLimits::DEFAULT.time), ..ReplyLimits::DEFAULT };
        let card = Arc::new(limits.in_time(self.read_card()).await?);
        *self.card.lock().unwrap_or_else(PoisonError::into_inner) = Some(card.clone());
        Ok(card)
    }

    /// With no version in the request, an agent gives the card that has all of its interfaces.
    async fn read_card<E>(&self) -> Result<Card, CallError<E>> {
        let mut status = StatusCode::NOT_FOUND;
        for (url, is_shared) in card::places(&self.url) {
            let request = Request { method: Method::GET, url, headers: self.headers.clone(), body: String::new() };
            let response = self.transport.exchange(request).await.map_err(CallError::Transport)?;
            status = response.status();
            if status.is_success() {
                let json = serde_json::from_slice(&ReplyLimits::DEFAULT.read(response.into_body()).await?);
                let problem = match json.ok().filter(Value::is_object).map(Card::new) {
                    None => "The agent's card is not a JSON object.",
                    Some(card) if is_shared && self.is_discovered && !card.serves(&self.url) => {
                        "There is no card under the agent's URL, and the one at the root of its host is another agent's."
                    }
                    Some(card) => return Ok(card),
                };
                return Err(CallError::Unexpected(problem.into()));
            }
            if ![StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED].contains(&status) {
                break;
            }
        }
        let hint =
            if status.is_redirection() { " Redirects are not followed, so name the URL that it leads to." } else { "" };
        let problem = format!("The agent's card cannot be read: HTTP {status}.{hint}");
        Err(match kind_of_status(status) {
            Some(kind) => CallError::Refused(kind.because(problem)),
            None => CallError::Unexpected(problem),
        })
    }
}
