//! A store that fails acknowledges nothing, and the server recovers by itself.

use crate::common::*;
use a2a_tests::faulty::{Fault, FaultyStore};

#[track_caller]
fn assert_store_error(reply: &Value) {
    assert_eq!(
        (reply.code(), reply["error"]["message"].string()),
        (-32603, "The task store is failing. Try again shortly.")
    );
}

/// Asserts that an error names the task whose step may have run.
#[track_caller]
pub fn assert_interrupted(reply: &Value, task: &Value, cause: &str) {
    let (message, info) = (reply["error"]["message"].string(), &reply["error"]["data"][0]);
    assert_eq!(
        (reply.code(), &info["reason"], &info["metadata"]["taskId"]),
        (-32603, &json!("INTERRUPTED"), &task["id"])
    );
    assert!(message.contains(cause) && message.contains(task["id"].string()) && !message.contains("Try again"));
}

/// Holds SQLite's write lock, as an outside program might, until it is dropped.
fn lock(probe: &Process) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(probe.database()).unwrap();
    connection.busy_timeout(a2a_tests::PATIENCE).unwrap();
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    connection
}

#[tokio::test]
async fn while_writes_are_refused_nothing_runs_and_reads_go_on() {
    let (probe, client) = started().await;
    let gate = client.send(targeting("wipe")).await;
    let (held, grant) = (lock(&probe), text("yes").to(&gate));
    for reply in join_all([client.try_send(sleep(0)), client.try_send(grant.clone())]).await {
        assert_store_error(&reply);
    }
    assert_eq!((client.get(&gate).await, probe.effects()), (gate, vec![]));
    drop(held);
    assert_eq!((client.send(grant).await.output(), probe.effect_words()), ("wiped x", vec!["wipe".into()]));
}

#[tokio::test]
async fn a_failure_in_mid_stream_ends_it_with_an_error_and_the_step_goes_on_once_the_store_works() {
    for fault in [Fault::Refused, Fault::Unacknowledged] {
        let store = FaultyStore::default();
        let (client, _) = serve_as_set(Server::new(Probe::default()).store(store.clone())).await;
        store.decide(move |write| if write.head.version > 1 { fault } else { Fault::None });
        // More than its queue holds, so that the step has to wait for the store.
        let mut events = client.stream(chunks(20_000, 0)).await.rest().await;
        store.set(Fault::None);
        let (task, last) = (events[0]["task"].take(), events.last().unwrap());
        if fault == Fault::Refused {
            assert_interrupted(last, &task, "store is failing");
        }
        assert_eq!(client.until(&task, "COMPLETED").await.artifact("chunks")["parts"][0]["text"], all_chunks(20_000));
    }
}

#[tokio::test]
async fn a_blocking_call_hears_of_a_failure_at_once_and_its_step_still_has_its_time_limit() {
    let store = FaultyStore::default();
    let server = Server::new(Probe::default()).store(store.clone()).step_timeout(Duration::from_millis(300));
    let (client, _) = serve_as_set(server).await;
    store.decide(|write| if write.head.version > 1 { Fault::Refused } else { Fault::None });
    let reply = client.try_send(chunks(1_000_000, 10)).await;
    let task = json!({"id": reply["error"]["data"][0]["metadata"]["taskId"]});
    assert_interrupted(&reply, &task, "store is failing");
    tokio::time::sleep(Duration::from_millis(400)).await;
    store.set(Fault::None);
    assert_eq!(client.until(&task, "FAILED").await.failure(), "timeout");
}

#[tokio::test]
async fn the_server_is_not_ready_while_it_cannot_write() {
    let (probe, client) = started_with_auth().await;
    let becomes = async |status: u16| {
        eventually("readiness", async || (client.fetch("/ping/ready").await.status() == status).then_some(())).await
    };
    becomes(200).await;
    let held = lock(&probe);
    becomes(503).await;
    assert_eq!(client.fetch("/ping").await.status(), 200);
    drop(held);
    becomes(200).await;
}

#[tokio::test]
async fn the_result_of_a_step_that_has_run_is_stored_once_the_store_works() {
    let store = FaultyStore::default();
    let (client, _) = serve_as_set(Server::new(Probe::default()).store(store.clone())).await;
    let gate = client.send(targeting("wipe")).await;
    store.decide(|write| if write.head.state.is_terminal() { Fault::Refused } else { Fault::None });
    assert_interrupted(&client.try_send(text("yes").to(&gate)).await, &gate, "store is failing");
    store.set(Fault::None);
    assert_eq!(client.until(&gate, "COMPLETED").await.output(), "wiped x");
}

#[tokio::test]
async fn a_grant_whose_commit_was_not_acknowledged_still_runs_once() {
    let (store, effects) = (FaultyStore::default(), tempfile::NamedTempFile::new().unwrap());
    let (client, _) =
        serve_as_set(Server::new(Probe { effects: Some(effects.path().into()), gate: None }).store(store.clone()))
            .await;
    let gate = client.send(targeting("wipe")).await;
    store.set(Fault::Unacknowledged);
    assert_interrupted(&client.try_send(text("yes").to(&gate)).await, &gate, "store is failing");
    assert_eq!(client.until(&gate, "COMPLETED").await.output(), "wiped x");
    assert_eq!(a2a_tests::probe::read_effects(effects.path()).len(), 1);
}

#[tokio::test]
async fn a_copy_of_a_grant_whose_write_fails_does_not_take_the_first_copys_commit_for_its_own() {
    let (store, effects) = (FaultyStore::default(), Effects::default());
    // On a clock that stands still, both copies make a version with the same times in it.
    let server = Server::new(effects.probe()).store(store.clone()).clock(ManualClock::new());
    let (client, handle) = serve_as_set(server).await;
    let gate = client.send(targeting("wipe")).await;
    let mut faults = [Fault::None, Fault::Refused].into_iter();
    store.decide(move |write| if write.head.is_running { faults.next().unwrap() } else { Fault::Refused });
    let (held, grant) = (store.hold_writes().await, text("yes").to(&gate));
    let release = async {
        eventually("both writes", async || (store.waiting_writes() == 2).then_some(())).await;
        drop(held);
    };
    tokio::join!(client.try_send(grant.clone()), client.try_send(grant), release);
    store.set(Fault::None);
    handle.idle().await.unwrap();
    assert_eq!((client.get(&gate).await.output(), effects.words()), ("wiped x", vec!["wipe".into()]));
}

#[tokio::test]
#[ignore = "needs Linux's prlimit"]
async fn a_disk_that_fills_loses_nothing_and_needs_no_restart() {
    // A limit on the size of files makes writes fail as a full disk does, and can be lifted from outside.
    let (mut probe, client) = start(probe().after("trap '' XFSZ; ulimit -S -f 2000")).await;
    let mut acknowledged = Vec::new();
    let refusal = loop {
        match client.try_send(targeting("wipe")).await {
            reply if reply.get("error").is_some() => break reply,
            reply => acknowledged.push(reply["result"]["task"].clone()),
        }
    };
    assert_store_error(&refusal);
    assert!(
        std::process::Command::new("prlimit")
            .args(["--fsize=unlimited", "--pid", &probe.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(client.answer(&acknowledged.pop().unwrap(), "yes").await.output(), "wiped x");
    let client = probe.restart().await;
    for task in acknowledged {
        assert_eq!(client.get(&task).await, task);
    }
}

#[tokio::test]
async fn a_step_that_ends_in_time_keeps_its_result_though_the_store_is_down_past_its_time_limit() {
    struct Quick(FaultyStore);

    #[a2a_agent]
    impl Quick {
        /// Takes the store down, and ends while its progress waits for that.
        #[skill(timeout = "1s")]
        async fn work(&self, cx: &Context) -> String {
            self.0.set(Fault::Refused);
            cx.progress("Nearly there.").await;
            tokio::time::sleep(Duration::from_millis(50)).await;
            "done".into()
        }
    }

    let store = FaultyStore::default();
    let (client, _) = serve_as_set(Server::new(Quick(store.clone())).store(store.clone())).await;
    let task = client.start(call("work")).await;
    tokio::time::sleep(Duration::from_millis(1200)).await;
    store.set(Fault::None);
    assert_eq!(client.until(&task, "COMPLETED").await.output(), "done");
}
