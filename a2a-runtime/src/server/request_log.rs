//! Each request is counted once, and has one line at the debug level.

use crate::engine::Engine;
use crate::protocol::{Error, ErrorKind};
use std::time::Instant;

/// A request that is being served. If it is dropped before its outcome is known, its caller has hung up.
pub struct Serving<'a> {
    engine: &'a Engine,
    operation: &'static str,
    began: Instant,
    /// `None` until there is one.
    outcome: Option<Result<(), ErrorKind>>,
}

impl<'a> Serving<'a> {
    pub fn begin(engine: &'a Engine, operation: &'static str) -> Self {
        Self { engine, operation, began: Instant::now(), outcome: None }
    }

    /// Only an error's kind is noted, since its text can quote the request.
    pub fn end<T>(mut self, result: Result<T, Error>) -> Result<T, Error> {
        self.outcome = Some(result.as_ref().map(drop).map_err(|error| error.kind));
        result
    }
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        let outcome = self.outcome.map_or("HUNG_UP", |outcome| outcome.map_or_else(ErrorKind::reason, |()| "OK"));
        let (metrics, operation, duration) = (self.engine.metrics(), self.operation, self.began.elapsed());
        metrics.request(operation, outcome, duration);
        if matches!(self.outcome, Some(Err(kind)) if ![ErrorKind::Internal, ErrorKind::Interrupted].contains(&kind)) {
            metrics.refusal(outcome);
        }
        tracing::debug!(operation, outcome, seconds = duration.as_secs_f64(), "a request has ended");
    }
}

/// Notes a request that is refused before its operation and parameters have been read.
pub fn unread(engine: &Engine, error: Error) -> Error {
    drop(Serving { engine, operation: "unknown", began: Instant::now(), outcome: Some(Err(error.kind)) });
    error
}
