//! Any bytes as a request's body, to both bindings, and as a message's text.

#![no_main]

use a2a_fuzz::post;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    post("/a2a", body);
    post("/a2a/rest/message:send", body);
    let message = json!({"messageId": "m", "role": 1, "parts": [{"text": String::from_utf8_lossy(body)}]});
    post("/a2a/rest/message:send", json!({"message": message}).to_string().as_bytes());
});
