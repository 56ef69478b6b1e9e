//! The probe delegates to agents on the official Python SDKs.

use crate::probe_binary;
use crate::script::in_repository;
use a2a_runtime::client::Connection;
use a2a_runtime::protocol::TaskState;
use a2a_tests::client::{Json, relay};
use a2a_tests::eventually;
use a2a_tests::process::Process;
use serde_json::json;

async fn delegate_through_a_question_and_a_cancel(version: &str, binding: &str) {
    let script = in_repository(&format!("tests/interop/agent_{}.py", version.replace('.', "_")));
    let mut agent = Process::new(in_repository(&format!("target/interop/python-{version}/bin/python")))
        .env("SCRIPT", script.display())
        .env("BINDING", binding)
        .after(r#"exec "$0" "$SCRIPT" "$BINDING""#);
    let base = agent.start().await.base;
    let mut probe = probe_binary().env("PROBE_PEER", &base);
    let client = probe.start().await;
    let book = || client.send(relay(json!({"skill": "book"})));
    let (answered, canceled) = (book().await, book().await);
    assert!(answered.state() == "INPUT_REQUIRED" && answered.says().starts_with("Where to?"), "{answered}");

    let client = probe.restart().await;
    assert_eq!(client.answer(&answered, "Oslo").await.output(), "Booked: Oslo");
    client.on("CancelTask", &canceled).await;
    let theirs = canceled.peer_task().unwrap();
    let connection = Connection::discover(&base).await.unwrap();
    eventually("the peer's task to be canceled", async || {
        (connection.task(theirs).await.unwrap().status.state == TaskState::Canceled).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn over_json_rpc() {
    delegate_through_a_question_and_a_cancel("1.0", "JSONRPC").await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn over_rest() {
    delegate_through_a_question_and_a_cancel("1.0", "HTTP+JSON").await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn over_v0_3() {
    delegate_through_a_question_and_a_cancel("0.3", "JSONRPC").await;
}
