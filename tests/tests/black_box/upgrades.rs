//! What one build stores, another opens.

use crate::common::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

struct First;

#[a2a_agent(name = "upgraded")]
impl First {
    /// Pauses.
    #[skill]
    fn count(&self) -> Step<String> {
        FirstContinuation::counted(7).ask("More?")
    }

    #[resume]
    fn counted(&self, so_far: u32, #[answer] more: u32) -> String {
        (so_far + more).to_string()
    }
}

/// Defines an agent of the same name whose resume method has these keys and this state.
macro_rules! later_build {
    ($agent:ident, ($($keys:tt)*), $state:ty) => {
        struct $agent;

        #[a2a_agent(name = "upgraded")]
        impl $agent {
            /// Does nothing.
            #[skill]
            fn count(&self) {}

            #[resume($($keys)*)]
            fn renamed(&self, so_far: $state, #[answer] more: u32) -> String {
                format!("{so_far} and {more}")
            }
        }
    };
}

later_build!(OtherState, (name = "counted"), String);
later_build!(MethodGone, (), u32);
later_build!(Renamed, (name = "counted"), u64);

#[tokio::test]
async fn a_stranded_pause_is_logged_left_as_it_was_and_resumed_by_a_rollback() {
    let (folder, log) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let _default =
        tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish());
    let deploy = async |server: Server| {
        serve_as_set(server.store_url(format!("sqlite:{}", folder.path().join("tasks.db").display()))).await
    };
    let (client, handle) = deploy(Server::new(First)).await;
    let mut tasks = join_all((0..4).map(|_| client.send(call("count")))).await;
    handle.shut_down().await;
    for stranding in [Server::new(OtherState), Server::new(MethodGone)] {
        let (client, handle) = deploy(stranding).await;
        let warning = format!("cannot resume {} paused tasks at `counted`", tasks.len());
        eventually("the warning", async || {
            std::fs::read_to_string(log.path()).unwrap().contains(&warning).then_some(())
        })
        .await;
        let reply = client.try_send(text("1").to(&tasks[0])).await;
        assert!(reply.code() == -32603 && reply["error"]["message"].string().contains("rollback"));
        assert_eq!(client.get(&tasks[0]).await, tasks[0]);
        assert_eq!(client.answer(&tasks.pop().unwrap(), "/cancel").await.state(), "CANCELED");
        handle.shut_down().await;
    }
    for (server, output) in [(Server::new(First), "8"), (Server::new(Renamed), "7 and 1")] {
        let (client, handle) = deploy(server).await;
        assert_eq!(client.answer(&tasks.pop().unwrap(), "1").await.output(), output);
        handle.shut_down().await;
    }
}

/// Each released format has a database here, beside the tasks as the build that made it showed them.
#[tokio::test]
async fn a_database_of_format_1_opens_whole() {
    let fixture = |name: &str| format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    let mut probe = probe()
        .env("PROBE_AUTH", 1)
        .env("A2A_STORE", "sqlite:old.db")
        .env("A2A_RETENTION", "1000y")
        .env("PROBE_PUSH", 1);
    std::fs::copy(fixture("format-1.db"), probe.folder.path().join("old.db")).unwrap();
    let stored: Value = serde_json::from_str(&std::fs::read_to_string(fixture("format-1.json")).unwrap()).unwrap();
    let (client, tasks) = (probe.start().await.caller("a"), &stored["settled"]);
    for task in tasks.as_object().unwrap().values() {
        assert_eq!(&client.get(task).await, task);
    }
    assert_eq!(client.send(stored["retry"].clone()).await, tasks["add"]);
    assert_eq!(
        client.result("ListTaskPushNotificationConfigs", json!({"taskId": tasks["add"]["id"]})).await["configs"][0]["id"],
        "hook"
    );
    assert_eq!(client.answer(&tasks["greet"], "2").await.output(), "hello Ann x2");
    assert_eq!(client.answer(&tasks["pay"], "yes").await.output(), "{\"cents\":5,\"note\":\"rent\"}\n");
    assert_eq!(client.answer(&tasks["draft"], "more").await.output(), "draft 2: more");
    assert_eq!(client.caller("c").result("ListTasks", json!({})).await["tasks"][0]["id"], tasks["release"]["id"]);
    assert_eq!(client.get(&stored["sleep"]).await.failure(), "interrupted");
    assert_eq!(client.until(&stored["nap"], "COMPLETED").await.output(), "slept");
}

/// Defines a build whose skill leaves a timer and a clean-up behind, in a resume method with this name.
macro_rules! waiting_build {
    ($agent:ident, $continuation:ident, $name:literal) => {
        struct $agent(Arc<AtomicU32>);

        #[a2a_agent(name = "upgraded")]
        impl $agent {
            /// Waits.
            #[skill]
            async fn wait(&self, cx: &Context) -> Result<Step<()>, BoxError> {
                cx.on_abandon($continuation::go_on()).await?;
                Ok($continuation::go_on().after(SECOND))
            }

            #[resume(name = $name)]
            fn go_on(&self) {
                self.0.fetch_add(1, Ordering::Relaxed);
            }
        }
    };
}

waiting_build!(Waits, WaitsContinuation, "tick");
waiting_build!(WaitsElsewhere, WaitsElsewhereContinuation, "tock");

#[tokio::test]
async fn stranded_waits_and_clean_ups_are_logged_and_left_for_a_rollback() {
    let (folder, log) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let _default =
        tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish());
    let (runs, clock) = (Arc::new(AtomicU32::new(0)), ManualClock::new());
    let deploy = async |server: Server| {
        let store = format!("sqlite:{}", folder.path().join("tasks.db").display());
        serve_as_set(server.store_url(store).clock(clock.clone())).await
    };
    let (client, handle) = deploy(Server::new(Waits(runs.clone()))).await;
    let (kept, canceled) = (waiting(&client, call("wait")).await, waiting(&client, call("wait")).await);
    handle.shut_down().await;

    let (client, handle) = deploy(Server::new(WaitsElsewhere(runs.clone()))).await;
    let has_logged = |line: &str| std::fs::read_to_string(log.path()).unwrap().contains(line).then_some(());
    for warning in ["cannot resume 2 waiting tasks at `tick`", "cannot resume 2 clean-ups at `tick`"] {
        eventually(warning, async || has_logged(warning)).await;
    }
    client.on("CancelTask", &canceled).await;
    handle.advance(HOUR).await.unwrap();
    assert!(has_logged("is left for a build that can run it: `tick`").is_some());
    assert_eq!((client.get(&kept).await, runs.load(Ordering::Relaxed)), (kept.clone(), 0));
    handle.shut_down().await;

    let (client, handle) = deploy(Server::new(Waits(runs.clone()))).await;
    handle.idle().await.unwrap();
    assert_eq!((client.get(&kept).await.state(), runs.load(Ordering::Relaxed)), ("COMPLETED", 2));
}
