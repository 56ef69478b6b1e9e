//! A2A 0.3, in its exact shapes.

use crate::{keys, probe, probe_with};
use a2a_runtime::Push;
use a2a_runtime::prelude::*;
use a2a_tests::client::{Client, Events, Json, message, skill};
use serde_json::{Value, json};

pub fn old_message(parts: Value) -> Value {
    message(parts).with("kind", "message").with("role", "user")
}

pub fn old_text(text: &str) -> Value {
    old_message(json!([{"kind": "text", "text": text}]))
}

fn old_skill(id: &str, arguments: Value) -> Value {
    old_message(json!([{"kind": "data", "data": arguments.with("skill", id)}]))
}

async fn send(client: &Client, message: Value) -> Value {
    client.result("message/send", json!({"message": message})).await
}

async fn stream(client: &Client, message: Value) -> Vec<Value> {
    Events::of(client.call("message/stream", json!({"message": message})).await).rest().await
}

/// The state of the last event, which must be the only final one.
fn final_state(events: &[Value]) -> &str {
    let (last, earlier) = events.split_last().unwrap();
    assert_eq!((&last["kind"], &last["final"]), (&json!("status-update"), &json!(true)));
    assert!(earlier.iter().all(|event| event["kind"] != "status-update" || event["final"] == false), "{earlier:?}");
    last.state()
}

struct Files;

/// Returns what 0.3 spells differently.
#[a2a_agent]
impl Files {
    /// Sends each file back.
    #[skill(default, accepts = ["*/*"])]
    async fn mirror(&self, cx: &Context, _text: String) {
        let mut artifact = cx.artifact("files");
        for file in cx.message().files() {
            artifact.append(file.clone()).await;
        }
    }

    /// Returns JSON that is no object.
    #[skill]
    async fn list(&self) -> Vec<u8> {
        vec![1, 2]
    }

    /// Replies with no task.
    #[skill]
    async fn direct(&self) -> Reply {
        Reply::new("hello")
    }
}

async fn files() -> Client {
    a2a_tests::serve(Server::new(Files)).await.0
}

#[tokio::test]
async fn a_task_has_exactly_the_fields_of_0_3() {
    let client = probe().await;
    let sent = old_skill("add", json!({"a": 1, "b": 2}));
    let task = send(&client, sent.clone()).await;
    assert_eq!(keys(&task), ["artifacts", "contextId", "history", "id", "kind", "metadata", "status"]);
    assert_eq!((task["kind"].string(), task.state()), ("task", "completed"));
    assert_eq!(keys(&task["status"]), ["state", "timestamp"]);
    assert_eq!(task["history"], json!([sent.to(&task).with("contextId", &task["contextId"])]));
    let parts = json!([{"kind": "text", "text": "{\"sum\":3}\n"}, {"kind": "data", "data": {"sum": 3}}]);
    assert_eq!(task["artifacts"], json!([{"artifactId": "output", "name": "output", "parts": parts}]));
    assert_eq!(client.result("tasks/get", json!({"id": task["id"]})).await, task);
}

#[tokio::test]
async fn a_pause_is_an_agent_message_with_kinds() {
    let task = send(&probe().await, old_skill("greet", json!({}))).await;
    let pause = &task["status"]["message"];
    assert_eq!((task.state(), pause["role"].string()), ("input-required", "agent"));
    assert_eq!(keys(pause), ["contextId", "kind", "messageId", "metadata", "parts", "role", "taskId"]);
    assert_eq!(
        pause["parts"].items().iter().map(keys).collect::<Vec<_>>(),
        [&["data", "kind", "metadata"][..], &["kind", "text"]]
    );
}

#[tokio::test]
async fn a_stream_opens_with_the_task_and_only_its_last_update_is_final() {
    let client = probe().await;
    let events = stream(&client, old_skill("chunks", json!({"count": 2}))).await;
    assert_eq!((events[0]["kind"].string(), final_state(&events)), ("task", "completed"));
    assert_eq!(keys(events.last().unwrap()), ["contextId", "final", "kind", "metadata", "status", "taskId"]);
    let chunks: Vec<_> = events.iter().filter(|event| event["kind"] == "artifact-update").collect();
    assert_eq!(keys(chunks[0]), ["append", "artifact", "contextId", "kind", "lastChunk", "taskId"]);
    assert_eq!((&chunks[0]["append"], &chunks.last().unwrap()["lastChunk"]), (&json!(false), &json!(true)));

    assert_eq!(final_state(&stream(&client, old_skill("greet", json!({}))).await), "input-required");
    assert_eq!(final_state(&stream(&client, old_skill("fail", json!({"how": "late"}))).await), "failed");
}

#[tokio::test]
async fn a_stream_that_opens_with_a_settled_task_still_ends_with_final() {
    let client = probe().await;
    let draft = send(&client, old_skill("draft", json!({"text": "a"}))).await;
    let events = stream(&client, old_message(json!([])).to(&draft)).await;
    assert_eq!((events[0].state(), final_state(&events), events.len()), ("completed", "completed", 2));
}

#[tokio::test]
async fn a_subscription_is_final_at_the_end_and_not_at_a_pause() {
    let client = probe().await;
    let task = send(&client, old_skill("greet", json!({}))).await;
    let mut subscription = Events::of(client.call("tasks/resubscribe", json!({"id": task["id"]})).await);
    send(&client, old_text("Ada").to(&task)).await;
    assert_eq!(client.result("tasks/cancel", json!({"id": task["id"]})).await.state(), "canceled");
    let events = subscription.rest().await;
    assert!(events[1..].iter().any(|event| event.state() == "input-required"));
    assert_eq!(final_state(&events), "canceled");
}

#[tokio::test]
async fn a_streaming_method_is_refused_in_an_event() {
    let client = probe().await;
    for (method, params, code) in [
        ("tasks/resubscribe", json!({"id": "missing"}), -32001),
        ("message/stream", json!({"message": old_skill("add", json!({}))}), -32602),
        ("message/stream", json!({"message": old_text("a").with("role", "agent")}), -32602),
    ] {
        let events = Events::of(client.call(method, params).await).rest().await;
        assert_eq!((events.len(), events[0].code(), &events[0]["id"]), (1, code, &json!(1)));
    }
}

#[tokio::test]
async fn a_task_begun_in_one_version_is_finished_in_the_other() {
    let client = probe().await;
    let task = send(&client, old_skill("greet", json!({}))).await;
    client.answer(&task, "Ada").await;
    assert_eq!(client.answer(&task, "2").await.output(), "hello Ada x2");

    let task = client.send(skill("wipe", json!({"target": "disk"}))).await;
    let task = send(&client, old_text("yes").to(&task)).await;
    assert_eq!((task.state(), task.output()), ("completed", "wiped disk"));
    let roles =
        |task: &Value| task["history"].items().iter().map(|message| message["role"].clone()).collect::<Vec<_>>();
    assert_eq!(roles(&task), ["user", "agent", "user"]);
    assert_eq!(roles(&client.get(&task).await), ["ROLE_USER", "ROLE_AGENT", "ROLE_USER"]);
}

#[tokio::test]
async fn a_send_returns_at_once_only_if_blocking_is_false() {
    let client = probe().await;
    for (blocking, ms, state) in
        [(json!(false), 3_600_000, "working"), (json!(true), 1, "completed"), (json!(null), 1, "completed")]
    {
        let params = json!({"message": old_skill("sleep", json!({"ms": ms})), "configuration": {"blocking": blocking}});
        assert_eq!(client.result("message/send", params).await.state(), state);
    }
}

#[tokio::test]
async fn file_parts_are_translated_both_ways() {
    let client = files().await;
    let whole = json!({"kind": "file", "file": {"bytes": "+/8=", "mimeType": "image/png", "name": "a.png"}, "metadata": {"n": 1}});
    let linked = json!({"kind": "file", "file": {"uri": "urn:file:b"}});
    let task = send(&client, old_message(json!([{"kind": "text", "text": "here"}, whole, linked]))).await;
    assert_eq!(task.artifact("files")["parts"], json!([whole, linked]));
    assert_eq!(
        client.get(&task).await.artifact("files")["parts"],
        json!([{"raw": "+/8=", "mediaType": "image/png", "filename": "a.png", "metadata": {"n": 1}}, {"url": "urn:file:b"}])
    );
}

#[tokio::test]
async fn a_malformed_part_is_refused_in_the_words_of_0_3() {
    let client = files().await;
    for part in [
        json!({"kind": "text", "data": {}}),
        json!({"kind": "video", "text": "a"}),
        json!({"kind": "file", "file": {}}),
        json!({"kind": "file", "file": {"bytes": "AA==", "uri": "urn:file:b"}}),
        json!("text"),
    ] {
        let reply = client.rpc("message/send", json!({"message": old_message(json!([part]))})).await;
        assert_eq!((reply.code(), reply.fields()), (-32602, vec!["message.parts[0]"]), "{part}");
        assert!(reply["error"]["message"].string().contains("`bytes` or `uri`"), "{reply}");
    }
}

#[tokio::test]
async fn an_output_that_is_no_object_is_only_text() {
    let task = send(&files().await, old_skill("list", json!({}))).await;
    assert_eq!(task.artifact("output")["parts"], json!([{"kind": "text", "text": "[1,2]\n"}]));
}

#[tokio::test]
async fn a_direct_reply_is_one_message() {
    let client = files().await;
    let mut replies = stream(&client, old_skill("direct", json!({}))).await;
    replies.push(send(&client, old_skill("direct", json!({}))).await);
    assert_eq!(replies.len(), 2);
    for reply in replies {
        assert_eq!(keys(&reply), ["contextId", "kind", "messageId", "parts", "role"]);
        assert_eq!((reply["kind"].string(), &reply["parts"]), ("message", &json!([{"kind": "text", "text": "hello"}])));
    }
}

/// Push is on, but may deliver nowhere.
async fn with_push() -> Client {
    probe_with(|server| server.push(Push::to(|_| false))).await
}

async fn config(client: &Client, method: &str, params: Value) -> Value {
    client.rpc(&format!("tasks/pushNotificationConfig/{method}"), params).await
}

#[tokio::test]
async fn push_configs_have_the_shapes_of_0_3_and_are_those_of_1_0() {
    let client = with_push().await;
    let (id, url) = (send(&client, old_text("a")).await["id"].take(), &client.base);
    let given =
        json!({"id": "one", "url": url, "token": "t", "authentication": {"schemes": ["Basic"], "credentials": "c"}});
    let shown = json!({"taskId": id, "pushNotificationConfig": {"id": "one", "url": url, "authentication": {"schemes": ["Basic"]}}});
    let named = json!({"id": id, "pushNotificationConfigId": "one"});
    assert_eq!(config(&client, "set", json!({"taskId": id, "pushNotificationConfig": given})).await["result"], shown);
    assert_eq!(config(&client, "get", named.clone()).await["result"], shown);
    assert_eq!(config(&client, "list", json!({"id": id})).await["result"], json!([shown]));
    assert_eq!(
        client.result("GetTaskPushNotificationConfig", json!({"taskId": id, "id": "one"})).await,
        json!({"taskId": id, "id": "one", "url": url, "authentication": {"scheme": "Basic"}})
    );
    assert_eq!(config(&client, "delete", named.clone()).await, json!({"jsonrpc": "2.0", "id": 1, "result": null}));
    assert_eq!(config(&client, "get", named).await.code(), -32001);
}

#[tokio::test]
async fn a_get_that_names_no_config_means_the_unnamed_one_or_else_the_first() {
    let client = with_push().await;
    let id = send(&client, old_text("a")).await["id"].take();
    assert_eq!(config(&client, "get", json!({"id": id})).await.code(), -32001);
    // The name sorts before any task's id.
    for given in [json!({"id": "-named", "url": client.base}), json!({"url": format!("{}/unnamed", client.base)})] {
        let set = config(&client, "set", json!({"taskId": id, "pushNotificationConfig": given})).await;
        assert_eq!(set["result"]["pushNotificationConfig"]["url"], given["url"]);
        assert_eq!(config(&client, "get", json!({"id": id})).await, set);
    }
}

#[tokio::test]
async fn a_delete_that_names_no_config_deletes_nothing() {
    let client = with_push().await;
    let configuration = json!({"pushNotificationConfig": {"url": client.base}});
    let task = client.result("message/send", json!({"message": old_text("a"), "configuration": configuration})).await;
    assert_eq!(config(&client, "delete", json!({"id": task["id"]})).await.fields(), ["pushNotificationConfigId"]);
    assert_eq!(config(&client, "list", json!({"id": task["id"]})).await["result"].items().len(), 1);
}
