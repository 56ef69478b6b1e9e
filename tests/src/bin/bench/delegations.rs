//! What a hop to another agent costs, and what delegations hold while they wait.

use crate::load::{CONNECTIONS, Work, fill};
use crate::report::{Report, Sample};
use crate::scale::MIB;
use crate::turns::take_turns;
use crate::{SQLITE, probe};
use a2a_tests::process::Process;
use std::cell::RefCell;
use std::time::Duration;

/// A delegation is never polled sooner.
const SHORTEST_POLL_MS: f64 = 200.0;

/// A server that has not been started, and its peer.
async fn pair() -> (Process, Process) {
    let mut peer = probe(SQLITE).env("PROBE_AUTH", 1);
    (probe(SQLITE).env("PROBE_PEER", peer.start().await.base).env("PROBE_PEER_TOKEN", "token-a"), peer)
}

pub async fn measure(report: &mut Report) {
    let peer = RefCell::new(None);
    let delegating = async || {
        let (server, new_peer) = pair().await;
        peer.replace(Some(new_peer));
        (server, Work::Relay)
    };
    // Only the server that delegates is measured. For its peer, each hop is an ordinary `echo`.
    let both = async || [(probe(SQLITE), Work::Echo), delegating().await];
    let [echo, relay] = take_turns(CONNECTIONS, both).await.map(|figures| figures.cpu);
    let added = Sample(relay.0.iter().zip(&echo.0).map(|(relay, echo)| relay - echo).collect());
    let [alone] = take_turns(1, async || [delegating().await]).await.map(|figures| figures.p99_millis);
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

/// Peak memory, and the most descriptors, in the ten seconds after the peer has got every call. Polls are most frequent then.
async fn waiting(tasks: usize) -> [Sample; 2] {
    let (mut server, mut peer) = pair().await;
    let client = server.start().await;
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
