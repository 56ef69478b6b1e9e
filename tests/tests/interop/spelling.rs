//! The ProtoJSON spellings that the server takes, and the one that it writes.

use crate::{keys, probe};
use a2a_runtime::protocol::Event;
use a2a_tests::client::{Client, Json, body, message, skill, text};
use serde_json::{Value, json};

/// The message as the task's history has it, which must be the same over both bindings.
async fn as_stored(client: &Client, sent: Value) -> Value {
    let over_rpc = client.send(sent.clone()).await["history"][0].take();
    let over_rest = body(client.post("/a2a/rest/message:send", json!({"message": sent})).await).await;
    assert_eq!(over_rpc["parts"], over_rest["task"]["history"][0]["parts"], "{over_rest}");
    over_rpc
}

#[tokio::test]
async fn snake_case_keys_are_read() {
    let client = probe().await;
    let task = client.send(skill("greet", json!({}))).await;
    let answer = json!({
        "message_id": "snake", "task_id": task["id"], "context_id": task["contextId"], "role": "ROLE_USER",
        "parts": [{"text": "Ada", "media_type": "text/plain"}], "reference_task_ids": [task["id"]],
    });
    let reply = client.result("SendMessage", json!({"message": answer, "configuration": {"history_length": 2}})).await;
    let plain = json!({
        "messageId": "snake", "taskId": task["id"], "contextId": task["contextId"], "role": "ROLE_USER",
        "parts": [{"text": "Ada", "mediaType": "text/plain"}], "referenceTaskIds": [task["id"]],
    });
    let history = reply["task"]["history"].items();
    assert!(history.len() == 2 && history.contains(&plain), "{reply}");

    let sleep =
        json!({"message": skill("sleep", json!({"ms": 3_600_000})), "configuration": {"return_immediately": true}});
    assert_eq!(client.result("SendMessage", sleep).await["task"].state(), "WORKING");
    let add = json!({"message": skill("add", json!({"a": 1, "b": 1})), "configuration": {"accepted_output_modes": ["text/plain"]}});
    assert_eq!(client.result("SendMessage", add).await["task"].artifact("output")["parts"].items().len(), 1);
    let list = json!({"context_id": task["contextId"], "page_size": 7, "include_artifacts": true});
    let page = client.result("ListTasks", list).await;
    assert_eq!((&page["pageSize"], &page["tasks"][0]["artifacts"]), (&json!(7), &json!([])));
}

#[tokio::test]
async fn null_and_empty_strings_are_unset() {
    let client = probe().await;
    for unset in [json!(null), json!("")] {
        let part = json!({"text": "a", "raw": unset, "url": unset, "data": null, "filename": unset, "mediaType": unset, "metadata": null});
        let message = json!({
            "messageId": "m", "role": "ROLE_USER", "parts": [part], "taskId": unset, "contextId": unset,
            "metadata": null, "extensions": null, "referenceTaskIds": null,
        });
        let configuration = json!({"acceptedOutputModes": null, "taskPushNotificationConfig": null, "historyLength": unset, "returnImmediately": null});
        let params = json!({"tenant": unset, "message": message, "configuration": configuration, "metadata": null});
        let stored = client.result("SendMessage", params).await["task"]["history"][0].take();
        assert_eq!(keys(&stored), ["contextId", "messageId", "parts", "role", "taskId"]);
        assert_eq!(stored["parts"], json!([{"text": "a"}]));

        let list = json!({"contextId": stored["contextId"], "status": unset, "pageSize": unset, "pageToken": unset, "statusTimestampAfter": unset});
        assert_eq!(client.result("ListTasks", list).await["totalSize"], 1);
    }
}

#[tokio::test]
async fn an_empty_text_alone_is_a_text_part() {
    assert_eq!(as_stored(&probe().await, text("")).await["parts"], json!([{"text": ""}]));
}

#[tokio::test]
async fn an_enum_is_read_by_its_number() {
    let client = probe().await;
    for role in [json!(1), json!(1.0), json!("1")] {
        assert_eq!(as_stored(&client, text("a").with("role", role)).await["role"], "ROLE_USER");
    }
}

#[tokio::test]
async fn an_integer_is_read_from_a_string_or_a_whole_float() {
    let client = probe().await;
    for size in [json!("20"), json!(20.0), json!("2e1")] {
        assert_eq!(client.result("ListTasks", json!({"pageSize": size})).await["pageSize"], 20);
    }
    for size in [json!(2.5), json!("two"), json!(1_u64 << 32), json!(true)] {
        assert_eq!(client.rpc("ListTasks", json!({"pageSize": size})).await.fields(), ["pageSize"]);
    }
}

#[tokio::test]
async fn bytes_are_read_in_either_alphabet_padded_or_not() {
    let mut agent = a2a_tests::process::Process::new(env!("CARGO_BIN_EXE_conformance"));
    let client = agent.start().await;
    for raw in ["+/8=", "+/8", "-_8=", "-_8"] {
        assert_eq!(as_stored(&client, message(json!([{"raw": raw}]))).await["parts"], json!([{"raw": "+/8="}]));
    }
}

#[tokio::test]
async fn unknown_fields_are_ignored_and_not_kept() {
    let sent = message(json!([{"text": "a", "kind": "text"}])).with("future", json!({"a": 1}));
    let stored = as_stored(&probe().await, sent).await;
    assert_eq!((stored.get("future"), &stored["parts"]), (None, &json!([{"text": "a"}])));
}

#[tokio::test]
async fn what_is_no_spelling_is_refused_by_its_field() {
    let client = probe().await;
    let with_part = |part| json!({"message": message(json!([part]))});
    for (params, field) in [
        (with_part(json!({})), "message.parts[0]"),
        (with_part(json!({"text": "a", "url": "urn:b"})), "message.parts[0]"),
        (with_part(json!({"raw": "not base64!"})), "message.parts[0]"),
        (with_part(json!({"text": 1})), "message.parts[0].text"),
        (with_part(json!(["a"])), "message.parts[0]"),
        (json!({"message": ["m", null, null, 1, [{"text": "a"}]]}), "message"),
        (json!({"message": text("a"), "configuration": []}), "configuration"),
        (json!({"message": text("a").with("role", 3)}), "message.role"),
        (json!({"message": text("a").with("metadata", [1])}), "message.metadata"),
    ] {
        let reply = client.rpc("SendMessage", params.clone()).await;
        assert_eq!((reply.code(), reply.fields()), (-32602, vec![field]), "{params}");
        let reply = body(client.post("/a2a/rest/message:send", &params).await).await;
        assert_eq!(reply["error"]["details"][0]["fieldViolations"][0]["field"], field, "{params}");
    }
}

#[test]
fn an_event_holds_exactly_one_payload() {
    for wrong in [json!({}), json!({"task": null}), json!({"task": {}, "statusUpdate": {}})] {
        assert!(serde_json::from_value::<Event>(wrong).unwrap_err().to_string().starts_with("an event holds one of"));
    }
}

fn assert_plain(value: &Value) {
    assert!(!value.is_null());
    value.items().iter().for_each(assert_plain);
    // What these two hold is not the protocol's.
    for (key, inner) in
        value.as_object().into_iter().flatten().filter(|(key, _)| !["data", "metadata"].contains(&key.as_str()))
    {
        assert!(!key.contains('_') && !["kind", "final"].contains(&key.as_str()), "{key} in {value}");
        if key == "timestamp" {
            assert_eq!(inner.string().replace(|c: char| c.is_ascii_digit(), "0"), "0000-00-00T00:00:00.000Z");
        }
        assert_plain(inner);
    }
}

#[tokio::test]
async fn output_has_no_null_and_nothing_of_0_3() {
    let client = probe().await;
    for message in [
        skill("add", json!({"a": 1, "b": 2})),
        skill("draft", json!({"text": "a"})),
        skill("fail", json!({"how": "late"})),
    ] {
        let events = client.stream(message).await.rest().await;
        events.iter().for_each(assert_plain);
        assert_plain(&client.get(&events[0]["task"]).await);
    }
}
