//! Server-sent events. They have no `id:` field: with one, `httpx-sse` reads a comment as an empty event.

use crate::engine::Events;
use crate::protocol::json::Pieces;
use crate::protocol::{Error, Event};
use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName};
use serde::Serialize;
use std::convert::Infallible;
use std::time::Duration;

/// The official Python client gives up after five seconds of silence.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

/// The events that are written together.
#[derive(Default)]
pub struct Frames(Pieces);

impl Frames {
    /// Compact JSON has no line ends, so it is always one `data:` line.
    pub fn data(&mut self, value: &impl Serialize) {
        self.0.raw("data: ").value(value).raw("\n\n");
    }

    pub fn error(&mut self, value: &impl Serialize) {
        self.0.raw("event: error\n");
        self.data(value);
    }

    pub fn into_response(self) -> Response {
        respond(self.0.0.into())
    }
}

/// `write` is told of each event, or of the error that ends the stream, and whether it is the last.
pub fn stream(events: Events, write: impl Fn(&mut Frames, Result<&Event, &Error>, bool) + Send + 'static) -> Response {
    let batches = stream::unfold((events, write), async |(mut events, write)| {
        let mut frames = Frames::default();
        match events.next().await? {
            Ok(batch) => batch
                .iter()
                .zip(1..)
                .for_each(|(event, count)| write(&mut frames, Ok(event), count == batch.len() && events.is_over())),
            Err(error) => write(&mut frames, Err(&error), true),
        }
        Some((Bytes::from(frames.0.0), (events, write)))
    });
    // Timing out the inner stream's `next` leaves a read that it has begun running.
    let kept_alive = stream::unfold(Box::pin(batches), async |mut batches| {
        let bytes = tokio::time::timeout(KEEP_ALIVE, batches.next())
            .await
            .unwrap_or(Some(Bytes::from_static(b": keep-alive\n\n")))?;
        Some((Ok::<_, Infallible>(bytes), batches))
    });
    respond(Body::from_stream(kept_alive))
}

fn respond(body: Body) -> Response {
    let unbuffered = (HeaderName::from_static("x-accel-buffering"), "no");
    ([(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache"), unbuffered], body).into_response()
}
