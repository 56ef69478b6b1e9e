//! The continuations that a step names become stored calls.

use super::Setup;
use crate::agent::contract::Takes;
use crate::agent::step::Resumption;
use crate::task::call::{Call, Target};
use serde_json::json;
use std::time::Duration;

/// Where a task goes on if its pause or wait lasts too long.
pub struct Deadline {
    pub after: Duration,
    pub call: Call,
}

/// Its message and metadata are those of the call `before`, until an answer brings others.
pub fn stored_call(setup: &Setup, to: Resumption, takes: Takes, before: &Call) -> Result<Call, String> {
    let Resumption { agent, method, state } = to;
    if agent != setup.catalog.identity {
        return Err(format!("the continuation `{method}` is that of another agent, `{agent}`"));
    }
    let state = state.map_err(|cause| format!("the state of `{method}` cannot be stored: {cause}"))?;
    let call = Call {
        takes,
        metadata: before.metadata.clone(),
        ..Call::new(Target::Resume(method.into()), state, before.message)
    };
    Ok(if takes == Takes::Nothing { Call { answer: json!({}), ..call } } else { call })
}
