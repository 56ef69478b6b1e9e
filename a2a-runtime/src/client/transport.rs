//! One HTTP exchange, over a socket or in process, within the limits on a reply.

use super::error::CallError;
use crate::agent::BoxError;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, Method, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use reqwest::Url;
use sse_stream::{Sse, SseStream};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
#[cfg(feature = "server")]
use {tower::ServiceExt, tracing::Instrument};

/// Well within the time for a reply, so that a request which never left is known as such.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than servers keep one. A request on a connection that is just being closed would have an unknown fate.
const IDLE_CONNECTION: Duration = Duration::from_secs(2);

/// The body of a reply, from either transport.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

#[derive(Clone)]
pub enum Transport {
    Http(reqwest::Client),
    #[cfg(feature = "server")]
    InProcess(axum::Router),
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: String,
}

impl Transport {
    pub fn http() -> Result<Self, CallError> {
        // A redirect would carry a key in a header of the host's own to another server.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = client.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_CONNECTION);
        client.build().map(Self::Http).map_err(CallError::transport)
    }

    pub async fn exchange(&self, Request { method, url, headers, body }: Request) -> Result<Response<Body>, BoxError> {
        #[cfg(feature = "otel")]
        let headers = crate::otel::passed_on(headers);
        Ok(match self {
            Self::Http(client) => {
                let mut request = reqwest::Request::new(method, url);
                (*request.headers_mut(), *request.body_mut()) = (headers, Some(body.into()));
                Response::from(client.execute(request).await?).map(|body| body.map_err(io::Error::other).boxed_unsync())
            }
            #[cfg(feature = "server")]
            Self::InProcess(router) => {
                let mut request = http::Request::builder().method(method).uri(url.path()).body(body)?;
                *request.headers_mut() = headers;
                // In a task of its own, as a server would run it, so that its step goes on while this is not polled.
                let response = tokio::spawn(router.clone().oneshot(request).in_current_span()).await??;
                response.map(|body| body.map_err(io::Error::other).boxed_unsync())
            }
        })
    }
}

/// The most that a reply may take. For a stream, they hold for each event and for each silence.
#[derive(Clone, Copy, PartialEq)]
pub struct ReplyLimits {
    pub bytes: usize,
    pub time: Duration,
}

impl ReplyLimits {
    pub const NONE: Self = Self { bytes: usize::MAX, time: Duration::MAX };
    pub const DEFAULT: Self = Self { bytes: 16 << 20, time: Duration::from_secs(30) };

    pub async fn in_time<T, E>(self, reply: impl Future<Output = Result<T, CallError<E>>>) -> Result<T, CallError<E>> {
        let late = |_| CallError::transport(format!("the agent did not reply within {:?}", self.time));
        tokio::time::timeout(self.time, reply).await.map_err(late)?
    }

    pub async fn read<E>(self, mut body: Body) -> Result<Vec<u8>, CallError<E>> {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(CallError::transport)?.into_data().unwrap_or_default();
            if data.len() > self.bytes - bytes.len() {
                return Err(CallError::Unexpected(self.too_large()));
            }
            bytes.extend_from_slice(&data);
        }
        Ok(bytes)
    }

    pub fn frames<E: Send + 'static>(self, body: Body) -> BoxStream<'static, Result<Sse, CallError<E>>> {
        let since_last_frame = Arc::new(AtomicUsize::new(0));
        let chunks = stream::try_unfold(
            (body.into_data_stream(), since_last_frame.clone()),
            move |(mut body, held)| async move {
                let Some(chunk) = tokio::time::timeout(self.time, body.try_next()).await?? else { return Ok(None) };
                if held.fetch_add(chunk.len(), Ordering::Relaxed).saturating_add(chunk.len()) > self.bytes {
                    return Err(io::Error::other(self.too_large()));
                }
                Ok(Some((chunk, (body, held))))
            },
        );
        let frames = SseStream::from_bytes_stream(Box::pin(chunks)).map_err(CallError::transport);
        frames.inspect(move |_| since_last_frame.store(0, Ordering::Relaxed)).boxed()
    }

    fn too_large(self) -> String {
        format!("The agent's reply is over the limit of {} bytes.", self.bytes)
    }
}
