//! Waits, retries and clean-ups in the calls that a model makes.

use crate::driving::{Script, calls, says};
use a2a_runtime::client::Connection;
use a2a_runtime::prelude::*;
use a2a_runtime::{Handle, ManualClock, PeerCall, Who};
use a2a_tests::client::*;
use a2a_tests::probe::Probe;
use a2a_tests::serve;
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

/// Counts the tries of `flaky`, or the clean-ups of `reserve`.
#[derive(Clone, Default)]
struct Depot(Arc<AtomicU32>);

#[derive(Debug, thiserror::Error, SkillError)]
enum DepotError {
    #[error("No.")]
    Refused,
}

#[a2a_agent]
impl Depot {
    /// Has another agent wipe something.
    #[skill]
    fn hand_over(&self) -> Step<String> {
        let call = PeerCall::skill("wipe", json!({"target": "x"})).to("probe");
        DepotContinuation::handed_back().relay_questions(Who::Caller).delegate(call)
    }

    #[resume]
    fn handed_back(&self, #[result] result: Delegated) -> Result<String, BoxError> {
        Ok(result?.text())
    }

    /// Waits so many times.
    #[skill]
    fn later(&self, times: u32) -> Step<String> {
        self.again(times)
    }

    #[resume]
    fn again(&self, left: u32) -> Step<String> {
        if left == 0 { Step::done("woke".into()) } else { DepotContinuation::again(left - 1).after(SECOND) }
    }

    /// Works at the third try.
    #[skill(idempotent, retry_for = "1m")]
    fn flaky(&self) -> Result<String, BoxError> {
        if self.0.fetch_add(1, Ordering::Relaxed) < 2 { Err("down".into()) } else { Ok("recovered".into()) }
    }

    /// Waits for a signal, but not for long.
    #[skill]
    fn listen(&self, key: String) -> Step<String> {
        DepotContinuation::heard().or_after(1000 * SECOND, DepotContinuation::again(0)).wait_for(Signal::new(key))
    }

    #[resume]
    fn heard(&self, #[signal] text: String) -> String {
        text
    }

    /// Reserves, and then fails or asks.
    #[skill]
    async fn reserve(&self, cx: &Context, fail: bool) -> Result<Step<String>, DepotError> {
        cx.on_abandon(DepotContinuation::undo()).await.unwrap();
        if fail {
            return Err(DepotError::Refused);
        }
        Ok(DepotContinuation::kept().or_after(SECOND, DepotContinuation::remind()).ask("Keep it?"))
    }

    #[resume]
    fn remind(&self) -> Step<String> {
        DepotContinuation::kept().ask("Well?")
    }

    #[resume]
    fn kept(&self, #[answer] _granted: Approval) -> String {
        "kept".into()
    }

    #[resume]
    fn undo(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

async fn driven(script: &Script) -> (Depot, Client, Handle) {
    let depot = Depot::default();
    let (client, handle) = serve(Server::new(depot.clone()).clock(ManualClock::new()).model(script.clone())).await;
    (depot, client, handle)
}

#[tokio::test]
async fn each_kind_of_wait_ends_in_a_result_for_the_model() {
    let listen = |key| ("listen", json!({"key": key}));
    let work = calls([("later", json!({"times": 150})), ("flaky", json!({})), listen("never"), listen("k")]);
    let script = Script::new([work, says("All done.")]);
    let (_, client, handle) = driven(&script).await;
    let task = client.start(text("Do it all.")).await;
    handle.advance(1200 * SECOND).await.unwrap();
    assert_eq!(client.get(&task).await.wait()["kind"], "signal");
    handle.signal(Signal::new("k"), "here").await.unwrap();
    assert_eq!(client.until(&task, "COMPLETED").await.output(), "All done.");
    assert_eq!(script.results(), json!(["woke", "recovered", "woke", "here"]));
}

#[tokio::test]
async fn a_call_with_no_result_is_cleaned_up_though_the_model_completes_the_task() {
    let reserve = |fail| ("reserve", json!({"fail": fail}));
    let script = Script::new([calls([reserve(true), reserve(false), reserve(false)]), says("One of three.")]);
    let (depot, client, handle) = driven(&script).await;
    let task = client.send(text("Reserve three.")).await;
    client.answer(&task, "yes").await;
    assert_eq!(client.answer(&task, "no").await.output(), "One of three.");
    handle.idle().await.unwrap();
    assert_eq!((script.results(), depot.0.load(Ordering::Relaxed)), (json!(["refused", "kept", "denied"]), 2));
}

#[tokio::test]
async fn a_deadline_replaces_a_pause_of_the_models_call() {
    let script = Script::new([calls([("reserve", json!({"fail": false}))]), says("Kept.")]);
    let (_, client, handle) = driven(&script).await;
    let task = client.send(text("Ask me.")).await;
    handle.advance(SECOND).await.unwrap();
    let reminder = client.get(&task).await;
    assert!(reminder.says().starts_with("Well?"));
    let grant = format!("yes {}", reminder.continuation()["effectId"].string());
    assert_eq!(client.answer(&task, &grant).await.output(), "Kept.");
}

#[tokio::test]
async fn a_delegation_and_its_question_end_in_a_result_for_the_model() {
    let script = Script::new([calls([("hand_over", json!({}))]), says("All done.")]);
    let peer = Connection::in_process(Probe::default()).await.unwrap();
    let (client, _) = serve(Server::new(Depot::default()).model(script.clone()).peer("probe", peer)).await;
    let task = client.send(text("Have it wiped.")).await;
    assert_eq!(client.answer(&task, "yes").await.output(), "All done.");
    assert_eq!(script.results(), json!(["wiped x"]));
}
