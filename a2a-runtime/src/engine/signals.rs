//! Sets signals, wakes the tasks that wait for them, and deletes them when their time is up.
//!
//! A signal is stored before its waiters are listed, and a wait is stored before its signal is looked for. So of any
//! signal and wait, at least one finds the other. Both searches are due in the store until they have been made.

use super::background::{self, BATCH, NextDue, Period};
use super::fault::Fault;
use super::state::Engine;
use super::wakes;
use crate::protocol::{Error, ErrorKind, Result, json};
use crate::store::{Edit, Filter, Item, ItemKind, Whose};
use crate::task::format;
use crate::task::record::signal_key;
use crate::task::signal::{SetSignal, check_key};
use serde_json::Value;
use std::sync::Arc;

/// The count is kept in parts, so that signals which are set at once seldom race for one.
const COUNT_PARTS: u8 = 32;

/// Returns `false` if the signal was set already.
pub async fn set(engine: &Engine, key: &str, value: Value) -> Result<bool> {
    let (store, limits, at) = (&engine.tasks.store, &engine.setup.limits, engine.clock.now());
    check_key(key).map_err(|problem| Error::invalid("key", problem))?;
    let size = json::to_text(&value).len();
    let body = format::encode(&SetSignal { value, at, has_woken_all: false });
    let item = Item { kind: ItemKind::SIGNAL, key: key.into(), task: None, revision: 1, due: Some(at), body };
    loop {
        if store.item(ItemKind::SIGNAL, &item.key).await.map_err(Fault::store)?.is_some() {
            return Ok(false);
        }
        if size > limits.signal_bytes {
            let limit = limits.signal_bytes;
            return Err(ErrorKind::TooLarge.because(format!("The signal's value is over the limit of {limit} bytes.")));
        }
        let (count, one_more) = count_and_change(engine, 1).await?;
        if count >= limits.signals {
            let (limit, kept) = (limits.signals, "Each is kept for the pause TTL");
            return Err(ErrorKind::OverQuota.because(format!("The agent holds its limit of {limit} signals. {kept}.")));
        }
        let stored = store.edit(vec![Edit::Insert(item.clone()), one_more], None).await.map_err(Fault::store);
        engine.tasks.alarms.signals.set(at);
        if stored? {
            return Ok(true);
        }
    }
}

/// How many signals there are, and an edit that adds `change` to that.
async fn count_and_change(engine: &Engine, change: i64) -> Result<(u64, Edit), Fault> {
    let (kind, key) = (ItemKind::SIGNAL_COUNT, vec![rand::random_range(0..COUNT_PARTS)]);
    let parts = engine.tasks.store.items(kind, vec![0]..=vec![COUNT_PARTS], COUNT_PARTS.into()).await;
    let parts = parts.map_err(Fault::store)?;
    let number = |part: &Item| format::decode::<i64>(&part.body).unwrap_or_default();
    let stored = parts.iter().find(|part| part.key == key);
    let body = format::encode(&(stored.map_or(0, number) + change));
    let edit = Edit::put(Item { kind, key, task: None, revision: 1, due: None, body }, stored);
    Ok((parts.iter().map(number).sum::<i64>().try_into().unwrap_or(0), edit))
}

pub async fn pass(engine: Arc<Engine>, period: Period) -> NextDue {
    background::for_each_due_item(&engine, ItemKind::SIGNAL, period, |engine, item| async move {
        match format::decode::<SetSignal>(&item.body) {
            Ok(signal) if !signal.has_woken_all => wake_waiters(&engine, item, signal).await,
            Err(_) if format::is_intact(&item.body) => Ok(()),
            _ => delete(&engine, item).await,
        }
    })
    .await
}

async fn wake_waiters(engine: &Arc<Engine>, item: Item, signal: SetSignal) -> Result<(), Fault> {
    let (store, key) = (&engine.tasks.store, signal_key(&String::from_utf8_lossy(&item.key)));
    let (filter, mut before, mut has_woken_all) = (Filter::new(Whose::Waiting { key, except: None }), None, true);
    loop {
        let listed = store.list(&filter, before, BATCH).await.map_err(Fault::store)?;
        let waiters: Vec<_> = listed.into_iter().map(|listed| listed.position).collect();
        before = waiters.get(BATCH - 1).copied();
        let woken = background::for_each(waiters, |(_, task)| wakes::wake(engine.clone(), task)).await;
        has_woken_all &= woken.iter().all(|woken| matches!(woken, Some(Ok(()))));
        if before.is_none() {
            break;
        }
    }
    if has_woken_all {
        let due = Some(signal.at + engine.setup.pause_ttl);
        let kept = Item { due, body: format::encode(&SetSignal { has_woken_all, ..signal }), ..item.clone() };
        store.edit(vec![Edit::put(kept, Some(&item))], None).await.map_err(Fault::store)?;
    }
    Ok(())
}

async fn delete(engine: &Engine, item: Item) -> Result<(), Fault> {
    let store = &engine.tasks.store;
    loop {
        let edits = vec![Edit::Delete(item.clone()), count_and_change(engine, -1).await?.1];
        if store.edit(edits, None).await.map_err(Fault::store)? {
            engine.note_deletion();
            return Ok(());
        }
        if store.item(item.kind, &item.key).await.map_err(Fault::store)?.as_ref() != Some(&item) {
            return Ok(());
        }
    }
}
