//! Starts the background work, and does that for steps which were cut off and for news from other servers.

use super::alarm::Alarm;
use super::background::{self, BATCH, POLL};
use super::fault::Fault;
use super::files::with_files;
use super::reader::Reader;
use super::repository::{CHANGED, CONTENDED, DUE_SOON, unless_lost};
use super::runner::{Requester, launch};
use super::state::Engine;
use super::{census, clean_ups, damaged, erasure, peer_cancels, signals, start_up_report, waiters, wakes};
use crate::machine::wake;
use crate::protocol::{Result, Timestamp};
use crate::store::{Hint, ItemKind, Uuid};
use crate::task::footprint;
use futures_util::{StreamExt, stream};
use std::collections::HashSet;
use std::sync::{Arc, Weak};
use tokio::sync::broadcast::{self, error::RecvError};

pub async fn start(engine: &Arc<Engine>) -> Result<()> {
    // Before the first request, so that no caller sees a dead step as working.
    settle_cut_off_steps(engine.clone()).await?;
    background::repeat(engine, POLL, settle_cut_off_steps);
    let alarms = &engine.tasks.alarms;
    background::on_alarm(engine, alarms.tasks.clone(), wakes::pass);
    background::on_alarm(engine, alarms.signals.clone(), signals::pass);
    background::on_alarm(engine, alarms.clean_ups.clone(), clean_ups::pass);
    background::on_alarm(engine, alarms.peer_cancels.clone(), peer_cancels::pass);
    // An erasure has no time of its own, so each poll looks at it.
    background::on_alarm(engine, Alarm::default(), erasure::pass);
    waiters::start(engine);
    background::spawn(engine, start_up_report::log);
    background::spawn(engine, census::repeat);
    if let Some(sharing) = engine.tasks.store.sharing() {
        background::repeat(engine, POLL, catch_up);
        // These go on through a shutdown's grace period, in which steps still run.
        if !engine.is_sealed {
            tokio::spawn(stop_once_sealed(Arc::downgrade(engine)));
        }
        tokio::spawn(follow_hints(Arc::downgrade(engine), sharing.hints()));
    }
    Ok(())
}

async fn settle_cut_off_steps(engine: Arc<Engine>) -> Result<(), Fault> {
    let mut running = engine.tasks.store.running().await.map_err(Fault::store)?;
    running.retain(|(id, _)| !engine.tasks.hub.has_runner(*id));
    // One task that cannot be settled, which is logged, must not keep the others waiting.
    background::for_each(running, |(id, version)| settle(engine.clone(), id, version)).await;
    Ok(())
}

/// A runner watches its task from before its first write until after its last. So a version that was running with no
/// runner, and is still the latest, will never have one.
async fn settle(engine: Arc<Engine>, id: Uuid, version: u64) -> Result<()> {
    let engine = &engine;
    let record = match engine.tasks.load(id).await {
        Err(Fault::Damaged(_)) => return damaged::settle(engine, id).await.map(drop),
        loaded => loaded?,
    };
    let Some(running) = record.running().filter(|_| record.version == version).cloned() else { return Ok(()) };
    let (is_in_log, mut memory) =
        (running.is_repeatable && running.call.is_none(), engine.memory.reservation(&record.owner));
    if running.is_repeatable {
        let in_log = if is_in_log { record.counts.largest_entry } else { 0 };
        let for_call = footprint::of_call(record.bytes_with_files() + in_log);
        memory.try_grow(footprint::of_step(for_call) + footprint::of_context(&record))?;
    }
    let record = with_files(engine, record).await?;
    let reader = Reader { store: &*engine.tasks.store, record: &record };
    let last_call = if is_in_log { unless_lost(reader.last_call().await)?.flatten() } else { None };
    let Some(next) = wake::cut_off(&engine.setup, &record, last_call, engine.now()) else { return Ok(()) };
    let requester = Requester { memory, ..Requester::default() };
    if let Some(settled) = launch(engine, next, &engine.tasks.hub.watch(id), requester).await? {
        let fate = if settled.state.is_terminal() { "has failed" } else { "runs again" };
        tracing::warn!(task = %id, "the step `{}` was cut off and {fate}", running.step);
    }
    Ok(())
}

/// Once another replica seals the store, what this one wrote in the clear would be lost.
async fn stop_once_sealed(engine: Weak<Engine>) -> Option<()> {
    loop {
        tokio::time::sleep(POLL).await;
        let engine = engine.upgrade().filter(|engine| !(engine.work.is_closed() && engine.work.is_empty()))?;
        if let Ok(Some(_)) = engine.tasks.store.item(ItemKind::SEAL, &[]).await {
            tracing::error!(
                "another replica is sealing the store, so this one stops; start it again with A2A_SEAL_KEYS"
            );
            engine.work.close();
            engine.tasks.hub.close();
            engine.close_store().await;
            engine.stopping.cancel();
            return Some(());
        }
    }
}

/// Finds the changes whose hints were lost.
async fn catch_up(engine: Arc<Engine>) -> Result<(), Fault> {
    let tasks = &engine.tasks;
    let Some(sharing) = tasks.store.sharing() else { return Ok(()) };
    for watched in tasks.hub.watched().chunks(8 * BATCH) {
        let mut gone: HashSet<_> = watched.iter().copied().filter(|id| tasks.hub.has_seen(*id)).collect();
        let mut versions = sharing.versions(watched).await.map_err(Fault::store)?;
        versions.iter().for_each(|(id, _)| _ = gone.remove(id));
        gone.into_iter().for_each(|id| tasks.hub.report_gone(id));
        versions.retain(|(id, version)| tasks.hub.is_behind(*id, *version));
        stream::iter(versions).for_each_concurrent(BATCH, |(id, _)| tasks.refresh(id)).await;
    }
    Ok(())
}

async fn follow_hints(engine: Weak<Engine>, mut hints: broadcast::Receiver<Hint>) -> Option<()> {
    loop {
        let (hint, engine) = (hints.recv().await, engine.upgrade()?);
        match hint {
            Ok(Hint { kind: CHANGED, task, number }) if engine.tasks.hub.is_behind(task, number) => {
                engine.tasks.refresh(task).await
            }
            Ok(Hint { kind: CONTENDED, task, .. }) => engine.tasks.hub.contend(task),
            Ok(Hint { kind: DUE_SOON, number, .. }) => {
                engine.tasks.alarms.tasks.set(Timestamp::from_micros(number.cast_signed()))
            }
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return None,
        }
    }
}
