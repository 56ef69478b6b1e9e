//! The host erases a task, or all of one caller's.

use crate::at_rest::{holds, postgres_bytes, sqlite_bytes, vacuum_full};
use crate::clean_ups::reserve;
use crate::common::*;
use a2a_runtime::Caller;
use a2a_runtime::store::MemoryStore;
use a2a_tests::{PATIENCE, postgres};
use futures_util::{StreamExt, stream};

/// Tasks of two callers, so mixed that they share the store's pages. Returns one of each caller's.
async fn fill(client: &Client, count: usize) -> [Value; 2] {
    let task = |number: usize| async move {
        let (caller, marker) =
            if number.is_multiple_of(2) { (client.caller("gone"), "ERASED") } else { (client.caller("b"), "KEPT") };
        let (words, context) = (marker.repeat(1 + number * 7 % 90), format!("{marker}-{}", number * 7919 % 1000));
        let message = match number % 10 {
            0 | 1 => skill("draft", json!({"text": words.repeat(20)})),
            2 | 3 => skill("release", json!({"target": words})),
            _ => skill("echo", json!({"text": words})),
        };
        caller.send(message.with("contextId", context)).await
    };
    let mut tasks: Vec<_> = stream::iter(0..count).map(task).buffered(32).collect().await;
    [tasks.remove(0), tasks.remove(0)]
}

fn server(store: &str) -> Server {
    Server::new(Probe::default())
        .store_url(store)
        .authenticator(tokens().with("token-gone", Caller::new("ERASED-caller")))
}

#[tokio::test]
async fn what_is_erased_is_in_neither_sqlites_file_nor_its_wal_and_the_rest_is_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    let (client, handle) = serve_as_set(server(&format!("sqlite:{}", path.display()))).await;
    let [gone, kept] = fill(&client, 2000).await;
    let erasure = handle.erase_caller("ERASED-caller", PATIENCE).await.unwrap();
    assert_eq!((erasure.erased.len(), erasure.owed.len()), (1000, 0));
    let bytes = sqlite_bytes(&path);
    assert!(holds(&bytes, "KEPT") && !holds(&bytes, "ERASED"));
    assert_eq!(client.caller("gone").on("GetTask", &gone).await.code(), -32001);
    assert_eq!(client.caller("b").get(&kept).await, kept);
    assert_eq!(client.caller("c").result("ListTasks", json!({})).await["totalSize"], 200);

    // Later writes bring no copy back, and find the file sound.
    join_all((0..100).map(|_| async { client.caller("b").send(text("KEPT")).await })).await;
    handle.shut_down().await;
    let check = rusqlite::Connection::open(&path).unwrap().query_one("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!((check, holds(&sqlite_bytes(&path), "ERASED")), (Ok("ok".to_owned()), false));
}

#[tokio::test]
async fn what_a_program_deleted_without_overwriting_it_goes_too() {
    let (mut probe, client) = started_with_auth().await;
    let kept = client.caller("b").send(text("KEPT")).await;
    probe.kill();
    let leave_text = "
        PRAGMA secure_delete = OFF;
        WITH numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 3000)
        INSERT INTO a2a_log_pages SELECT x'00', n, 0, replace(hex(zeroblob(n % 900)), '00', 'ERASED') FROM numbers;
        DELETE FROM a2a_log_pages WHERE upto % 7 > 0;
        UPDATE a2a_log_pages SET body = x''";
    rusqlite::Connection::open(probe.database()).unwrap().execute_batch(leave_text).unwrap();
    assert!(holds(&sqlite_bytes(&probe.database()), "ERASED"));
    let client = probe.start().await;
    assert_eq!(client.post("/erase/a", "").await.status(), 204);
    assert!(!holds(&sqlite_bytes(&probe.database()), "ERASED"));
    assert_eq!(client.caller("b").get(&kept).await, kept);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_has_only_dead_rows_left_of_it() {
    let url = postgres::database().await;
    let (client, handle) = serve_as_set(server(&url)).await;
    fill(&client, 200).await;
    assert_eq!(handle.erase_caller("ERASED-caller", PATIENCE).await.unwrap().erased.len(), 100);
    vacuum_full(&url).await;
    let bytes = postgres_bytes(&url).await;
    assert!(holds(&bytes, "KEPT") && !holds(&bytes, "ERASED"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_step_on_another_replica_stops_and_its_caller_is_answered() {
    let url = postgres::database().await;
    let running = serve_as_set(server(&url)).await;
    let owner = running.0.caller("a");
    let erase = async {
        eventually("the task", async || (owner.result("ListTasks", json!({})).await["totalSize"] == 1).then_some(()))
            .await;
        // Straight from the table, as if another replica had erased it and its hint of the cancel were lost.
        postgres::connect(&url).await.batch_execute("DELETE FROM a2a_task_rows").await.unwrap();
    };
    assert_eq!(tokio::join!(owner.try_send(sleep(3_600_000)), erase).0.code(), -32001);
    running.1.idle().await.unwrap();
}

#[tokio::test]
async fn unfinished_tasks_are_canceled_and_cleaned_up_first() {
    let (probe, client) = started_with_auth().await;
    let owner = client.caller("a");
    let (asking, running) = (owner.send(reserve("ask")).await, owner.start(reserve("sleep")).await);
    crate::crashes::effects_reach(&probe, 2).await;
    assert_eq!(client.post("/erase/a", "").await.status(), 204);
    assert_eq!(probe.effect_words(), ["reserve", "reserve", "undo", "undo"]);
    for task in [asking, running] {
        assert_eq!(owner.on("GetTask", &task).await.code(), -32001);
    }
}

#[tokio::test]
async fn a_clean_up_that_is_still_owed_is_reported_and_the_next_server_finishes_the_erasure() {
    let (store, clock, effects, folder) =
        (MemoryStore::new(), ManualClock::new(), Effects::default(), tempfile::tempdir().unwrap());
    let start = |probe| serve_as_set(Server::new(probe).store(store.clone()).clock(clock.clone()));
    // A folder takes no lines, so this probe's clean-up fails.
    let (client, handle) = start(Probe { effects: Some(folder.path().into()), gate: None }).await;
    let (task, other) = (client.send(reserve("ask")).await, client.send(text("kept")).await);
    let id = task["id"].string();
    let erasure = handle.erase_task(id, Duration::ZERO).await.unwrap();
    assert_eq!((erasure.erased, erasure.owed), (vec![], vec![id.to_owned()]));
    handle.idle().await.unwrap();
    handle.shut_down().await;

    let (client, handle) = start(effects.probe()).await;
    handle.advance(60 * SECOND).await.unwrap();
    assert_eq!((effects.words(), client.on("GetTask", &task).await.code()), (vec!["undo".into()], -32001));
    assert_eq!(client.get(&other).await, other);
    assert_eq!(handle.erase_task(id, Duration::ZERO).await.unwrap(), Default::default());
}

#[tokio::test]
async fn a_peers_task_is_canceled_before_the_task_that_delegated_to_it_goes() {
    let peer = a2a_runtime::client::Connection::in_process(Probe::default()).await.unwrap();
    let at_peer = peer.handle().unwrap();
    let (client, handle) = serve(Server::new(Probe::default()).peer(a2a_tests::probe::PEER, peer)).await;
    let task = client.send(relay(json!({"skill": "wipe", "target": "x"}))).await;
    assert_eq!(handle.erase_task(task["id"].string(), PATIENCE).await.unwrap().erased.len(), 1);
    assert_eq!(at_peer.get(task.peer_task().unwrap()).await.unwrap().status.state.as_str(), "TASK_STATE_CANCELED");
}

#[tokio::test]
async fn nothing_is_reported_as_erased_while_a_backup_keeps_it_in_the_wal() {
    let (probe, client) = started_with_auth().await;
    client.caller("a").send(text("ERASED")).await;
    let backup = rusqlite::Connection::open(probe.database()).unwrap();
    backup.execute_batch("BEGIN; SELECT count(*) FROM a2a_task_rows").unwrap();
    assert_eq!(client.post("/erase/a", "").await.status(), 503);
    drop(backup);
    assert_eq!(client.post("/erase/a", "").await.status(), 204);
    assert!(!holds(&sqlite_bytes(&probe.database()), "ERASED"));
}
