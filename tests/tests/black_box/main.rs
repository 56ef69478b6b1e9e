//! The runtime as its callers and hosts see it, over a real socket.

mod approvals;
mod approvers;
mod at_rest;
mod bad_requests;
mod budgets;
mod clean_ups;
mod context;
mod crashes;
mod damage;
mod delegations;
mod erasure;
mod failing_store;
mod fairness;
mod files;
mod foreign_agents;
mod format_1;
mod full_disk;
mod host;
mod host_routes;
mod interleavings;
mod jwt;
mod jwt_recipes;
mod limits;
mod listing;
mod logs_and_metrics;
mod mcp;
mod memory;
mod operators;
mod ownership;
mod pauses;
mod postgres_failover;
mod postgres_groups;
mod postgres_pool;
mod postgres_set_up;
mod problems;
mod push;
mod replaced_artifacts;
mod replicas;
mod restores;
mod results;
mod retries;
mod review;
mod routing;
mod sealing;
mod signals;
mod sqlite;
mod start_up;
mod starting;
mod step_retries;
mod stores;
mod streams;
mod timers;
mod transient;
mod typed_answers;
mod unknown_names;
mod upgrades;
mod whole_messages;

/// What nearly every test needs.
mod common {
    pub use a2a_runtime::prelude::*;
    pub use a2a_runtime::{Handle, ManualClock};
    pub use a2a_tests::client::*;
    pub use a2a_tests::probe::{Effects, Probe, chunk, tokens, with_signal_route};
    pub use a2a_tests::process::Process;
    pub use a2a_tests::{eventually, serve, serve_as_set};
    pub use futures_util::future::join_all;
    pub use serde_json::{Value, json};
    pub use std::time::Duration;

    /// The probe's binary, on its default SQLite store.
    pub fn probe() -> Process {
        Process::new(env!("CARGO_BIN_EXE_probe"))
    }

    pub async fn started() -> (Process, Client) {
        start(probe()).await
    }

    pub async fn started_with_auth() -> (Process, Client) {
        start(probe().env("PROBE_AUTH", 1)).await
    }

    pub async fn start(mut process: Process) -> (Process, Client) {
        let client = process.start().await;
        (process, client)
    }

    /// The probe in this process, on a clock that stands still until the test moves it.
    pub async fn with_clock(set_up: impl FnOnce(Server) -> Server) -> (Effects, Client, ManualClock) {
        let (effects, clock) = (Effects::default(), ManualClock::new());
        let (client, _) = serve(set_up(Server::new(effects.probe()).clock(clock.clone()))).await;
        (effects, client, clock)
    }

    /// The same, for a test that moves the clock through the handle.
    pub async fn with_handle(set_up: impl FnOnce(Server) -> Server) -> (Effects, Client, Handle) {
        let effects = Effects::default();
        let server = with_signal_route(Server::new(effects.probe()).clock(ManualClock::new()));
        let (client, handle) = serve(set_up(server)).await;
        (effects, client, handle)
    }

    pub const SECOND: Duration = Duration::from_secs(1);
    pub const HOUR: Duration = Duration::from_secs(60 * 60);

    /// Starts a task, and returns it once it waits.
    pub async fn waiting(client: &Client, message: Value) -> Value {
        let task = client.start(message).await;
        eventually("the wait", async || Some(client.get(&task).await).filter(|task| task.wait().is_object())).await
    }

    /// A message that starts a skill with no arguments.
    pub fn call(id: &str) -> Value {
        skill(id, json!({}))
    }

    pub fn sleep(ms: u32) -> Value {
        skill("sleep", json!({"ms": ms}))
    }

    pub fn chunks(count: u32, delay_ms: u32) -> Value {
        skill("chunks", json!({"count": count, "delay_ms": delay_ms}))
    }

    pub fn targeting(id: &str) -> Value {
        skill(id, json!({"target": "x"}))
    }

    pub fn all_chunks(count: u32) -> String {
        (0..count).map(chunk).collect()
    }

    /// A structured-input part, with further keys for its tag.
    pub fn tagged(value: Value, tag: Value) -> Value {
        message(json!([{"data": value, "metadata": {STRUCTURED_INPUT: tag.with("type", "structured_input")}}]))
    }

    /// An answer that names the effect id of a task's pause.
    pub fn bound(task: &Value, value: Value) -> Value {
        tagged(value, json!({"id": task.continuation()["effectId"]})).to(task)
    }

    /// Asserts that an answer left the pause as it was, and that the reply says why.
    #[track_caller]
    pub fn assert_refused(paused: &Value, reply: &Value, why: &str) {
        assert_eq!(reply.continuation(), paused.continuation(), "{reply}");
        assert_eq!(reply["history"], paused["history"]);
        let problem = reply.says().lines().next().unwrap();
        assert!(problem.starts_with("That answer was not accepted") && problem.contains(why), "{problem}");
    }
}
