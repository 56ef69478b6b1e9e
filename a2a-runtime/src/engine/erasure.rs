//! Deletes tasks at the host's request, once their clean-ups have run.
//!
//! A task that cannot be deleted at once gets an item that stays due until it has been. So any server finishes the work.

use super::background::{self, NextDue, Period};
use super::cancel::cancel;
use super::fault::Fault;
use super::state::Engine;
use crate::machine::access::Actor;
use crate::protocol::{ErrorKind, Result, TaskState};
use crate::store::{Bytes, Edit, Item, ItemKind, TaskWalk, Uuid, Whose};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

const POLL: Duration = Duration::from_millis(50);

/// What came of [`Handle::erase_task`](crate::Handle::erase_task) or [`Handle::erase_caller`](crate::Handle::erase_caller).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Erasure {
    /// The ids of the tasks that are gone.
    pub erased: Vec<String>,
    /// The ids of those that are canceled, but have clean-ups or cancels of other agents' tasks still to run. The server
    /// erases each once those are done, also after a restart.
    pub owed: Vec<String>,
}

#[derive(Default)]
struct Progress {
    erased: BTreeSet<Uuid>,
    owed: BTreeSet<Uuid>,
}

pub async fn of_task(engine: &Arc<Engine>, task: Uuid, wait: Duration) -> Result<Erasure> {
    let (mut progress, began) = (Progress::default(), Instant::now());
    if engine.tasks.store.head(task).await.map_err(Fault::store)?.is_some() {
        progress.begin(engine, vec![task]).await?;
    }
    progress.finish(engine, began, wait).await
}

pub async fn of_caller(engine: &Arc<Engine>, id: &str, wait: Duration) -> Result<Erasure> {
    let (mut progress, began) = (Progress::default(), Instant::now());
    // A task that changes during a walk can be missed, so they go on until one finds none. Only the time limit stops a
    // caller who keeps making new ones.
    for round in 0.. {
        let (mut walk, before) = (TaskWalk::new(Whose::Owner(id.into()), TaskState::ALL), progress.count());
        while let Some(batch) = walk.next(&*engine.tasks.store).await.map_err(Fault::store)? {
            let tasks = batch.iter().map(|listed| listed.position.1).filter(|task| !progress.owed.contains(task));
            progress.begin(engine, tasks.collect()).await?;
        }
        if progress.count() == before || (round > 0 && began.elapsed() >= wait) {
            break;
        }
    }
    progress.finish(engine, began, wait).await
}

impl Progress {
    fn count(&self) -> usize {
        self.erased.len() + self.owed.len()
    }

    async fn begin(&mut self, engine: &Arc<Engine>, tasks: Vec<Uuid>) -> Result<()> {
        let prepare = |task| {
            let engine = engine.clone();
            async move {
                Ok((task, is_ready(&engine, task).await? || mark_and_cancel(&engine, task).await.map(|()| false)?))
            }
        };
        let mut ready = Vec::new();
        for prepared in background::for_each(tasks, prepare).await {
            let prepared: Result<_> = prepared.unwrap_or_else(|| Err(Fault::ShuttingDown.into()));
            match prepared? {
                (task, true) => ready.push(task),
                (task, false) => _ = self.owed.insert(task),
            }
        }
        engine.delete(&ready).await?;
        self.erased.extend(ready);
        Ok(())
    }

    async fn finish(mut self, engine: &Arc<Engine>, began: Instant, wait: Duration) -> Result<Erasure> {
        loop {
            let owed = Vec::from_iter(self.owed.iter().copied());
            let erased = background::for_each(owed, |task| erase_if_ready(engine.clone(), task)).await;
            for task in erased.into_iter().flatten().flatten().flatten() {
                self.erased.extend(self.owed.take(&task));
            }
            if self.owed.is_empty() || began.elapsed() >= wait {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        if let Err(cause) = engine.tasks.store.scrub().await {
            engine.note_deletion();
            let problem = format!("The tasks are deleted, but the store's files may still hold them: {cause}.");
            return Err(ErrorKind::Unavailable.because(format!("{problem} Call again to be sure that they are gone.")));
        }
        tracing::info!(erased = self.erased.len(), owed = self.owed.len(), "the host has erased tasks");
        let ids = |tasks: BTreeSet<Uuid>| tasks.into_iter().map(Into::into).collect();
        Ok(Erasure { erased: ids(self.erased), owed: ids(self.owed) })
    }
}

pub async fn pass(engine: Arc<Engine>, period: Period) -> NextDue {
    background::for_each_due_item(&engine, ItemKind::ERASURE, period, |engine, mark| async move {
        let task = Uuid::from_slice(&mark.key).unwrap_or_default();
        // The server that marked it may have died before the cancel.
        cancel_unless_ended(&engine, task).await?;
        erase_if_ready(engine, task).await.map_err(crate::protocol::Error::from)
    })
    .await
}

/// It belongs to no task, so that it outlasts a deletion which is cut off.
fn mark(engine: &Engine, task: Uuid) -> Item {
    let (key, due) = (task.as_bytes().into(), Some(engine.clock.now()));
    Item { kind: ItemKind::ERASURE, key, task: None, revision: 1, due, body: Bytes::new() }
}

async fn mark_and_cancel(engine: &Arc<Engine>, task: Uuid) -> Result<()> {
    // If this is refused, the task is marked already.
    engine.tasks.store.edit(vec![Edit::Insert(mark(engine, task))], None).await.map_err(Fault::store)?;
    cancel_unless_ended(engine, task).await
}

async fn cancel_unless_ended(engine: &Arc<Engine>, task: Uuid) -> Result<()> {
    match cancel(engine, &Actor::Host, task).await {
        Err(error) if ![ErrorKind::TaskNotCancelable, ErrorKind::TaskNotFound].contains(&error.kind) => Err(error),
        _ => Ok(()),
    }
}

/// For a task that is marked. Gives it back if it is gone.
async fn erase_if_ready(engine: Arc<Engine>, task: Uuid) -> Result<Option<Uuid>, Fault> {
    if !is_ready(&engine, task).await? {
        return Ok(None);
    }
    engine.delete(&[task]).await?;
    engine.tasks.store.edit(vec![Edit::Delete(mark(&engine, task))], None).await.map_err(Fault::store)?;
    Ok(Some(task))
}

/// Whether the task has ended, and owes nothing but push notifications. Those are dropped with it.
async fn is_ready(engine: &Engine, task: Uuid) -> Result<bool, Fault> {
    let (store, id) = (&engine.tasks.store, task.as_bytes());
    let has_ended = store.head(task).await.map_err(Fault::store)?.is_none_or(|head| head.state.is_terminal());
    // A visit that is under way may still learn of a peer's task to cancel.
    if !has_ended || engine.tasks.hub.has_runner(task) {
        return Ok(false);
    }
    for kind in [ItemKind::OWED_CLEAN_UPS, ItemKind::PEER_CANCEL] {
        let its_keys = id.to_vec()..=[&id[..], &[u8::MAX; 32]].concat();
        if !store.items(kind, its_keys, 1).await.map_err(Fault::store)?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}
