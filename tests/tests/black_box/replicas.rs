//! Several servers on one PostgreSQL database.

use crate::budgets::{metered, work};
use crate::clean_ups::reserve;
use crate::common::*;
use crate::crashes::effects_reach;
use crate::push::{Receiver, send_pushing};
use crate::signals::{post_signal, shipment};
use crate::timers::later;
use a2a_tests::postgres;

/// Two probes that start at the same moment on an empty database, and share an effects file.
async fn pair() -> ([Process; 2], [Client; 2], String) {
    let url = postgres::database().await;
    let replica = || probe().env("A2A_STORE", &url).env("PROBE_AUTH", 1).env("PROBE_PUSH", 1);
    let mut a = replica();
    let mut b = replica().env("PROBE_EFFECTS", a.folder.path().join("effects").display());
    a.spawn();
    b.spawn();
    let clients = [a.listening().await.caller("a"), b.listening().await.caller("a")];
    ([a, b], clients, url)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn any_replica_serves_any_turn_whatever_its_text() {
    let (_replicas, [a, b], _) = pair().await;
    let task = a.send(call("greet").with("contextId", "nul\0").with("messageId", "\0")).await;
    let mut watching = b.subscribe(&task).await;
    b.answer(&task, "A\0nn").await;
    let done = a.answer(&task, "2").await;
    assert_eq!((done.output(), done["history"].items().len()), ("hello A\0nn x2", 5));
    assert_eq!(folded(&watching.rest().await, "output"), done.output());
    assert_eq!(
        b.result("ListTasks", json!({"contextId": "nul\0", "includeArtifacts": true})).await["tasks"],
        json!([done])
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn racing_grants_and_retries_on_both_replicas_run_once() {
    let (replicas, clients, _) = pair().await;
    let (gate, first) = (clients[0].send(targeting("wipe")).await, sleep(0));
    let grants = join_all((0..20).map(|index| clients[index % 2].try_send(text("yes").to(&gate)))).await;
    assert_eq!(grants.iter().filter(|reply| reply.get("result").is_some()).count(), 1);
    replicas.iter().for_each(Process::close_gate);
    let open_gates = async {
        effects_reach(&replicas[0], 2).await;
        join_all(clients.iter().map(|client| client.start(first.clone()))).await;
        replicas.iter().for_each(Process::open_gate);
    };
    let (tasks, ()) = tokio::join!(join_all((0..20).map(|index| clients[index % 2].send(first.clone()))), open_gates);
    assert!(tasks.iter().all(|task| *task == tasks[0] && task.output() == "slept"));
    assert_eq!(replicas[0].effect_words(), ["wipe", "sleep"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cancel_on_one_replica_stops_the_step_on_the_other() {
    let (_replicas, [a, b], _) = pair().await;
    for start in [sleep(600_000), chunks(u32::MAX, 0)] {
        let mut on_a = a.stream(start).await;
        let task = on_a.next().await.unwrap()["task"].take();
        let mut on_b = b.subscribe(&task).await;
        let canceled = b.on("CancelTask", &task).await["result"].take();
        for events in [on_a.rest().await, on_b.rest().await] {
            assert_eq!(events.last().unwrap()["statusUpdate"].state(), "CANCELED");
            assert!(folded(&events, "chunks") == folded(&[json!({"task": canceled})], "chunks"));
        }
        eventually("the step to stop", async || {
            (body(a.fetch("/ping").await).await["status"] == "Healthy").then_some(())
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_frozen_replicas_work_is_settled_and_it_cannot_write_when_it_wakes() {
    let ([frozen, _other], [a, b], _) = pair().await;
    frozen.close_gate();
    let (sleeping, napping) = (a.start(sleep(0)).await, a.start(skill("nap", json!({"ms": 0}))).await);
    let alive = b.start(sleep(600_000)).await;
    effects_reach(&frozen, 3).await;
    frozen.signal("STOP");
    let settled = [b.until(&sleeping, "FAILED").await, b.until(&napping, "COMPLETED").await];
    frozen.open_gate();
    frozen.signal("CONT");
    eventually("its steps to end", async || (body(a.fetch("/ping").await).await["status"] == "Healthy").then_some(()))
        .await;
    assert_eq!([a.get(&sleeping).await, a.get(&napping).await], settled);
    assert_eq!((settled[0].failure(), a.get(&alive).await.state()), ("interrupted", "WORKING"));
    assert_eq!(a.send(text("awake")).await.output(), "awake");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_dead_replicas_task_is_settled_and_pushed_by_another() {
    let ((mut replicas, [a, b], _), receiver) = (pair().await, Receiver::start().await);
    let task = a.start(sleep(600_000)).await;
    a.result("CreateTaskPushNotificationConfig", json!({"taskId": task["id"], "url": receiver.url})).await;
    replicas[0].kill();
    assert_eq!(receiver.until("FAILED").await.last().unwrap()["statusUpdate"].failure(), "interrupted");
    send_pushing(&b, chunks(500, 0), json!({"url": receiver.url})).await;
    assert_eq!(folded(&receiver.until("COMPLETED").await, "chunks"), all_chunks(500));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_change_is_seen_even_if_no_hint_of_it_arrives() {
    let (_replicas, [a, b], url) = pair().await;
    let gate = a.send(targeting("wipe")).await;
    let mut watching = b.subscribe(&gate).await;
    // Renewing a lease now waits, on the connection that also sends the hints.
    let database = postgres::connect(&url).await;
    database.batch_execute("BEGIN; LOCK a2a_leases IN EXCLUSIVE MODE").await.unwrap();
    let blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'a2a_leases'::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    eventually("both to wait", async || {
        (database.query_one(blocked, &[]).await.unwrap().get::<_, i64>(0) == 2).then_some(())
    })
    .await;
    a.answer(&gate, "yes").await;
    assert_eq!(folded(&watching.rest().await, "output"), "wiped x");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_share_one_allowance() {
    let url = postgres::database().await;
    let replicas = join_all((0..3).map(|_| metered(&url, 10))).await;
    let tasks = join_all((0..12).map(|index| replicas[index % 3].0.send(work()))).await;
    assert_eq!(tasks.iter().filter(|task| task.state() == "COMPLETED").count(), 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_is_unreachable_foreign_or_newer_stops_the_start() {
    let (_replicas, _, url) = pair().await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let refusal = probe().env("A2A_STORE", format!("postgres://user:SECRET@{closed}/tasks")).refusal().await;
    assert!(refusal.contains("refused") && !refusal.contains("SECRET"), "{refusal}");
    assert!(Process::new(env!("CARGO_BIN_EXE_conformance")).env("A2A_STORE", &url).refusal().await.contains("`probe`"));
    postgres::connect(&url).await.batch_execute("INSERT INTO a2a_format VALUES (99)").await.unwrap();
    assert!(probe().env("A2A_STORE", &url).refusal().await.contains("format 99"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL with a certificate for localhost, whose issuer is in A2A_TEST_POSTGRES_CA"]
async fn tls_verifies_the_databases_certificate() {
    let (url, issuer) = (postgres::database().await, std::env::var("A2A_TEST_POSTGRES_CA").unwrap());
    let by_name = url.replace("127.0.0.1", "localhost");
    let (_probe, client) = start(
        probe().env("A2A_STORE", format!("{by_name}?sslmode=verify-full&sslrootcert={issuer}&application_name=sealed")),
    )
    .await;
    assert_eq!(client.send(text("x")).await.output(), "x");
    let query =
        "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'sealed'";
    assert!(postgres::connect(&url).await.query_one(query, &[]).await.unwrap().get::<_, bool>(0));
    for unverifiable in [format!("{by_name}?sslmode=require"), format!("{url}?sslrootcert={issuer}")] {
        assert!(probe().env("A2A_STORE", unverifiable).refusal().await.contains("certificate"));
    }
}

#[tokio::test]
#[ignore = "restarts PostgreSQL, so it runs alone"]
async fn replicas_ride_out_a_database_restart() {
    let (replicas, [a, b], url) = pair().await;
    replicas.iter().for_each(Process::close_gate);
    let (gate, short, long) = (a.send(targeting("wipe")).await, a.start(sleep(0)).await, b.start(sleep(0)).await);
    let (mut watching, emitting) = (a.subscribe(&long).await, b.start(chunks(500, 10)).await);
    // The short step ends as the database goes down, and the long one after it is back.
    let connection = postgres::connect(&url).await;
    tokio::join!(postgres::restart(), async {
        eventually("the database to stop", async || connection.is_closed().then_some(())).await;
        replicas[0].open_gate();
    });
    eventually("the database", async || {
        a.on("GetTask", &gate).await.get("result").and(b.on("GetTask", &gate).await.get("result")).map(drop)
    })
    .await;
    assert_eq!(b.answer(&gate, "yes").await.output(), "wiped x");
    // The long step must outlast a lease, to show that the other replica does not take it for a dead one.
    let database = postgres::connect(&url).await;
    let steady = "SELECT count(*) FROM a2a_leases WHERE renewed > pg_postmaster_start_time() + interval '12 seconds'";
    eventually("the leases to outlast the restart", async || {
        (database.query_one(steady, &[]).await.unwrap().get::<_, i64>(0) == 2).then_some(())
    })
    .await;
    replicas[1].open_gate();
    assert_eq!(
        (folded(&watching.rest().await, "output"), b.until(&short, "COMPLETED").await.output()),
        ("slept".into(), "slept")
    );
    assert_eq!(replicas[0].effects().len(), 3);
    assert_eq!(a.until(&emitting, "COMPLETED").await.artifact("chunks")["parts"][0]["text"], all_chunks(500));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_wait_goes_on_once_whichever_replica_began_it_signals_it_or_has_died() {
    let (mut replicas, [a, b], _) = pair().await;
    let shipments = join_all((0..10).map(|index| waiting([&a, &b][index % 2], shipment("k", None)))).await;
    join_all([&a, &b].map(|client| post_signal(client, "k", "here"))).await;
    for task in &shipments {
        assert_eq!(a.until(task, "COMPLETED").await.output(), "here");
    }
    let timer = waiting(&b, later(1500)).await;
    replicas[1].kill();
    assert_eq!(a.until(&timer, "COMPLETED").await.output(), "woke");
    assert_eq!(replicas[0].effects().len(), 11);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cancel_on_one_replica_has_the_step_on_the_other_cleaned_up_once() {
    let (replicas, [a, b], _) = pair().await;
    let task = a.start(reserve("sleep")).await;
    effects_reach(&replicas[0], 1).await;
    b.on("CancelTask", &task).await;
    effects_reach(&replicas[0], 2).await;
    assert_eq!(replicas[0].effect_words(), ["reserve", "undo"]);
}
