//! A skill's call ends. That ends the task too, unless a model drives it.

use super::model_loop::{driver, report};
use super::output::{deliver, described, pass_on_files};
use super::{Setup, Transition};
use crate::agent::contract::OutputKind;
use crate::protocol::{Failure, Outcome, TaskState};
use serde_json::Value;

/// The running step has returned the skill's result.
pub fn with_result(setup: &Setup, next: &mut Transition, kind: OutputKind, result: Value) -> Result<(), Failure> {
    match driver(setup, &next.change.record) {
        Some(model) => {
            if kind == OutputKind::Files {
                pass_on_files(setup, &mut next.change, &result)?;
            }
            next.change.add_stage_evidence(Outcome::Ok);
            let result = described(setup, &next.change, result);
            report(setup, model, next, Ok(result));
        }
        None => {
            deliver(setup, &mut next.change, kind, &result)?;
            next.change.add_stage_evidence(Outcome::Ok);
            next.change.complete();
        }
    }
    Ok(())
}

/// The last draft has been accepted.
pub fn with_draft(setup: &Setup, next: &mut Transition) {
    match driver(setup, &next.change.record) {
        Some(model) => {
            let draft = next.change.loop_state().draft.take().unwrap_or_default();
            report(setup, model, next, Ok(draft));
        }
        None => next.change.complete(),
    }
}

/// The failure is one that the caller, or the model, may read.
pub fn with_failure(setup: &Setup, next: &mut Transition, state: TaskState, failure: Failure) {
    match driver(setup, &next.change.record) {
        Some(model) => report(setup, model, next, Err(failure)),
        None => next.change.fail(state, failure),
    }
}
