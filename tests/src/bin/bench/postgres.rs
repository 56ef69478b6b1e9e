//! What an echo costs on PostgreSQL. If `BENCH_BASELINE` names another build's probe, that takes turns with this one.

use crate::load::{CONNECTIONS, Work, connect, cpu_seconds, sustain};
use crate::report::{Report, Sample};
use crate::turns::{MEASURED, WARM_UP, take_turns};
use crate::{baseline, list, probe, rounds};
use a2a_tests::postgres::{self, number};
use a2a_tests::process::Process;
use futures_util::future::join_all;
use std::path::PathBuf;
use std::time::Instant;

#[derive(Default)]
struct Side {
    name: &'static str,
    /// `None` for this build.
    program: Option<PathBuf>,
    replicas: usize,
    cpu: Sample,
    database_cpu: Sample,
    transactions: Sample,
    rate: Sample,
    p99: Sample,
}

impl Side {
    fn server(&self, url: &str) -> Process {
        self.program.as_ref().map_or_else(|| probe(url), |program| Process::new(program).env("A2A_STORE", url))
    }

    /// Adds a round, on a new database and with servers that are started for it.
    async fn measure(&mut self) {
        let url = postgres::database().await;
        let mut servers: Vec<_> = (0..self.replicas).map(|_| self.server(&url)).collect();
        let mut connections = connect(&join_all(servers.iter_mut().map(Process::start)).await, CONNECTIONS).await;
        let warming = sustain(&mut connections, Work::Echo, WARM_UP).await;

        let database = postgres::connect(&url).await;
        let spent = async || {
            let backends = database.query("SELECT pid FROM pg_stat_activity", &[]).await.unwrap();
            let backends = backends.iter().map(|row| cpu_seconds(row.get::<_, i32>(0).cast_unsigned(), false));
            [servers.iter().map(|server| cpu_seconds(server.id(), false)).sum::<f64>(), backends.sum()]
        };
        let (before, start) = (spent().await, Instant::now());
        let latencies = sustain(&mut connections, Work::Echo, MEASURED).await;
        let (elapsed, after, done) = (start.elapsed(), spent().await, latencies.0.len() as f64);
        self.rate.0.push(done / elapsed.as_secs_f64());
        self.cpu.0.push((after[0] - before[0]) * 1e6 / done);
        self.database_cpu.0.push((after[1] - before[1]) * 1e6 / done);
        self.p99.0.push(latencies.quantile(0.99) / 1000.0);

        // These are all the transactions that the servers have made, with reads, background work and the start.
        servers.iter_mut().for_each(Process::kill);
        const TRANSACTIONS: &str =
            "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()";
        postgres::until_others_have_reported(&database).await;
        self.transactions.0.push(number(&database, TRANSACTIONS).await as f64 / (done + warming.0.len() as f64));
    }
}

pub async fn compare(report: &mut Report) {
    let side = |name, program, replicas| Side { name, program, replicas, ..Side::default() };
    let mut sides = vec![side("1", None, 1), side("3", None, 3)];
    if let Some(program) = baseline() {
        sides.push(side("1, baseline", Some(program), 1));
    }
    for _ in rounds() {
        for side in &mut sides {
            side.measure().await;
        }
    }
    println!(
        "| Replicas | Their CPU each, µs | PostgreSQL's CPU each, µs | Transactions each | Each second | p99, ms |\n\
        |---|--:|--:|--:|--:|--:|"
    );
    for Side { name, cpu, database_cpu, transactions, rate, p99, .. } in &sides {
        println!("| {name} | {cpu} | {database_cpu} | {transactions} | {rate} | {p99} |");
    }
    println!();
    let ours = &sides[0];
    report.target("Transactions on PostgreSQL for each `echo`", &ours.transactions, &Sample(vec![1.0]), 0.5);
    list::growth(report, "on PostgreSQL", postgres::database).await;
    if let Some(baseline) = sides.get(2) {
        let on_new_database = async |side: &Side| (side.server(&postgres::database().await), Work::Echo);
        let both = async || [on_new_database(ours).await, on_new_database(baseline).await];
        let [ours, baseline] = take_turns(CONNECTIONS, both).await.map(|figures| figures.rate);
        report.target("The baseline's echoes a second on PostgreSQL, against this build's", &baseline, &ours, 0.5);
        let [ours, baseline] = take_turns(1, both).await.map(|figures| figures.median_micros);
        report.target("`echo` on PostgreSQL, one connection, against the baseline, µs", &ours, &baseline, 1.0);
    }
}
