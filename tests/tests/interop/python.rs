//! The official Python clients. The scripts hold the conversations and their assertions.

use crate::probe_binary;
use crate::script::python;
use a2a_tests::process::Process;

/// The script of 1.0 holds each conversation over two bindings, blocking and streaming.
const MODES: usize = 4;

/// Gives the words that the probe recorded.
async fn converse(version: &str, conversation: &str, mut probe: Process) -> Vec<String> {
    python(version, &[conversation, &probe.start().await.base]).await;
    probe.effect_words()
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn reads_the_card_and_its_schemas() {
    converse("1.0", "card", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn calls_a_typed_skill_and_lists_its_task() {
    converse("1.0", "add", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn finishes_a_greeting_after_the_server_is_killed() {
    let mut probe = probe_binary();
    let paused = python("1.0", &["begin_greeting", &probe.start().await.base]).await;
    assert_eq!(paused.lines().count(), MODES);
    let restarted = probe.restart().await;
    let arguments: Vec<_> = ["finish_greeting", &restarted.base].into_iter().chain(paused.lines()).collect();
    python("1.0", &arguments).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn a_file_is_sent_and_another_comes_back() {
    assert_eq!(converse("1.0", "files", probe_binary()).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn a_granted_approval_runs_once() {
    assert_eq!(converse("1.0", "grant", probe_binary()).await, ["wipe"; MODES]);
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn a_denied_approval_runs_nothing() {
    assert_eq!(converse("1.0", "deny", probe_binary()).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn gets_each_chunk_once_in_order() {
    converse("1.0", "chunks", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn reviews_a_draft_to_its_end() {
    converse("1.0", "review", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn raises_the_error_that_the_server_means() {
    converse("1.0", "errors", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn follows_a_paused_task_until_it_is_canceled() {
    converse("1.0", "subscribe", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn keeps_a_stream_that_is_silent_past_its_timeout() {
    assert_eq!(converse("1.0", "silence", probe_binary()).await, ["sleep"; 2]);
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn sends_the_bearer_token_that_the_card_asks_for() {
    assert_eq!(converse("1.0", "bearer", probe_binary().env("PROBE_AUTH", 1)).await, ["wipe"; MODES]);
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn v0_3_reads_the_card() {
    converse("0.3", "card", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn v0_3_answers_pauses() {
    converse("0.3", "pauses", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn v0_3_reads_streams_and_their_errors() {
    converse("0.3", "stream", probe_binary()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn v0_3_sets_gets_lists_and_deletes_push_configs() {
    converse("0.3", "push_configs", probe_binary().env("PROBE_PUSH", 1)).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn v0_3_sends_the_bearer_token_that_the_card_asks_for() {
    converse("0.3", "bearer", probe_binary().env("PROBE_AUTH", 1)).await;
}
