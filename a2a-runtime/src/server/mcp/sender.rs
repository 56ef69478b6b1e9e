//! What a transport knows of a message, and `rmcp` would lose.

use crate::agent::caller::Caller;
use crate::engine::Reservation;
use crate::input::Losses;
use crate::protocol::{Error, ErrorKind};
use http::Extensions;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

/// It travels in the extensions of the message.
pub struct Sender {
    pub caller: Caller,
    pub losses: Losses,
    /// What tower layers attached to the request.
    pub extensions: Extensions,
    /// For the message and for its reply. The transport holds it until that has been sent.
    pub memory: Mutex<Option<Reservation>>,
}

impl Sender {
    /// `rmcp` would act on the last value of a key that is given twice, so such a message goes no further.
    pub fn of(json: &str, caller: Caller, extensions: Extensions, memory: Reservation) -> Result<Arc<Self>, Error> {
        let losses = Losses::of(json);
        match &losses.repeated_key {
            Some(key) => Err(ErrorKind::InvalidRequest.because(format!("The key {key:?} is twice in one object."))),
            None => Ok(Arc::new(Self { caller, losses, extensions, memory: Mutex::new(Some(memory)) })),
        }
    }
}

/// The reply to a message that was not passed on. `json` is the message, if that has been read.
pub fn refusal(json: Option<&str>, error: &Error) -> Value {
    let message = json.and_then(|json| serde_json::from_str::<Value>(json).ok()).unwrap_or_default();
    // MCP keeps the codes from -32000 to -32099 for itself.
    let code = Some(error.kind.code()).filter(|code| *code <= -32600).unwrap_or(-32600);
    let mut reply = json!({"jsonrpc": "2.0", "error": {"code": code, "message": error.message}});
    if let Some(id) = message.get("method").and(message.get("id")) {
        reply["id"] = id.clone();
    }
    reply
}
