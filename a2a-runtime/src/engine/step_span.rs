//! The span of a step, and its place in the metrics.

use super::state::Engine;
use crate::agent::step::Ending;
use crate::machine::step::Ended;
use crate::protocol::Stage;
use crate::store::Uuid;
use crate::task::record::Record;
use std::time::Instant;
use tracing::Span;

/// It is not entered yet.
#[cfg_attr(not(feature = "otel"), allow(unused_variables))]
pub fn new(engine: &Engine, record: &Record, method: &str, stage: Stage, effect: Uuid) -> Span {
    let span = tracing::info_span!("step", method, task = %record.id, %effect);
    #[cfg(feature = "otel")]
    {
        crate::otel::join_trace(&span, record.trace.as_ref());
        if stage == Stage::Run {
            crate::otel::describe_method(&span, &engine.setup.catalog.contract.name, method, &effect.to_string());
        }
    }
    span
}

/// How a step ended. `None` is for one that was stopped, as by a cancel.
pub fn outcome(ended: Option<&Ended>) -> &'static str {
    match ended {
        None => "stopped",
        Some(Ended::Method(Ending::Failed { .. }) | Ended::Fatal(_)) => "failed",
        Some(Ended::Method(Ending::Internal(_)) | Ended::ModelUnavailable) => "error",
        Some(Ended::TimedOut(_)) => "timeout",
        Some(Ended::Method(_) | Ended::Turn(_)) => "ok",
    }
}

#[cfg_attr(not(feature = "otel"), allow(unused_variables))]
pub fn end(engine: &Engine, span: &Span, (skill, method): (Option<&str>, &str), outcome: &'static str, began: Instant) {
    engine.metrics().step(skill, method, outcome, began.elapsed());
    #[cfg(feature = "otel")]
    if outcome != "ok" {
        crate::otel::note_error(span, outcome);
    }
}
