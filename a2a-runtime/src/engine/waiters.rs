//! Starts the work that has waited for a turn, as turns come free.

use super::background::{self, BATCH};
use super::fault::Fault;
use super::state::Engine;
use super::turns::{Turn, Turns, Waiter};
use super::{clean_ups, peer_cancels, wakes};
use crate::store::ItemKind;
use futures_util::{StreamExt, stream};
use std::sync::{Arc, Weak};

pub fn start(engine: &Arc<Engine>) {
    let turns = engine.steps.turns.clone();
    background::spawn(engine, |engine| start_each(engine, turns));
}

async fn start_each(engine: Weak<Engine>, turns: Turns) {
    // Each in a tokio task of its own, since an author's `Deserialize` may panic in it.
    let start = async |(turn, waiter)| {
        if let Some(engine) = engine.upgrade() {
            _ = tokio::spawn(start_in_turn(engine, waiter, turn)).await;
        }
    };
    stream::repeat(()).then(|()| turns.next()).for_each_concurrent(BATCH, start).await;
}

/// What fails here has been logged or is a limit, and is still due.
async fn start_in_turn(engine: Arc<Engine>, waiter: Waiter, turn: Turn) -> Option<()> {
    let (kind, key) = match waiter {
        Waiter::Wake(task) => return wakes::wake_with(engine, task, Some(turn)).await.ok(),
        Waiter::Item(kind, key) => (kind, key),
    };
    // Another server may have taken it meanwhile.
    let item = engine.tasks.store.item(kind, &key).await.map_err(Fault::store).ok()?;
    let item = item.filter(|item| item.due <= Some(engine.clock.now()))?;
    match kind {
        ItemKind::PEER_CANCEL => peer_cancels::start(engine, item, Some(turn)).await.ok(),
        _ => clean_ups::start_next(engine, item, Some(turn)).await.ok(),
    }
}
