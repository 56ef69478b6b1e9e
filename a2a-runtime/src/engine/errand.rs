//! Work that belongs to a task, and is done by the request that waits for it for as long as there is one.

use crate::agent::BoxFuture;
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::runtime::Handle;
use tracing::{Instrument, Span};

/// A future that is spawned if it is dropped before it ends. Awaiting it saves the spawn, and the
/// hops between threads that come with one.
pub struct Errand<T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    span: Span,
}

impl<T: Send + 'static> Errand<T> {
    pub fn new(work: BoxFuture<'static, T>) -> Self {
        Self { work: Some(work), span: Span::current() }
    }

    /// Lets it go on in a task of its own.
    pub fn detach(self) {}

    /// Drives it to its end, or detaches it at `stop`.
    pub async fn until(self, stop: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            _ = self => {}
            () = stop => {}
        }
    }
}

impl<T: Send + 'static> Future for Errand<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        // Taken out, so that work which panics is not spawned.
        let mut work = self.work.take().expect("an errand is not polled after its end");
        let polled = work.as_mut().poll(cx);
        self.work = polled.is_pending().then_some(work);
        polled
    }
}

impl<T: Send + 'static> Drop for Errand<T> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(work.instrument(self.span.clone()));
        }
    }
}
