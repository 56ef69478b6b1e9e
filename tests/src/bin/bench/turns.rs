//! Compares servers under one load. They take short turns, so that a change in the machine's speed meets them all.

use crate::load::{Work, connect, cpu_seconds, sustain};
use crate::report::Sample;
use crate::rounds;
use a2a_tests::process::Process;
use std::time::{Duration, Instant};

pub const WARM_UP: Duration = Duration::from_millis(500);
/// How long each server is measured in a round.
pub const MEASURED: Duration = Duration::from_secs(2);
const TURNS: u32 = 10;

#[derive(Default)]
pub struct Figures {
    /// The server's µs for each piece of work.
    pub cpu: Sample,
    pub rate: Sample,
    pub median_micros: Sample,
    pub p99_millis: Sample,
}

/// `sides` gives new servers for each round, with the work of each.
pub async fn take_turns<const N: usize>(
    connections: usize,
    sides: impl AsyncFn() -> [(Process, Work); N],
) -> [Figures; N] {
    let mut figures = std::array::from_fn(|_| Figures::default());
    for _ in rounds() {
        let mut running = Vec::new();
        for (mut server, work) in sides().await {
            let mut connections = connect(&[server.start().await], connections).await;
            sustain(&mut connections, work, WARM_UP).await;
            running.push((cpu_seconds(server.id(), false), server, work, connections));
        }
        let mut measured: [(Sample, Duration); N] = std::array::from_fn(|_| Default::default());
        for _ in 0..TURNS {
            for ((_, _, work, connections), (latencies, elapsed)) in running.iter_mut().zip(&mut measured) {
                let start = Instant::now();
                latencies.0.extend(sustain(connections, *work, MEASURED / TURNS).await.0);
                *elapsed += start.elapsed();
            }
        }
        for (((cpu_before, server, ..), (latencies, elapsed)), figures) in
            running.iter().zip(measured).zip(&mut figures)
        {
            let done = latencies.0.len() as f64;
            figures.cpu.0.push((cpu_seconds(server.id(), false) - cpu_before) * 1e6 / done);
            figures.rate.0.push(done / elapsed.as_secs_f64());
            figures.median_micros.0.push(latencies.median());
            figures.p99_millis.0.push(latencies.quantile(0.99) / 1000.0);
        }
    }
    figures
}
