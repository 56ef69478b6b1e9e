//! Any bytes as the answer to each kind of pause: as text, as data, and as a message's own fields.

#![no_main]

use a2a_fuzz::post;
use serde_json::{Value, json};

fn rpc(method: &str, params: Value) -> Value {
    post("/a2a", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string().as_bytes())["result"].take()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (text, value) = (String::from_utf8_lossy(bytes), serde_json::from_slice::<Value>(bytes).ok());
    let own_fields = value.clone().filter(Value::is_object);
    let answers =
        [Some(json!({"parts": [{"text": text}]})), value.map(|data| json!({"parts": [{"data": data}]})), own_fields];
    for answer in answers.iter().flatten() {
        for skill in ["gate", "draft", "ask"] {
            let start = json!({"messageId": "m", "role": 1, "parts": [{"data": {"skill": skill}}]});
            let (paused, mut answer) = (rpc("SendMessage", json!({"message": start}))["task"].take(), answer.clone());
            (answer["messageId"], answer["role"], answer["taskId"]) = (json!("a"), json!(1), paused["id"].clone());
            rpc("SendMessage", json!({"message": answer}));
            let after = rpc("GetTask", json!({"id": paused["id"], "historyLength": 0}));
            let is_paused = after["status"]["state"] == "TASK_STATE_INPUT_REQUIRED";
            assert!(
                !is_paused || (after["status"] == paused["status"] && after["metadata"] == paused["metadata"]),
                "a bad answer changed the task"
            );
            rpc("CancelTask", json!({"id": paused["id"]}));
        }
    }
});
