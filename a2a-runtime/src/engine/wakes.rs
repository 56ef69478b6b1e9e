//! Wakes the tasks whose time has come.

use super::background::{self, BATCH, NextDue, Period};
use super::damaged;
use super::fault::Fault;
use super::files::with_files;
use super::runner::{Requester, launch};
use super::state::Engine;
use super::turns::{Turn, Waiter};
use crate::machine::job::stranded_call;
use crate::machine::wake::{self, Due};
use crate::protocol::Error;
use crate::store::{ItemKind, Uuid};
use crate::task::delegation::Delegation;
use crate::task::record::Record;
use crate::task::signal::SetSignal;
use crate::task::{footprint, format};
use std::sync::Arc;

/// A task is still due, and is woken in its turn, by a later pass or by another server. The cause has been logged, or
/// is a limit.
pub struct StillDue;

impl<E: Into<Error>> From<E> for StillDue {
    fn from(_: E) -> Self {
        Self
    }
}

/// It walks on past a task that cannot be woken, so that such a task holds up no other.
pub async fn pass(engine: Arc<Engine>, period: Period) -> NextDue {
    let mut after = period.from.map(|from| (from, Uuid::nil()));
    loop {
        let mut due = engine.tasks.store.wakes(after, BATCH).await.map_err(Fault::store)?;
        let next = due.drain(due.partition_point(|(time, _)| *time <= period.to)..).next();
        after = due.get(BATCH - 1).copied();
        background::for_each(due, |(_, task)| wake(engine.clone(), task)).await;
        if after.is_none() {
            return Ok(next.map(|(time, _)| time));
        }
    }
}

/// Does whatever the time, and the signal that it waits for, mean for a task.
pub async fn wake(engine: Arc<Engine>, task: Uuid) -> Result<(), StillDue> {
    if engine.steps.turns.is_queued(&Waiter::Wake(task)) {
        return Err(StillDue);
    }
    wake_with(engine, task, None).await
}

/// The same, for a task that may have been given its turn already.
pub async fn wake_with(engine: Arc<Engine>, task: Uuid, mut turn: Option<Turn>) -> Result<(), StillDue> {
    loop {
        // A shutdown waits for this, so no step is put on record that would then never start.
        let _work = engine.join_work()?;
        let record = match engine.tasks.load(task).await {
            Err(Fault::Gone(_)) => return Ok(()),
            Err(Fault::Damaged(_)) => return damaged::settle(&engine, task).await?.then_some(()).ok_or(StillDue),
            loaded => loaded?,
        };
        let mut memory = engine.memory.reservation(&record.owner);
        let only_polls = |delegation: &Delegation| delegation.only_polls() && engine.clock.now() < delegation.expires;
        let needs_files = !record.phase.delegation().is_some_and(only_polls);
        memory.try_grow(footprint::of_call(if needs_files { record.bytes_with_files() } else { record.body_bytes }))?;
        let record = if needs_files { with_files(&engine, record).await? } else { record };
        let signal = signal_for(&engine, &record).await?;
        let next = match wake::due(&engine.setup, &record, signal, engine.now()) {
            Due::Now(next) => next,
            Due::NotYet => return Ok(()),
            Due::Stranded => {
                let method = stranded_call(&engine.setup, &record).map(|call| call.target.name());
                engine.stranded.note(method, task);
                return Err(StillDue);
            }
        };
        if next.job.is_some() && turn.is_none() {
            turn = Some(engine.steps.turns.take_or_queue(&record.owner, Waiter::Wake(task)).ok_or(StillDue)?);
        }
        if next.job.as_ref().is_some_and(|job| job.terms.takes_context) {
            memory.try_grow(memory.bytes() + footprint::of_context(&record))?;
        }
        let requester = Requester { memory, turn: turn.take(), ..Requester::default() };
        if let Some(woken) = launch(&engine, next, &engine.tasks.hub.watch(task), requester).await? {
            if let Some(time) = record.phase.timer().filter(|time| *time <= woken.updated) {
                engine.metrics().timer(engine.clock.now().since(time));
            }
            return Ok(());
        }
    }
}

/// The signal that a task waits for, if that has been set. One that cannot be read counts as not set.
async fn signal_for(engine: &Engine, record: &Record) -> Result<Option<SetSignal>, Fault> {
    let Some(key) = record.phase.signal() else { return Ok(None) };
    let item = engine.tasks.store.item(ItemKind::SIGNAL, key.as_bytes()).await.map_err(Fault::store)?;
    Ok(item.and_then(|item| format::decode(&item.body).map_err(|cause| Fault::damaged(record.id, cause)).ok()))
}
