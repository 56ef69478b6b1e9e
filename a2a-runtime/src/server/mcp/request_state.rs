//! The `requestState` with which a client comes back to a pause.
//!
//! It names the task and the pause, and is signed with the store's secret, so any replica can check it. The signature also
//! covers the caller and the call. The pause can be answered once, so the state needs no expiry or record of its own.

use super::request::Request;
use crate::protocol::Pause;
use crate::task::ids::arguments_digest;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rmcp::model::CallToolRequestParams;
use serde_json::json;
use subtle::ConstantTimeEq;
use uuid::Uuid;

pub fn issue(request: &Request, call: &CallToolRequestParams, pause: &Pause) -> String {
    signed(request, call, &pause.task_id, &pause.effect_id)
}

/// The ids of the task and the pause, if the server issued this state to this caller for this call.
pub fn open<'a>(request: &Request, call: &CallToolRequestParams, state: &'a str) -> Option<(&'a str, &'a str)> {
    let mut pieces = state.split('.');
    let (task, pause) = (pieces.next()?, pieces.next()?);
    bool::from(signed(request, call, task, pause).as_bytes().ct_eq(state.as_bytes())).then_some((task, pause))
}

fn signed(request: &Request, call: &CallToolRequestParams, task: &str, pause: &str) -> String {
    let arguments = call.arguments.as_ref().filter(|arguments| !arguments.is_empty());
    let covered = json!(["requestState", task, pause, request.sender.caller.id(), call.name, arguments]);
    let signature = arguments_digest(&request.engine.setup.secret, Uuid::nil(), &covered);
    format!("{task}.{pause}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}
