//! Ends a task whose record cannot be read, so that it can be deleted like any other.

use super::fault::Fault;
use super::runner::launch_unattended;
use super::state::Engine;
use crate::agent::caller::Caller;
use crate::machine::access::{Actor, not_found};
use crate::machine::wake;
use crate::protocol::{ErrorKind, Result};
use crate::store::{Filter, Head, ItemKind, Uuid, Whose};
use crate::task::clean_up::{CleanUp, Owed, effect_in, keys};
use crate::task::format;
use crate::task::record::Record;
use std::sync::Arc;

/// `None` if another change came first.
pub async fn cancel(engine: &Arc<Engine>, actor: &Actor, task: Uuid) -> Result<Option<Arc<Record>>> {
    let head = engine.tasks.store.head(task).await.map_err(Fault::store)?.ok_or_else(|| not_found(task))?;
    let mut stand_in = Record::standing_in_for(&head);
    if let Actor::Caller(caller) = actor
        && is_filed_under(engine, caller, &head).await?
    {
        stand_in.owner = caller.clone();
    }
    actor.check_controls(&stand_in)?;
    if head.state.is_terminal() {
        return Err(
            ErrorKind::TaskNotCancelable.because("The task has already ended, and what is stored of it is damaged.")
        );
    }
    stand_in.clean_ups = registered_clean_ups(engine, task).await?;
    launch_unattended(engine, wake::cancel_damaged(&stand_in, actor, head.is_running, engine.now())).await
}

/// In a sealed store the head has only a digest of its owner, so this looks for the task in the caller's list.
async fn is_filed_under(engine: &Engine, caller: &Caller, head: &Head) -> Result<bool, Fault> {
    let filter = Filter { context: Some(head.context.clone()), ..Filter::new(Whose::Owner(caller.key().into())) };
    let just_above = (head.updated, Uuid::from_u128(head.id.as_u128().saturating_add(1)));
    let listed = engine.tasks.store.list(&filter, Some(just_above), 1).await.map_err(Fault::store)?;
    Ok(listed.iter().any(|listed| listed.position.1 == head.id))
}

/// What the record's list of clean-ups held. Those of a model's earlier calls may be owed already.
async fn registered_clean_ups(engine: &Engine, task: Uuid) -> Result<Vec<Uuid>, Fault> {
    let items = async |kind| engine.tasks.store.items(kind, keys(task), usize::MAX).await.map_err(Fault::store);
    let lists = items(ItemKind::OWED_CLEAN_UPS).await?;
    let owed: Vec<_> =
        lists.iter().flat_map(|item| format::decode::<Owed>(&item.body)).flat_map(|owed| owed.left).collect();
    let mut stored = items(ItemKind::CLEAN_UP).await?;
    stored.sort_by_cached_key(|item| format::decode::<CleanUp>(&item.body).ok().map(|clean_up| clean_up.place));
    Ok(stored.iter().filter_map(|item| effect_in(&item.key)).filter(|effect| !owed.contains(effect)).collect())
}

/// For a task whose time has come, or whose step was cut off. `false` if its record is intact, and so is a newer build's
/// to settle.
pub async fn settle(engine: &Arc<Engine>, task: Uuid) -> Result<bool> {
    match engine.tasks.store.read(task).await.map_err(Fault::store)? {
        Some(row) if format::is_intact(&row.body) => Ok(false),
        Some(_) => cancel(engine, &Actor::Host, task).await.map(|_| true),
        None => Ok(true),
    }
}
