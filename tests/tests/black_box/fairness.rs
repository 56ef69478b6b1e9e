//! One caller's slow steps leave room for another's.

use crate::common::*;
use a2a_runtime::Limits;
use std::sync::Arc;
use tokio::sync::{SetOnce, mpsc};

struct Gated {
    opened: Arc<SetOnce<()>>,
    /// Gets the caller of each step that has passed.
    passed: mpsc::UnboundedSender<String>,
}

#[a2a_agent]
impl Gated {
    /// Passes the gate after an hour.
    #[skill]
    fn later(&self) -> Step<()> {
        GatedContinuation::pass().after(HOUR)
    }

    /// Passes the gate in a clean-up.
    #[skill]
    async fn undone(&self, cx: &Context) -> Result<(), BoxError> {
        cx.on_abandon(GatedContinuation::pass()).await?;
        Err("it fails".into())
    }

    /// Only the caller `a` is held up.
    #[resume]
    async fn pass(&self, cx: &Context) {
        if cx.caller().id() == Some("a") {
            self.opened.wait().await;
        }
        self.passed.send(cx.caller().id().unwrap().into()).unwrap();
    }
}

#[tokio::test]
async fn the_timers_and_clean_ups_of_one_caller_hold_up_none_of_another() {
    const MORE_THAN_A_BATCH: usize = 300;
    for skill in ["later", "undone"] {
        let (opened, (passed, mut passes), clock) = (Arc::default(), mpsc::unbounded_channel(), ManualClock::new());
        let server = Server::new(Gated { opened: Arc::clone(&opened), passed }).authenticator(tokens());
        let limits = Limits { running_steps: 40, ..Limits::default() };
        let (client, handle) = serve(server.limits(limits).clock(clock.clone())).await;
        for (caller, tasks) in [("a", MORE_THAN_A_BATCH), ("b", 1)] {
            for _ in 0..tasks {
                match skill {
                    "later" => drop(waiting(&client.caller(caller), call(skill)).await),
                    _ => assert_eq!(client.caller(caller).send(call(skill)).await.state(), "FAILED"),
                }
            }
            clock.advance(SECOND);
        }
        clock.advance(HOUR);
        assert_eq!(eventually("the other caller's step", async || passes.try_recv().ok()).await, "b");
        opened.set(()).unwrap();
        handle.advance(Duration::ZERO).await.unwrap();
        assert_eq!(passes.len(), MORE_THAN_A_BATCH);
    }
}

#[tokio::test]
async fn a_caller_gets_only_its_share_of_the_running_steps() {
    let limits = Limits { running_steps: 4, ..Limits::default() };
    let (client, _) = serve(Server::new(Probe::default()).authenticator(tokens()).limits(limits)).await;
    let a = client.caller("a");
    let running = join_all((0..3).map(|_| a.start(sleep(600_000)))).await;
    assert_eq!(a.call("SendMessage", json!({"message": text("x")})).await.status(), 429);
    assert_eq!(client.caller("b").send(text("x")).await.output(), "x");
    a.on("CancelTask", &running[0]).await;
    eventually("a free place", async || a.try_send(text("x")).await.get("result").map(drop)).await;
}
