//! Lets a test move the clock, and wait for all that this sets going.

use super::background::{NextDue, Period};
use super::state::Engine;
use super::{clean_ups, erasure, peer_cancels, signals, wakes};
use crate::clock::Clock;
use crate::protocol::{ErrorKind, Result};
use std::sync::Arc;
use std::time::Duration;

/// Waits until no step or clean-up is running, and none is due. Returns when the next will be.
pub async fn until_idle(engine: &Arc<Engine>) -> NextDue {
    loop {
        let Some(begun) = begun_if_idle(engine) else {
            tokio::time::sleep(Duration::from_millis(1)).await;
            continue;
        };
        // Each of these can make the ones after it due with no step.
        let period = Period { from: None, to: engine.clock.now() };
        let next = [
            signals::pass(engine.clone(), period).await?,
            wakes::pass(engine.clone(), period).await?,
            clean_ups::pass(engine.clone(), period).await?,
            peer_cancels::pass(engine.clone(), period).await?,
            erasure::pass(engine.clone(), period).await?,
        ];
        if begun_if_idle(engine) == Some(begun) {
            return Ok(next.into_iter().flatten().min());
        }
    }
}

/// Work that waits for a turn counts as running, until a shutdown leaves it in the store.
fn begun_if_idle(engine: &Engine) -> Option<u64> {
    (engine.steps.turns.is_idle() || engine.stopping.is_cancelled()).then(|| engine.steps.begun_if_idle())?
}

/// Stops at each time at which something is due, so that things happen in the order in which they would.
pub async fn advance(engine: &Arc<Engine>, duration: Duration) -> Result<()> {
    let Clock::Manual(clock) = &engine.clock else {
        return Err(ErrorKind::Unsupported.because("Only a `ManualClock` can be moved. Give one to `Server::clock`."));
    };
    let end = clock.now() + duration;
    while clock.now() < end {
        // Twice, since a pass does not see the later times of the tasks that it has changed itself.
        until_idle(engine).await?;
        clock.set(until_idle(engine).await?.map_or(end, |next| next.min(end)));
    }
    until_idle(engine).await?;
    Ok(())
}
