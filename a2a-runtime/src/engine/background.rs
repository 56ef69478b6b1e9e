//! Work that no request waits for. It holds the engine only while it is busy, so that dropping a router frees its store.

use super::alarm::Alarm;
use super::fault::Fault;
use super::state::Engine;
use crate::clock::Clock;
use crate::protocol::Timestamp;
use crate::store::{DueWalk, Item, ItemKind};
use futures_util::{FutureExt, StreamExt, stream};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::time::Instant;

/// How many things are read from the store, and worked on, at once.
pub const BATCH: usize = 128;
/// How often the store is read for what no alarm tells of, such as the work of a server that has died.
pub const POLL: Duration = Duration::from_secs(1);
const LONGEST_WITHOUT_FULL_PASS: Duration = Duration::from_secs(60);

/// The times between which a pass takes what is due.
#[derive(Clone, Copy)]
pub struct Period {
    /// With none, it takes all that earlier passes have left too.
    pub from: Option<Timestamp>,
    pub to: Timestamp,
}

/// The next time after a pass's period at which something is due.
pub type NextDue = Result<Option<Timestamp>, Fault>;

/// Runs until the engine begins to shut down.
pub fn spawn<F: Future<Output: Send> + Send + 'static>(engine: &Arc<Engine>, work: impl FnOnce(Weak<Engine>) -> F) {
    // Boxed, so that tokio's machinery for a task is compiled once for all of them.
    let work = work(Arc::downgrade(engine)).map(drop).boxed();
    tokio::spawn(engine.stopping.clone().run_until_cancelled_owned(work));
}

/// Makes a pass after each interval, and whenever a manual clock is moved. A pass that fails has logged why.
pub fn repeat<F: Future<Output = Result<(), Fault>> + Send + 'static>(
    engine: &Arc<Engine>,
    interval: Duration,
    pass: fn(Arc<Engine>) -> F,
) {
    let (clock, mut seen) = (engine.clock.clone(), engine.clock.now());
    spawn(engine, |engine| async move {
        loop {
            clock.sleep(interval, seen).await;
            seen = clock.now();
            let Some(engine) = engine.upgrade() else { break };
            _ = pass(engine).await;
        }
    });
}

/// Makes a pass whenever the alarm's time has come, and at each poll.
pub fn on_alarm<F: Future<Output = NextDue> + Send + 'static>(
    engine: &Arc<Engine>,
    alarm: Alarm,
    pass: fn(Arc<Engine>, Period) -> F,
) {
    let clock = engine.clock.clone();
    spawn(engine, |engine| async move {
        let (mut looked_to, mut next_full_pass) = (clock.now(), Instant::now());
        while let Some(engine) = engine.upgrade() {
            let (began, from) = (Instant::now(), alarm.take().map_or(looked_to, |set| set.min(looked_to)));
            let period = Period { from: Some(from).filter(|_| began < next_full_pass), to: clock.now() };
            if let Ok(Some(next)) = pass(engine, period).await {
                alarm.set(next);
            }
            if period.from.is_none() {
                // Much may be due that this build must leave, and reading it again and again must not take over the server.
                next_full_pass = began + (began.elapsed() * 10).clamp(POLL, LONGEST_WITHOUT_FULL_PASS);
            }
            looked_to = period.to;
            sleep_until_rung(&clock, &alarm, looked_to).await;
        }
    });
}

async fn sleep_until_rung(clock: &Clock, alarm: &Alarm, seen: Timestamp) {
    let (poll, mut set) = (Instant::now() + POLL, alarm.subscribe());
    loop {
        let until_alarm = set.borrow_and_update().map_or(POLL, |time| clock.real_time_until(time));
        // Tokio would round even no time up to its next tick.
        if until_alarm.is_zero() {
            return tokio::task::yield_now().await;
        }
        tokio::select! {
            () = clock.sleep(until_alarm.min(poll.duration_since(Instant::now())), seen) => return,
            _ = set.changed() => {}
        }
    }
}

/// Works on all of a batch at once. Each has a tokio task of its own, since an author's `Deserialize` may panic in it.
pub async fn for_each<T, F>(batch: Vec<T>, work: impl FnMut(T) -> F) -> Vec<Option<F::Output>>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    let spawned = stream::iter(batch).map(work).map(tokio::spawn);
    spawned.buffer_unordered(BATCH).map(Result::ok).collect().await
}

/// Works on each item of a kind that is due in a period. It walks on past one that stays due.
pub async fn for_each_due_item<F: Future<Output: Send + 'static> + Send + 'static>(
    engine: &Arc<Engine>,
    kind: ItemKind,
    period: Period,
    work: fn(Arc<Engine>, Item) -> F,
) -> NextDue {
    let mut walk = DueWalk::new(kind, period.from, Some(period.to));
    while let Some(mut batch) = walk.next(&*engine.tasks.store).await.map_err(Fault::store)? {
        batch.retain(|item| !engine.steps.turns.is_queued(&item.into()));
        for_each(batch, |item| work(engine.clone(), item)).await;
    }
    Ok(walk.next_due)
}
