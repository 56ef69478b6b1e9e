//! How costs grow with size.

use crate::load::{Connection, Work, cpu_seconds, cpu_seconds_during, fill};
use crate::report::{Report, Sample};
use crate::{SQLITE, peer, probe, rounds};
use a2a_tests::client::{Json, folded, skill, text};
use a2a_tests::probe::chunk;
use a2a_tests::process::Process;
use http_body_util::BodyExt;
use serde_json::json;
use std::time::{Duration, Instant};

pub const MIB: f64 = (1 << 20) as f64;

pub async fn chunks(report: &mut Report) {
    let mut sizes = [100_000, 10_000].map(|count| (count, Sample::default()));
    for _ in rounds() {
        for (count, cpu) in &mut sizes {
            // As many chunks in all for each size, since CPU time is counted in hundredths of a second.
            let (mut server, bursts) = (probe(SQLITE), 300_000 / *count);
            let client = server.start().await;
            let before = cpu_seconds(server.id(), false);
            for _ in 0..bursts {
                let events = client.stream(skill("chunks", json!({"count": count}))).await.rest().await;
                assert_eq!(
                    events.iter().filter(|event| event.get("artifactUpdate").is_some()).count(),
                    *count as usize
                );
                assert!(folded(&events, "chunks") == (0..*count).map(chunk).collect::<String>());
            }
            cpu.0.push((cpu_seconds(server.id(), false) - before) * 1000.0 / f64::from(bursts));
        }
    }
    report.target("100,000 chunks against 10,000, on SQLite, CPU ms", &sizes[0].1, &sizes[1].1, 12.0);
}

/// Each reply leaves out the history, but has the evidence of every round so far.
pub async fn review(report: &mut Report) {
    let [mut early, mut late, mut evidence] = <[Sample; 3]>::default();
    for _ in rounds() {
        let mut server = probe(SQLITE);
        let mut connection = Connection::open(&server.start().await).await;
        let mut send = async |message| {
            let params = json!({"message": message, "configuration": {"historyLength": 0}}).to_string();
            let start = Instant::now();
            let reply = connection.post("SendMessage", params).await.collect().await.unwrap().to_bytes();
            let (time, reply) = (start.elapsed(), serde_json::from_slice::<serde_json::Value>(&reply).unwrap());
            assert_eq!(reply["result"]["task"].state(), "INPUT_REQUIRED");
            (time.as_secs_f64() * 1e6, reply["result"]["task"].clone())
        };
        let (mut task, mut times) = (send(skill("draft", json!({"text": "tea"}))).await.1, Vec::new());
        for _ in 0..490 {
            let time;
            (time, task) = send(text(&"shorter ".repeat(100)).to(&task)).await;
            times.push(time);
        }
        early.0.push(Sample(times[..20].into()).median());
        late.0.push(Sample(times[470..].into()).median());
        evidence.0.push(task["metadata"].to_string().len() as f64 / 1024.0);
    }
    println!("The reply in round 490 has {evidence} KiB of evidence.\n");
    report.target("A review's round 490 against its first rounds, with `historyLength: 0`, µs", &late, &early, 4.0);
}

/// A server that is stopped, with this many tasks in its store.
pub async fn filled(mut server: Process, work: Work, tasks: usize) -> Process {
    fill(&server.start().await, work, tasks).await;
    server.signal("TERM");
    server.exit().await;
    server
}

/// `work` leaves a task that is paused or waiting, which `what` says.
pub async fn at_rest(report: &mut Report, work: Work, what: &str) {
    let mut sizes = Vec::new();
    for tasks in [1_000_000, 100_000] {
        sizes.push((filled(probe(SQLITE), work, tasks).await, <[Sample; 3]>::default()));
    }
    for _ in rounds() {
        for (server, [start_up, memory, idle]) in &mut sizes {
            let start = Instant::now();
            server.spawn();
            while !server.log().contains("listening on") && start.elapsed() < a2a_tests::PATIENCE {
                std::thread::sleep(Duration::from_micros(200));
            }
            Connection::open(&server.listening().await).await.perform(Work::Echo).await;
            start_up.0.push(start.elapsed().as_secs_f64() * 1000.0);
            // Its peak counts, so wait for the search for stranded calls that follows a start.
            let mut spent = -1.0;
            while cpu_seconds(server.id(), false) > spent + 0.02 {
                spent = cpu_seconds(server.id(), false);
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            idle.0.push(cpu_seconds_during(server.id(), Duration::from_secs(5)).await / 5.0 * 1e6);
            memory.0.push(server.memory("VmHWM") as f64 / MIB);
            server.kill();
        }
    }
    let (large, small) = (&sizes[0].1, &sizes[1].1);
    report.target(
        &format!("1,000,000 {what} tasks against 100,000, ms from start to first reply"),
        &large[0],
        &small[0],
        1.5,
    );
    report.target("The same, peak memory in MiB", &large[1], &small[1], 1.5);
    report.target("The same, idle CPU in µs each second", &large[2], &small[2], 1.5);
}

pub async fn subscribers(report: &mut Report) {
    const SUBSCRIBERS: usize = 10_000;
    let mut sides = [(probe(SQLITE), skill("sleep", json!({"ms": 600_000}))), (peer("official"), text("wait"))]
        .map(|side| (side, Sample::default()));
    for _ in rounds() {
        for ((server, message), memory) in &mut sides {
            let client = server.start().await.header("a2a-version", "1.0");
            let task = client.start(message.clone()).await;
            let (before, mut open) = (server.memory("VmRSS"), Vec::new());
            for _ in 0..SUBSCRIBERS {
                let mut connection = Connection::open(&client).await;
                let mut events = connection.post("SubscribeToTask", json!({"id": task["id"]})).await;
                let first = events.frame().await.unwrap().unwrap().into_data().unwrap();
                let first = str::from_utf8(&first).unwrap();
                assert!(first.contains("data:") && first.contains(task["id"].string()), "{first}");
                open.push((connection, events));
            }
            memory.0.push((server.memory("VmRSS") - before) as f64 / 1024.0 / SUBSCRIBERS as f64);
            server.kill();
        }
    }
    report.target(
        "Each of 10,000 idle subscribers against the official Rust SDK's, KiB",
        &sides[0].1,
        &sides[1].1,
        1.0,
    );
}
