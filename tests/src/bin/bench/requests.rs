//! What one request costs.

use crate::load::{CONNECTIONS, Work};
use crate::report::{Report, Sample, chart};
use crate::turns::{Figures, take_turns};
use crate::{SQLITE, baseline, peer, probe, repository, rounds};
use a2a_tests::process::Process;
use std::io::{Seek, SeekFrom, Write};
use std::time::Instant;

const STORES: [(&str, &str); 2] = [("in memory", "memory"), ("on SQLite", SQLITE)];

/// The CPU of each server for the same work.
async fn cpu_for<const N: usize>(work: Work, servers: impl Fn() -> [Process; N]) -> [Sample; N] {
    take_turns(CONNECTIONS, async || servers().map(|server| (server, work))).await.map(|figures| figures.cpu)
}

fn python() -> Process {
    let script = repository().join("tests/peers/python_peer.py");
    Process::new(repository().join("target/peers/python/bin/python"))
        .env("SCRIPT", script.display())
        .after(r#"exec "$0" "$SCRIPT""#)
}

pub async fn compare(report: &mut Report) {
    type Side = (&'static str, fn() -> Process, Work);
    let sides: [Side; 9] = [
        ("Bare axum handler", || peer("floor"), Work::Echo),
        ("a2a-runtime, memory", || probe("memory"), Work::Echo),
        ("a2a-runtime, SQLite", || probe(SQLITE), Work::Echo),
        ("Official Rust SDK, memory", || peer("official"), Work::Echo),
        ("a2a-protocol-sdk, SQLite", || peer("protocol"), Work::Echo),
        ("Official Python SDK, memory", python, Work::Echo),
        ("a2a-runtime, memory: `greet`", || probe("memory"), Work::Greet),
        ("a2a-runtime, SQLite: `greet`", || probe(SQLITE), Work::Greet),
        ("a2a-runtime, SQLite: three `steps`", || probe(SQLITE), Work::Steps),
    ];
    let figures = take_turns(CONNECTIONS, async || sides.map(|(_, server, work)| (server(), work))).await;
    println!("| Server | CPU each, µs | Each second | p99, ms |\n|---|--:|--:|--:|");
    sides.iter().zip(&figures).for_each(|((name, ..), Figures { cpu, rate, p99_millis, .. })| {
        println!("| {name} | {cpu} | {rate} | {p99_millis} |")
    });
    println!();
    let bars: Vec<_> = sides
        .iter()
        .zip(&figures)
        .take(6)
        .map(|((name, ..), figures)| (*name, figures.cpu.median(), name.starts_with("a2a-runtime")))
        .collect();
    std::fs::write(
        repository().join("docs/benchmark.svg"),
        chart("Server CPU for one echo, in µs (less is better)", &bars),
    )
    .unwrap();
    let [_, memory, sqlite, official, _, _, greet_memory, greet_sqlite, steps] = figures.map(|figures| figures.cpu);
    report.target("`echo` in memory against the official Rust SDK, CPU µs", &memory, &official, 0.5);
    report.target("`echo` on SQLite against that SDK in memory, CPU µs", &sqlite, &official, 1.0);
    report.target("`greet` against `echo`, in memory, CPU µs", &greet_memory, &memory, 4.0);
    report.target("`greet` against `echo`, on SQLite, CPU µs", &greet_sqlite, &sqlite, 4.0);
    report.target("Three steps joined by `.now()` against `echo`, on SQLite, CPU µs", &steps, &sqlite, 2.5);
}

/// The probe records metrics, which a server does not by default, so it is measured both ways.
pub async fn against_baseline(report: &mut Report) {
    let Some(program) = baseline() else { return };
    for (name, store) in STORES {
        let other = || Process::new(&program).env("A2A_STORE", store);
        let [other, plain, recording] =
            cpu_for(Work::Echo, || [other(), probe(store).env("PROBE_NO_METRICS", 1), probe(store)]).await;
        report.target(&format!("`echo` {name} against the baseline, CPU µs"), &plain, &other, 1.15);
        report.target("The same with a recorder of metrics", &recording, &other, 1.15);
    }
}

pub async fn sealing(report: &mut Report) {
    for (name, store) in STORES {
        let sealed = || probe(store).env("A2A_SEAL_KEYS", a2a_tests::SEAL_KEYS[0]);
        let [plain, sealed] = cpu_for(Work::Echo, || [probe(store), sealed()]).await;
        report.target(&format!("`echo` {name}, sealed against not, CPU µs"), &sealed, &plain, 1.25);
    }
}

pub async fn mcp(report: &mut Report) {
    let [plain, ours] = cpu_for(Work::AddOverMcp, || [peer("mcp"), probe("memory")]).await;
    report.target("`add` over MCP in memory against a plain `rmcp` server, CPU µs", &ours, &plain, 1.5);
}

/// The median µs to write one page over an old one, and sync it.
fn sync_time() -> f64 {
    const PAGE: [u8; 4096] = [1; 4096];
    let mut file = tempfile::tempfile().unwrap();
    let write = |index: u64| {
        let start = Instant::now();
        file.seek(SeekFrom::Start(index % 200 * 4096))
            .and_then(|_| file.write_all(&PAGE))
            .and_then(|()| file.sync_data())
            .unwrap();
        start.elapsed().as_secs_f64() * 1e6
    };
    Sample((0..1200).map(write).collect::<Vec<_>>().split_off(200)).median()
}

pub async fn latency(report: &mut Report) {
    let sides = async || [SQLITE, "memory"].map(|store| (probe(store), Work::Echo));
    let [sqlite, memory] = take_turns(1, sides).await.map(|figures| figures.median_micros);
    let sync = Sample(rounds().map(|_| sync_time()).collect());
    let allowed = Sample(sync.0.iter().zip(&memory.0).map(|(sync, memory)| 2.0 * (sync + memory)).collect());
    println!("On one connection, an `echo` in memory takes {memory} µs. One sync takes {sync} µs.\n");
    report.target("`echo` on SQLite, one connection, against two syncs and twice memory's, µs", &sqlite, &allowed, 1.0);
}
