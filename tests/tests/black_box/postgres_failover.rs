//! Connections to PostgreSQL that turn read-only, go silent or are cut, and URLs with several hosts.

use crate::common::*;
use a2a_runtime::store::{PostgresStore, Tasks, Uuid};
use a2a_tests::postgres::{self, number};
use a2a_tests::relay::Relay;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn connections_that_a_failover_left_read_only_are_replaced() {
    let url = postgres::database().await;
    let ((_probe, client), database) = (start(probe().env("A2A_STORE", &url)).await, postgres::connect(&url).await);
    join_all((0..40).map(|_| client.send(text("before")))).await;
    // Each session that is open now turns read-only as its next write ends.
    let demote = "
        CREATE TABLE demoted AS SELECT pid FROM pg_stat_activity WHERE datname = current_database();
        CREATE FUNCTION demote() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM set_config('default_transaction_read_only', 'on', false) FROM demoted WHERE pid = pg_backend_pid();
            RETURN NULL;
        END $$;
        CREATE TRIGGER demote AFTER INSERT ON a2a_task_rows EXECUTE FUNCTION demote();
        CREATE TRIGGER demote AFTER INSERT ON a2a_leases EXECUTE FUNCTION demote();
        ALTER TABLE a2a_leases ADD writer integer;
        CREATE FUNCTION sign() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.writer := pg_backend_pid();
            RETURN NEW;
        END $$;
        CREATE TRIGGER sign BEFORE UPDATE ON a2a_leases FOR EACH ROW EXECUTE FUNCTION sign()";
    database.batch_execute(demote).await.unwrap();
    for _ in 0..40 {
        assert_eq!(client.send(text("after")).await.output(), "after");
    }
    let renewed = "SELECT count(*) FROM a2a_leases WHERE writer NOT IN (SELECT pid FROM demoted)";
    eventually("a renewal on a new connection", async || (number(&database, renewed).await == 1).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_is_not_ready_while_its_database_is_read_only() {
    let url = postgres::database().await;
    let ((_probe, client), database) = (start(probe().env("A2A_STORE", &url)).await, postgres::connect(&url).await);
    let name = url.rsplit('/').next().unwrap();
    let cut_others = "
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()";
    for (is_read_only, status) in [(true, 503), (false, 200)] {
        let set = format!("ALTER DATABASE {name} SET default_transaction_read_only = {is_read_only}");
        database.batch_execute(&set).await.unwrap();
        database.batch_execute(cut_others).await.unwrap();
        eventually("readiness", async || (client.fetch("/ping/ready").await.status() == status).then_some(())).await;
        assert_eq!(client.try_send(text("x")).await.get("error").is_some(), is_read_only);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn pooled_connections_that_have_gone_silent_fail_no_call() {
    let url = postgres::database().await;
    let (relay, database) = (Relay::to(&url).await, postgres::connect(&url).await);
    let store = PostgresStore::connect(&relay.url).await.unwrap();
    join_all((0..64).map(|_| store.read(Uuid::nil()))).await;
    let idle = "
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND query LIKE 'SELECT version%' AND state_change > now() - interval '200ms'";
    eventually("the pool to be idle", async || (number(&database, idle).await == 0).then_some(())).await;
    relay.silence_open_connections();
    let silenced = number(&database, "SELECT extract(epoch FROM now())::bigint + 1").await;
    // To find each of the sixteen silent in turn would take longer than a call may wait.
    for _ in 0..20 {
        assert_eq!(store.read(Uuid::nil()).await.unwrap(), None);
    }
    let renewed = format!("SELECT count(*) FROM a2a_leases WHERE renewed > to_timestamp({silenced})");
    eventually("a renewal", async || (number(&database, &renewed).await == 1).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_host_is_tried_until_one_takes_writes() {
    let url = postgres::database().await;
    let (silent, standby) = (Relay::to(&url).await, Relay::read_only(&url).await);
    let (primary, successor) = (Relay::to(&url).await, Relay::to(&url).await);
    silent.silence_for_good();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let at = |hosts: &[&str]| url.replace(postgres::address(&url), &hosts.join(","));
    let hosts = at(&[&closed, &silent.address, &standby.address, &primary.address, &successor.address]);
    let (_probe, client) = start(probe().env("A2A_STORE", hosts)).await;
    let task = client.send(text("x")).await;
    assert_eq!((task.output(), silent.accepted(), standby.accepted(), successor.accepted()), ("x", 1, 1, 0));

    primary.silence_for_good();
    eventually("the next host", async || client.on("GetTask", &task).await.get("result").map(drop)).await;
    assert_eq!(client.send(text("y")).await.output(), "y");

    let refusal = probe().env("A2A_STORE", at(&[&closed, &standby.address])).refusal().await;
    assert!(
        refusal.contains("refused") && refusal.contains(&format!("{}: it is read-only", standby.address)),
        "{refusal}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn target_session_attrs_chooses_the_host() {
    let url = postgres::database().await;
    let (read_only, address) = (Relay::read_only(&url).await, postgres::address(&url));
    let both = url.replace(address, &format!("{},{address}", read_only.address));
    let connect = async |url: &str, wanted| {
        PostgresStore::connect(&format!("{url}?target_session_attrs={wanted}"))
            .await
            .map(drop)
            .map_err(|it| it.to_string())
    };
    assert_eq!((connect(&both, "read-write").await, connect(&url, "primary").await), (Ok(()), Ok(())));
    // The first host is in no recovery, so these take it.
    for wanted in ["any", "primary"] {
        assert!(connect(&both, wanted).await.unwrap_err().contains("read-only transaction"));
    }
    assert!(connect(&url, "standby").await.unwrap_err().contains("must be `read-write`"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_grant_whose_commit_lands_after_its_connection_is_cut_runs_its_step() {
    let relay = Relay::to(&postgres::database().await).await;
    let (probe, client) = start(probe().env("A2A_STORE", &relay.url)).await;
    let (gate, held) = (client.send(targeting("wipe")).await, relay.hold("late-grant"));
    assert!(client.try_send(text("yes").with("messageId", "late-grant").to(&gate)).await.get("error").is_some());
    assert_eq!((client.get(&gate).await.state(), probe.effects().len()), (gate.state(), 0));
    held.await.unwrap().deliver().await;
    assert_eq!(client.until(&gate, "COMPLETED").await.output(), "wiped x");
    assert_eq!(probe.effect_words(), ["wipe"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_grant_that_arrives_after_its_deadline_is_not_committed() {
    const DEADLINE: Duration = Duration::from_secs(8);
    let relay = Relay::to(&postgres::database().await).await;
    let (probe, client) = start(probe().env("A2A_STORE", &relay.url)).await;
    let (gate, held) = (client.send(targeting("wipe")).await, relay.hold("late-grant"));
    let grant = text("yes").with("messageId", "late-grant").to(&gate);
    assert!(client.try_send(grant.clone()).await.get("error").is_some());
    tokio::time::sleep(DEADLINE).await;
    held.await.unwrap().deliver().await;
    assert_eq!(client.get(&gate).await, gate);
    assert_eq!(client.send(grant).await.output(), "wiped x");
    assert_eq!(probe.effect_words(), ["wipe"]);
}
