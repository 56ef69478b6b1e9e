//! The official MCP clients, in both generations of the protocol and over both transports. The scripts hold the
//! conversations and their assertions.

use crate::probe_binary;
use crate::script::{node, python};
use a2a_tests::process::Process;

#[derive(Clone, Copy)]
enum Sdk {
    Python,
    TypeScript,
}

/// The script's last argument is a URL or, for stdio, the probe's folder.
async fn run(sdk: Sdk, conversation: &str, generation: &str, target: &str, state: &str) -> String {
    let arguments = [conversation, generation, env!("CARGO_BIN_EXE_probe"), state.trim(), target];
    match sdk {
        Sdk::Python => python("mcp", &arguments).await,
        Sdk::TypeScript => node("mcp.js", &arguments).await,
    }
}

async fn target(probe: &mut Process, over_http: bool) -> String {
    if over_http { probe.restart().await.base + "/mcp" } else { probe.folder.path().display().to_string() }
}

async fn finishes_each_skill(sdk: Sdk) {
    for (generation, over_http) in [("old", true), ("old", false), ("new", true), ("new", false)] {
        let mut probe = probe_binary();
        run(sdk, "skills", generation, &target(&mut probe, over_http).await, "").await;
        assert_eq!(probe.effect_words(), ["wipe", "later"]);
    }
}

/// Over stdio, the script kills the server that it has started.
async fn survives_a_kill_between_two_answers(sdk: Sdk) {
    for over_http in [true, false] {
        let mut probe = probe_binary();
        let asking = run(sdk, "begin_greeting", "new", &target(&mut probe, over_http).await, "").await;
        run(sdk, "finish_greeting", "new", &target(&mut probe, over_http).await, &asking).await;
    }
}

#[tokio::test]
#[ignore = "needs the Python SDK of MCP"]
async fn python_finishes_each_skill() {
    finishes_each_skill(Sdk::Python).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK of MCP"]
async fn python_survives_a_kill_between_two_answers() {
    survives_a_kill_between_two_answers(Sdk::Python).await;
}

#[tokio::test]
#[ignore = "needs Node and the TypeScript SDK of MCP"]
async fn typescript_finishes_each_skill() {
    finishes_each_skill(Sdk::TypeScript).await;
}

#[tokio::test]
#[ignore = "needs Node and the TypeScript SDK of MCP"]
async fn typescript_survives_a_kill_between_two_answers() {
    survives_a_kill_between_two_answers(Sdk::TypeScript).await;
}

#[tokio::test]
#[ignore = "needs Node and the TypeScript SDK of MCP"]
async fn typescript_follows_a_task() {
    for over_http in [true, false] {
        let mut probe = probe_binary();
        run(Sdk::TypeScript, "task", "new", &target(&mut probe, over_http).await, "").await;
        assert_eq!(probe.effect_words(), ["later"]);
    }
}
