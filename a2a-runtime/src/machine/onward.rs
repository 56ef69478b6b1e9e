//! The continuations that a step names become stored calls.

use super::Setup;
use crate::agent::contract::Takes;
use crate::agent::step::Resumption;
use crate::protocol::Timestamp;
use crate::task::call::{Call, Target};
use serde_json::json;

/// When a pause or a wait has lasted too long, and the call that goes on then. With none, the task is canceled.
pub struct Expiry {
    pub at: Timestamp,
    pub call: Option<Call>,
}

impl Expiry {
    /// That of a pause or a wait with no deadline, which begins at this time.
    pub fn by_default(setup: &Setup, from: Timestamp) -> Self {
        Self { at: from + setup.pause_ttl, call: None }
    }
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
