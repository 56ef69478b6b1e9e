//! What one request costs.

use crate::load::{CONNECTIONS, Work, connect, cpu_seconds, sustain};
use crate::report::{Report, Sample, chart};
use crate::{SQLITE, peer, probe, repository, rounds};
use a2a_tests::process::Process;
use std::io::{Seek, SeekFrom, Write};
use std::time::{Duration, Instant};

pub const WARM_UP: Duration = Duration::from_millis(500);
pub const MEASURED: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
struct Figures {
    cpu: Sample,
    rate: Sample,
    p99: Sample,
}

impl Figures {
    /// Adds a round on a server that is started for it.
    async fn measure(&mut self, mut server: Process, work: Work) {
        let mut connections = connect(&[server.start().await], CONNECTIONS).await;
        sustain(&mut connections, work, WARM_UP).await;
        let spent = || cpu_seconds(server.id(), false);
        let (before, start) = (spent(), Instant::now());
        let latencies = sustain(&mut connections, work, MEASURED).await;
        let (after, done) = (spent(), latencies.0.len() as f64);
        self.rate.0.push(done / start.elapsed().as_secs_f64());
        self.cpu.0.push((after - before) * 1e6 / done);
        self.p99.0.push(latencies.quantile(0.99) / 1000.0);
    }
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
    let mut figures = sides.map(|_| Figures::default());
    for _ in rounds() {
        for ((_, server, work), figures) in sides.iter().zip(&mut figures) {
            figures.measure(server(), *work).await;
        }
    }
    println!("| Server | CPU each, µs | Each second | p99, ms |\n|---|--:|--:|--:|");
    sides
        .iter()
        .zip(&figures)
        .for_each(|((name, ..), Figures { cpu, rate, p99 })| println!("| {name} | {cpu} | {rate} | {p99} |"));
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

pub async fn sealing(report: &mut Report) {
    for (name, store) in [("in memory", "memory"), ("on SQLite", SQLITE)] {
        let [mut plain, mut sealed] = <[Figures; 2]>::default();
        for _ in rounds() {
            plain.measure(probe(store), Work::Echo).await;
            sealed.measure(probe(store).env("A2A_SEAL_KEYS", a2a_tests::SEAL_KEYS[0]), Work::Echo).await;
        }
        report.target(&format!("`echo` {name}, sealed against not, CPU µs"), &sealed.cpu, &plain.cpu, 1.25);
    }
}

pub async fn mcp(report: &mut Report) {
    let [mut plain, mut ours] = <[Figures; 2]>::default();
    for _ in rounds() {
        plain.measure(peer("mcp"), Work::AddOverMcp).await;
        ours.measure(probe("memory"), Work::AddOverMcp).await;
    }
    report.target("`add` over MCP in memory against a plain `rmcp` server, CPU µs", &ours.cpu, &plain.cpu, 1.5);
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
    let alone = async |store| {
        let mut server = probe(store);
        let mut connection = connect(&[server.start().await], 1).await;
        sustain(&mut connection, Work::Echo, WARM_UP).await;
        sustain(&mut connection, Work::Echo, MEASURED).await.median()
    };
    let [mut sqlite, mut memory, mut sync, mut allowed] = <[Sample; 4]>::default();
    for round in rounds() {
        sqlite.0.push(alone(SQLITE).await);
        memory.0.push(alone("memory").await);
        sync.0.push(sync_time());
        allowed.0.push(2.0 * sync.0[round] + 2.0 * memory.0[round]);
    }
    println!("On one connection, an `echo` in memory takes {memory} µs. One sync takes {sync} µs.\n");
    report.target("`echo` on SQLite, one connection, against two syncs and twice memory's, µs", &sqlite, &allowed, 1.0);
}
