//! How late timers fire, and what a burst of them costs.

use crate::load::{Connection, Work};
use crate::report::{Report, Sample};
use crate::scale::{MIB, filled};
use crate::{SQLITE, probe, rounds};
use a2a_runtime::protocol::Timestamp;
use a2a_tests::client::{Client, Json};
use a2a_tests::{eventually, postgres};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::time::{Duration, Instant};

const TIMERS_IN_A_ROUND: u32 = 100;
/// Between one timer and the next, so that the server is idle at each.
const GAP: Duration = Duration::from_millis(23);
/// Enough to set all timers of a round before the first is due.
const LEAD: Duration = Duration::from_millis(700);

pub async fn measure(report: &mut Report) {
    let [mut own, mut others] = <[Sample; 2]>::default();
    for _ in rounds() {
        let mut server = probe(SQLITE);
        let client = server.start().await;
        own.0.extend(lateness(&client, || {}, &client).await);

        let url = postgres::database().await;
        let (mut setter, mut other) = (probe(&url), probe(&url));
        let (at_setter, at_other) = (setter.start().await, other.start().await);
        others.0.extend(lateness(&at_setter, || setter.kill(), &at_other).await);
    }
    for (what, late, limit) in [("on SQLite", own, 50.0), ("set by a replica that has died", others, 250.0)] {
        let what = format!("How late a timer {what} fires, p99 in ms, against its bound");
        report.target(&what, &Sample(vec![late.quantile(0.99)]), &Sample(vec![limit]), 1.0);
    }
    let (large, small) = (burst(100_000).await, burst(10_000).await);
    report.target("100,000 timers due at once against 10,000, peak memory in MiB", &large, &small, 1.5);
}

/// For each timer, the ms from its time until its task had ended.
async fn lateness(setter: &Client, once_set: impl FnOnce(), reader: &Client) -> Vec<f64> {
    let millis = |time: &Value| serde_json::from_value::<Timestamp>(time.clone()).unwrap().as_micros() as f64 / 1000.0;
    let (mut connection, first, mut timers) = (Connection::open(setter).await, Instant::now() + LEAD, Vec::new());
    for place in 0..TIMERS_IN_A_ROUND {
        let id = json!({"id": connection.start_timer((first + GAP * place).duration_since(Instant::now())).await});
        let mut task = Value::Null;
        while task.wait().is_null() {
            task = connection.result("GetTask", id.clone()).await;
            assert_eq!(task.state(), "WORKING");
        }
        timers.push((id, millis(&task.wait()["until"])));
    }
    once_set();
    tokio::time::sleep_until((first + GAP * TIMERS_IN_A_ROUND).into()).await;
    let mut late = Vec::new();
    for (id, until) in timers {
        late.push(millis(&reader.until(&id, "COMPLETED").await["status"]["timestamp"]) - until);
    }
    assert!(late.iter().all(|late| *late >= 0.0), "a timer fired early");
    late
}

/// The server's peak memory. Meanwhile a caller echoes, and every one of its calls must succeed.
async fn burst(timers: usize) -> Sample {
    let due = Instant::now() + Duration::from_micros(500) * timers as u32 + Duration::from_secs(2);
    let mut server = filled(probe(SQLITE), Work::WaitUntil(due), timers).await;
    let client = server.start().await;
    assert!(Instant::now() < due, "the timers were not all set in time");
    tokio::time::sleep_until(due.into()).await;
    let (mut connection, mut slowest) = (Connection::open(&client).await, Duration::ZERO);
    let effects = server.folder.path().join("effects");
    let expected = (timers * format!("{} later\n", a2a_runtime::store::Uuid::nil()).len()) as u64;
    eventually("all timers to fire", async || {
        let start = Instant::now();
        connection.perform(Work::Echo).await;
        slowest = slowest.max(start.elapsed());
        (effects.metadata().ok()?.len() >= expected).then_some(())
    })
    .await;
    let (took, peak) = (due.elapsed(), server.memory("VmHWM") as f64 / MIB);
    server.signal("TERM");
    server.exit().await;
    let fired = server.effects();
    assert_eq!((fired.len(), fired.iter().collect::<HashSet<_>>().len()), (timers, timers));
    println!("{timers} timers fired once each in {took:.1?}, and a caller's slowest echo took {slowest:.0?}.\n");
    Sample(vec![peak])
}
