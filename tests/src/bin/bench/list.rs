//! What `ListTasks` costs, and what callers who poll it cost the others.

use crate::load::{Connection, Work, connect, fill, sustain};
use crate::report::{Report, Sample};
use crate::{SQLITE, probe, rounds};
use a2a_tests::client::Client;
use a2a_tests::process::Process;
use futures_util::future::join_all;
use http_body_util::BodyExt;
use serde_json::json;
use std::time::{Duration, Instant};

const POLLERS: usize = 64;
const SENDERS: usize = 4;
const TIME: Duration = Duration::from_secs(5);

/// A running server with this many tasks of the caller `a`.
async fn serving(store: &str, tasks: usize) -> (Process, Client) {
    let mut server = probe(store).env("PROBE_AUTH", 1);
    let client = server.start().await;
    fill(&client, Work::Echo, tasks).await;
    assert_eq!(Connection::open(&client).await.result("ListTasks", json!({})).await["totalSize"], tasks);
    (server, client)
}

/// The reply is not parsed, which would take longer than the server does.
async fn list_once(connection: &mut Connection) {
    let reply = connection.post("ListTasks", json!({})).await.collect().await.unwrap().to_bytes();
    assert!(str::from_utf8(&reply).unwrap().contains("totalSize"));
}

async fn median_micros(client: &Client) -> f64 {
    let (mut connection, mut times) = (Connection::open(client).await, Sample::default());
    for _ in 0..501 {
        let start = Instant::now();
        list_once(&mut connection).await;
        times.0.push(start.elapsed().as_secs_f64() * 1e6);
    }
    times.median()
}

pub async fn measure(report: &mut Report) {
    growth(report, "in memory", async || "memory".into()).await;
    let (server, client) = growth(report, "on SQLite", async || SQLITE.into()).await;
    polling(report, &server, &client).await;
}

/// Returns the server with the larger store.
pub async fn growth(report: &mut Report, name: &str, new_store: impl AsyncFn() -> String) -> (Process, Client) {
    let (server, many) = serving(&new_store().await, 100_000).await;
    let (_small_server, few) = serving(&new_store().await, 10_000).await;
    let [mut large, mut small] = <[Sample; 2]>::default();
    for _ in rounds() {
        large.0.push(median_micros(&many).await);
        small.0.push(median_micros(&few).await);
    }
    report.target(&format!("`ListTasks` among 100,000 tasks against 10,000, {name}, µs"), &large, &small, 2.0);
    (server, many)
}

async fn polling(report: &mut Report, server: &Process, client: &Client) {
    let [mut beside, mut alone] = <[[Sample; 2]; 2]>::default();
    for _ in rounds() {
        for (pollers, [time, wal]) in [(0, &mut alone), (POLLERS, &mut beside)] {
            let (micros, mib) = send_beside(pollers, server, client).await;
            time.0.push(micros);
            wal.0.push(mib);
        }
    }
    report.target("Another caller's sends beside 64 pollers against alone, µs for each", &beside[0], &alone[0], 4.0);
    report.target("The same, the WAL's largest size in MiB", &beside[1], &alone[1], 1.5);
}

/// The time for each send of the caller `b` in µs, and the largest that the WAL was in MiB.
async fn send_beside(pollers: usize, server: &Process, client: &Client) -> (f64, f64) {
    let clients = std::slice::from_ref(client);
    let mut senders = Vec::from_iter(connect(clients, SENDERS).await.into_iter().map(Connection::of_another_caller));
    let (pollers, end) = (connect(clients, pollers).await, Instant::now() + TIME);
    let poll = async |mut connection: Connection| {
        while Instant::now() < end {
            list_once(&mut connection).await;
        }
    };
    let watch_wal = async {
        let (wal, mut largest) = (server.database().with_extension("db-wal"), 0);
        while Instant::now() < end {
            tokio::time::sleep(Duration::from_millis(20)).await;
            largest = wal.metadata().unwrap().len().max(largest);
        }
        largest
    };
    let (sends, _, wal) =
        tokio::join!(sustain(&mut senders, Work::Echo, TIME), join_all(pollers.into_iter().map(poll)), watch_wal);
    (TIME.as_secs_f64() * 1e6 / sends.0.len() as f64, wal as f64 / f64::from(1 << 20))
}
