//! The 2025 revisions, in which a client has a session and a form is put while its call is open.

use super::common::*;
use a2a_runtime::Limits;

async fn initialize(client: &Client) -> reqwest::Response {
    let params = json!({
        "protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"},
    });
    Mcp::new(client)
        .client
        .post("/mcp", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}))
        .await
}

/// A client in a new session.
async fn session(client: &Client) -> Client {
    let opened = initialize(client).await;
    let client = Mcp::new(client).client.header("mcp-session-id", opened.headers()["mcp-session-id"].to_str().unwrap());
    client.post("/mcp", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
    client
}

/// The call's stream, and the first form on it.
async fn asked(session: &Client, call: Value) -> (Events, Value) {
    let request = json!({"jsonrpc": "2.0", "id": "call", "method": "tools/call", "params": call});
    let mut events = Events::of(session.post("/mcp", request).await);
    let form = next_message(&mut events).await.unwrap();
    assert_eq!(form["method"], "elicitation/create");
    (events, form)
}

async fn respond(session: &Client, form: &Value, response: Value) -> u16 {
    session.post("/mcp", json!({"jsonrpc": "2.0", "id": form["id"], "result": response})).await.status().as_u16()
}

async fn result(events: &mut Events) -> Value {
    loop {
        if let Some(result) = next_message(events).await.unwrap().get("result") {
            return result.clone();
        }
    }
}

#[tokio::test]
async fn only_its_own_caller_can_use_a_session() {
    let (effects, client, _) = served_with_auth().await;
    let session = session(&client).await;
    let (mut events, form) = asked(&session, targeted("sign")).await;
    assert_eq!(respond(&session.caller("b"), &form, grant()).await, 404);
    assert_eq!(session.caller("b").fetch("/mcp").await.status(), 404);
    assert_eq!(effects.words(), [""; 0]);
    assert_eq!(respond(&session, &form, grant()).await, 202);
    assert_eq!(said(&result(&mut events).await), "signed x");
}

#[tokio::test]
async fn a_call_ends_when_its_pause_is_answered_elsewhere() {
    let (_, client, _) = served_with_auth().await;
    let (mut events, _) = asked(&session(&client).await, targeted("wipe")).await;
    client.answer(&latest(&client).await.unwrap(), "yes").await;
    assert_eq!(said(&result(&mut events).await), "wiped x");
}

#[tokio::test]
async fn a_client_that_always_answers_badly_is_not_asked_for_ever() {
    let (_, client, _) = served_with_auth().await;
    let session = session(&client).await;
    let (mut events, mut message) = asked(&session, targeted("wipe")).await;
    while message.get("result").is_none() {
        respond(&session, &message, accept(json!({}))).await;
        message = next_message(&mut events).await.unwrap();
    }
    assert_eq!(message["result"]["structuredContent"]["unfinished"]["status"], "input_required");
}

#[tokio::test]
async fn canceling_the_request_or_ending_the_session_cancels_the_task() {
    let (_, client, _) = served_with_auth().await;
    let session = session(&client).await;
    let _open = asked(&session, targeted("wipe")).await;
    session
        .post("/mcp", json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "call"}}))
        .await;
    until_latest_is(&client, "CANCELED").await;

    let session = self::session(&client).await;
    let _open = asked(&session, targeted("wipe")).await;
    assert_eq!(latest(&client).await.unwrap().state(), "INPUT_REQUIRED");
    session.request(reqwest::Method::DELETE, "/mcp").send().await.unwrap();
    until_latest_is(&client, "CANCELED").await;
}

#[tokio::test]
async fn a_caller_has_only_so_many_sessions() {
    let limits = Limits { streams_per_caller: 1, ..Limits::default() };
    let client = served(|server| server.limits(limits).authenticator(tokens())).await.1.caller("a");
    let first = session(&client).await;
    assert_eq!(initialize(&client).await.status(), 429);
    assert_eq!(initialize(&client.caller("b")).await.status(), 200);
    first.request(reqwest::Method::DELETE, "/mcp").send().await.unwrap();
    assert_eq!(initialize(&client).await.status(), 200);
}

#[tokio::test]
async fn a_shutdown_ends_open_streams_and_keeps_the_pause() {
    let (mut probe, client) = started_with_auth().await;
    let session = session(&client.caller("a")).await;
    let ((mut events, _), listening) = (asked(&session, targeted("wipe")).await, session.fetch("/mcp").await);
    let task = latest(&client.caller("a")).await.unwrap();
    probe.signal("TERM");
    assert!(refused(&result(&mut events).await).contains(task["id"].string()));
    listening.bytes().await.unwrap();
    assert!(probe.exit().await.success());
    assert_eq!(probe.start().await.caller("a").get(&task).await.state(), "INPUT_REQUIRED");
}
