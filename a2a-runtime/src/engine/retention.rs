//! Deletes the tasks and items that have had their time.

use super::background::{self, BATCH};
use super::fault::Fault;
use super::state::Engine;
use crate::protocol::Timestamp;
use crate::store::{Edit, ItemKind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tokio::time::Instant;

const PURGE_INTERVAL: Duration = Duration::from_secs(1);
/// A scrub holds up writes for a moment, and a busy server purges all the time.
const SCRUB_INTERVAL: Duration = Duration::from_secs(60);
/// A scrub may read the whole store, so after a long one the next waits this many times as long.
const SCRUB_REST_FACTOR: u32 = 50;

pub fn start(engine: &Arc<Engine>) {
    background::repeat(engine, PURGE_INTERVAL, purge);
    background::repeat(engine, SCRUB_INTERVAL, scrub);
}

async fn purge(engine: Arc<Engine>) -> Result<(), Fault> {
    let (store, now) = (&engine.tasks.store, engine.clock.now());
    let ended_before = now - engine.times.retention;
    delete_items_due_before(&engine, ItemKind::ACCOUNT, now).await?;
    if !engine.pushes() {
        // Push was on when these became due. Nothing will deliver them now, and they would keep their tasks for ever.
        delete_items_due_before(&engine, ItemKind::PUSH_CONFIG, ended_before).await?;
    }
    loop {
        let ended = store.ended(ended_before, BATCH).await.map_err(Fault::store)?;
        if ended.is_empty() {
            return Ok(());
        }
        engine.delete(&ended).await?;
        tokio::task::yield_now().await;
    }
}

async fn delete_items_due_before(engine: &Engine, kind: ItemKind, time: Timestamp) -> Result<(), Fault> {
    loop {
        let items = engine.tasks.store.due(kind, None, BATCH).await.map_err(Fault::store)?;
        let edits: Vec<_> = items.into_iter().filter(|item| item.due < Some(time)).map(Edit::Delete).collect();
        // An item that has changed meanwhile spoils its batch, which the next pass tries again.
        if edits.is_empty() || !engine.tasks.store.edit(edits, None).await.map_err(Fault::store)? {
            return Ok(());
        }
    }
}

async fn scrub(engine: Arc<Engine>) -> Result<(), Fault> {
    let began = Instant::now();
    if engine.owes_scrub.swap(false, Ordering::Relaxed)
        && let Err(cause) = engine.tasks.store.scrub().await
    {
        tracing::warn!("the store's files still hold deleted tasks, until the next try: {cause}");
        engine.note_deletion();
    }
    drop(engine);
    if let Some(rest) = (began.elapsed() * SCRUB_REST_FACTOR).checked_sub(SCRUB_INTERVAL) {
        tokio::time::sleep(rest).await;
    }
    Ok(())
}
