//! Steps with `retry_for`.

use crate::common::*;
use a2a_runtime::{Budget, Charge, Verdict, async_trait};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

pub fn flaky(failures: u32) -> Value {
    skill("flaky", json!({"failures": failures}))
}

#[tokio::test]
async fn an_internal_error_is_tried_again_with_backoff_under_one_effect_id() {
    let (effects, client, handle) = with_handle(|server| server).await;
    let task = waiting(&client, flaky(2)).await;
    assert_eq!((task.state(), task.wait()["kind"].string()), ("WORKING", "retry"));
    assert!(!task.to_string().contains("SECRET-MARKER"));
    for tries in [2, 2, 3] {
        handle.advance(SECOND).await.unwrap();
        assert_eq!(effects.effects(), vec![effects.effects()[0].clone(); tries]);
    }
    let done = client.get(&task).await;
    assert_eq!(done.output(), "recovered");
    assert_eq!(done.evidence(), ["run started", "run failed", "run started", "run failed", "run started", "run ok"]);
}

#[tokio::test]
async fn the_tries_are_stored_through_a_kill() {
    let (mut process, client) = started().await;
    let task = waiting(&client, flaky(1)).await;
    assert_eq!(process.restart().await.until(&task, "COMPLETED").await.output(), "recovered");
    assert_eq!(process.effects(), vec![process.effects()[0].clone(); 2]);
}

#[derive(Clone, Default)]
struct Counter(Arc<AtomicU32>);

impl Counter {
    fn count(&self) -> u32 {
        self.0.fetch_add(1, Ordering::Relaxed)
    }
}

#[async_trait]
impl Budget for Counter {
    async fn charge(&self, _: Charge<'_>) -> Result<Verdict, BoxError> {
        self.count();
        Ok(Verdict::Charged)
    }
}

#[a2a_agent]
impl Counter {
    /// Never works.
    #[skill(idempotent, retry_for = "24h", cost = 1)]
    async fn down(&self) -> Result<(), BoxError> {
        self.count();
        Err("down".into())
    }

    /// Hangs the first time.
    #[skill(idempotent, retry_for = "1h", timeout = "200ms")]
    async fn slow(&self) {
        if self.count() == 0 {
            std::future::pending().await
        }
    }
}

#[tokio::test]
async fn a_day_of_failures_is_charged_once_shows_bounded_evidence_and_then_fails() {
    let (tries, charges) = (Counter::default(), Counter::default());
    let (client, handle) = serve(Server::new(tries.clone()).clock(ManualClock::new()).budget(charges.clone())).await;
    let task = waiting(&client, call("down")).await;
    handle.advance(24 * HOUR - SECOND).await.unwrap();
    assert_eq!(client.get(&task).await.state(), "WORKING");
    handle.advance(SECOND).await.unwrap();
    let failed = client.get(&task).await;
    assert_eq!((failed.failure(), charges.count(), tries.count()), ("internal", 1, 297));
    let evidence = failed["metadata"]["evidence"].items();
    assert_eq!((evidence.len(), &evidence[201]["seq"]), (202, &json!(1 + 2 * 297)));
}

#[tokio::test]
async fn a_timeout_is_tried_again() {
    let (client, handle) = serve(Server::new(Counter::default()).clock(ManualClock::new())).await;
    let task = waiting(&client, call("slow")).await;
    handle.advance(SECOND).await.unwrap();
    assert_eq!(client.get(&task).await.state(), "COMPLETED");
}
