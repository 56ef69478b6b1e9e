//! What a hop to another agent costs, and what delegations hold while they wait.

use crate::load::{CONNECTIONS, Work, connect, cpu_seconds, fill, sustain};
use crate::report::{Report, Sample};
use crate::requests::{MEASURED, WARM_UP};
use crate::scale::MIB;
use crate::{SQLITE, probe, rounds};
use a2a_tests::client::Client;
use a2a_tests::process::Process;
use std::time::Duration;

/// A delegation is never polled sooner.
const SHORTEST_POLL_MS: f64 = 200.0;

/// A server, its client and its peer.
async fn pair() -> (Process, Client, Process) {
    let mut peer = probe(SQLITE).env("PROBE_AUTH", 1);
    let mut server = probe(SQLITE).env("PROBE_PEER", peer.start().await.base).env("PROBE_PEER_TOKEN", "token-a");
    let client = server.start().await;
    (server, client, peer)
}

pub async fn measure(report: &mut Report) {
    let [mut added, mut echo, mut alone] = <[Sample; 3]>::default();
    for round in rounds() {
        echo.0.push(cpu_each(Work::Echo).await);
        added.0.push(cpu_each(Work::Relay).await - echo.0[round]);
        let (_server, client, _peer) = pair().await;
        alone.0.push(sustain(&mut connect(&[client], 1).await, Work::Relay, MEASURED).await.quantile(0.99) / 1000.0);
    }
    report.target("What a hop to a peer adds to a task against an `echo`, CPU µs", &added, &echo, 3.0);
    report.target(
        "That task alone, p99 in ms, against the shortest poll",
        &alone,
        &Sample(vec![SHORTEST_POLL_MS]),
        1.0,
    );
    let (large, small) = (waiting(10_000).await, waiting(2_000).await);
    report.target("10,000 waiting delegations against 2,000, peak memory in MiB", &large[0], &small[0], 1.5);
    report.target("The same, most open files and sockets", &large[1], &small[1], 1.5);
}

/// The µs of the server that delegates. For its peer, each hop is an ordinary `echo`.
async fn cpu_each(work: Work) -> f64 {
    let (server, client, _peer) = pair().await;
    let mut connections = connect(&[client], CONNECTIONS).await;
    sustain(&mut connections, work, WARM_UP).await;
    let before = cpu_seconds(server.id(), false);
    let done = sustain(&mut connections, work, MEASURED).await.0.len();
    (cpu_seconds(server.id(), false) - before) * 1e6 / done as f64
}

/// Peak memory, and the most descriptors, in the ten seconds after the peer has got every call. Polls are most frequent then.
async fn waiting(tasks: usize) -> [Sample; 2] {
    let (server, client, mut peer) = pair().await;
    fill(&client, Work::RelayAWait, tasks).await;
    let at_peer = peer.listening().await.caller("a");
    a2a_tests::eventually("the peer to have every call", async || {
        (at_peer.result("ListTasks", serde_json::json!({"pageSize": 1})).await["totalSize"] == tasks).then_some(())
    })
    .await;
    let mut descriptors = 0;
    for _ in 0..100 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        descriptors = descriptors.max(std::fs::read_dir(format!("/proc/{}/fd", server.id())).unwrap().count());
    }
    [server.memory("VmHWM") as f64 / MIB, descriptors as f64].map(|figure| Sample(vec![figure]))
}
