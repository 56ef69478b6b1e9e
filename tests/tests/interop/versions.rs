//! Which version a request is served in.

use crate::v0_3::old_text;
use crate::{probe, probe_binary, probe_with};
use a2a_tests::client::{Client, Json, body, skill, text};
use serde_json::json;

/// The error codes of a send in 1.0 and of one in 0.3, with 0 for success.
async fn codes(client: &Client, query: &str) -> [i64; 2] {
    let code = async |method, message| {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}});
        let reply = body(client.post(&format!("/a2a{query}"), call).await).await;
        if reply["result"].is_object() { 0 } else { reply.code() }
    };
    [code("SendMessage", text("a")).await, code("message/send", old_text("a")).await]
}

#[tokio::test]
async fn with_no_version_the_name_of_the_method_decides() {
    let client = probe().await;
    assert_eq!(codes(&client, "").await, [0, 0]);
    assert_eq!(codes(&client.header("a2a-version", ""), "").await, [0, 0]);
}

#[tokio::test]
async fn a_stated_version_has_only_its_own_methods_whatever_its_patch() {
    let client = probe().await;
    for (version, expected) in
        [("1.0", [0, -32601]), ("1.0.7", [0, -32601]), ("0.3", [-32601, 0]), ("0.3.0", [-32601, 0])]
    {
        assert_eq!(codes(&client.header("a2a-version", version), "").await, expected, "{version}");
        assert_eq!(codes(&client, &format!("?A2A-Version={version}")).await, expected, "{version}");
    }
}

#[tokio::test]
async fn the_header_wins_over_the_query() {
    assert_eq!(codes(&probe().await.header("a2a-version", "1.0"), "?A2A-Version=0.3").await, [0, -32601]);
}

#[tokio::test]
async fn any_other_version_is_refused_and_runs_nothing() {
    let mut probe = probe_binary();
    let client = probe.start().await;
    let sleep = || skill("sleep", json!({"ms": 0}));
    for version in ["1", "1.1", "2.0", "0.2", "0.30", "v1.0", "1.0.x", "latest"] {
        let client = client.header("a2a-version", version);
        assert_eq!(client.try_send(sleep()).await.code(), -32009, "{version}");
        let reply = body(client.post("/a2a/rest/message:send", json!({"message": sleep()})).await).await;
        assert_eq!((reply.code(), reply["error"]["details"][0]["reason"].string()), (400, "VERSION_NOT_SUPPORTED"));
    }
    client.send(sleep()).await;
    assert_eq!(probe.effect_words(), ["sleep"]);
}

#[tokio::test]
async fn rest_serves_only_1_0() {
    let client = probe().await;
    assert_eq!(client.fetch("/a2a/rest/tasks?A2A-Version=1.0").await.status(), 200);
    let reply = body(client.header("a2a-version", "0.3").fetch("/a2a/rest/tasks").await).await;
    assert_eq!(reply["error"]["details"][0]["reason"], "VERSION_NOT_SUPPORTED");
}

#[tokio::test]
async fn with_0_3_off_its_version_and_its_methods_are_refused() {
    let client = probe_with(|server| server.v0_3(false)).await;
    assert_eq!(codes(&client, "").await, [0, -32009]);
    assert_eq!(codes(&client.header("a2a-version", "0.3"), "").await, [-32009, -32009]);
}

#[tokio::test]
async fn a_message_spelled_for_the_other_version_is_refused() {
    let client = probe().await;
    assert_eq!(client.try_send(old_text("a")).await.fields(), ["message.role"]);
    assert_eq!(client.rpc("message/send", json!({"message": text("a")})).await.fields(), ["message.role"]);
}
