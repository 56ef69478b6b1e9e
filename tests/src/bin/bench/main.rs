//! The benchmark. `tests/bench` builds its sides and runs it.
//!
//! Every figure is the median of rounds in which the sides take turns, and every target is a ratio
//! within the run. It prints Markdown, and talks only to servers that it starts on loopback.

mod builds;
mod delegations;
mod list;
mod load;
mod overload;
mod postgres;
mod report;
mod requests;
mod scale;
mod timers;
mod turns;

use a2a_tests::process::Process;
use load::Work;
use report::Report;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const SECTIONS: [&str; 17] = [
    "requests",
    "baseline",
    "latency",
    "sealing",
    "mcp",
    "chunks",
    "review",
    "overload",
    "list",
    "paused",
    "waiting",
    "timers",
    "delegations",
    "subscribers",
    "postgres",
    "check",
    "build",
];

const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn probe(store: &str) -> Process {
    Process::new(repository().join("target/release/probe")).env("A2A_STORE", store)
}

/// Another build's probe, if `BENCH_BASELINE` names one.
fn baseline() -> Option<PathBuf> {
    let program = std::env::var_os("BENCH_BASELINE")?;
    Some(std::fs::canonicalize(program).expect("BENCH_BASELINE names the binary of a probe"))
}

fn peer(name: &str) -> Process {
    Process::new(repository().join("target/peers/release").join(name))
}

/// The default store's file, in the process's own folder.
const SQLITE: &str = "sqlite:.a2a/probe.db";

fn rounds() -> std::ops::Range<usize> {
    0..std::env::var("BENCH_ROUNDS").map_or(5, |rounds| rounds.parse().expect("BENCH_ROUNDS is a number"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    assert!(asked.iter().all(|name| SECTIONS.contains(&name.as_str())), "the sections are {SECTIONS:?}");
    let mut report = Report::default();
    for section in SECTIONS.into_iter().filter(|section| asked.is_empty() || asked.iter().any(|name| name == section)) {
        eprintln!("measuring {section}");
        match section {
            "requests" => requests::compare(&mut report).await,
            "baseline" => requests::against_baseline(&mut report).await,
            "latency" => requests::latency(&mut report).await,
            "sealing" => requests::sealing(&mut report).await,
            "mcp" => requests::mcp(&mut report).await,
            "chunks" => scale::chunks(&mut report).await,
            "review" => scale::review(&mut report).await,
            "overload" => overload::peaks().await,
            "list" => list::measure(&mut report).await,
            "paused" => scale::at_rest(&mut report, Work::Pause, "paused").await,
            "waiting" => scale::at_rest(&mut report, Work::WaitUntil(Instant::now() + A_DAY), "waiting").await,
            "timers" => timers::measure(&mut report).await,
            "delegations" => delegations::measure(&mut report).await,
            "subscribers" => scale::subscribers(&mut report).await,
            "postgres" => postgres::compare(&mut report).await,
            "check" => builds::check(&mut report),
            _ => builds::cold(&mut report),
        }
    }
    report.print_targets();
}
