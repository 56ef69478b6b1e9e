//! Cancels the peers' tasks that nobody waits for any more.

use super::background::{self, NextDue, Period};
use super::fault::{Fault, retry};
use super::peer::{Peer, Trouble, is_for_credentials};
use super::repository::unless_lost;
use super::state::Engine;
use super::turns::Turn;
use crate::agent::caller::Caller;
use crate::protocol::{ErrorKind, Result};
use crate::store::{Edit, Item, ItemKind, Uuid};
use crate::task::delegation::{Leg, LegState, PeerCancel};
use crate::task::format;
use futures_util::TryFutureExt;
use std::sync::Arc;
use std::time::Duration;

/// How long a task whose id is not known is looked for, since its message may still be on its way.
const SEARCH: Duration = Duration::from_secs(60);
const DELAYS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(5 * 60)];

pub async fn pass(engine: Arc<Engine>, period: Period) -> NextDue {
    background::for_each_due_item(&engine, ItemKind::PEER_CANCEL, period, |engine, item| start(engine, item, None))
        .await
}

/// The next try is stored before this one is made. A cancel can be repeated, so that is all the lease that it needs.
pub async fn start(engine: Arc<Engine>, item: Item, turn: Option<Turn>) -> Result<()> {
    let (store, now) = (&engine.tasks.store, engine.clock.now());
    let cancel =
        format::decode::<PeerCancel>(&item.body).ok().filter(|cancel| now < cancel.since + engine.setup.pause_ttl);
    let Some(cancel) = cancel else {
        tracing::error!(task = %item.task.unwrap_or_default(), "a peer's task could not be canceled, and may go on");
        return Ok(store.edit(vec![Edit::Delete(item)], None).await.map(drop).map_err(Fault::store)?);
    };
    let record = unless_lost(engine.tasks.load(item.task.unwrap_or_default()).await)?;
    let owner = record.map_or_else(Caller::anonymous, |record| record.owner.clone());
    let Some(turn) = turn.or_else(|| engine.steps.turns.take_or_queue(&owner, (&item).into())) else { return Ok(()) };
    let held = (turn, engine.join_work()?, engine.steps.admit(&owner)?);
    let waited = now.since(cancel.since);
    let due = now + (waited / 2).clamp(DELAYS[0], DELAYS[1]);
    let claimed = Item { revision: item.revision + 1, due: Some(due), ..item.clone() };
    if !store.edit(vec![Edit::Replace(claimed.clone(), item.revision)], None).await.map_err(Fault::store)? {
        return Ok(());
    }
    engine.tasks.alarms.peer_cancels.set(due);
    tokio::spawn(async move {
        let (_held, peer) = (held, engine.peers.get(&cancel.peer)?);
        let attempt = engine.stopping.run_until_cancelled(peer.in_turn(attempt(peer, &cancel, waited < SEARCH)));
        match attempt.await?? {
            Ok(false) => {}
            Ok(true) => _ = engine.tasks.store.edit(vec![Edit::Delete(claimed)], None).await.map_err(Fault::store),
            Err(trouble) => {
                let task = claimed.task.unwrap_or_default();
                tracing::warn!(%task, peer = cancel.peer, "a cancel will be tried again: {:?}", trouble.cause());
            }
        }
        Some(())
    });
    Ok(())
}

/// Returns whether nothing is left to do.
async fn attempt(peer: &Peer, cancel: &PeerCancel, may_still_arrive: bool) -> Result<bool, Trouble> {
    let tasks = match &cancel.task {
        Some(task) => vec![task.clone()],
        None => match peer.link.tasks_in(&cancel.context.to_string()).await {
            Err(Trouble::Refused(error)) if !is_for_credentials(&error) => {
                tracing::warn!(
                    peer = cancel.peer,
                    "a call that may have reached a peer cannot be looked up to cancel it"
                );
                return Ok(true);
            }
            found => found?,
        },
    };
    for task in &tasks {
        let is_over = [ErrorKind::TaskNotCancelable, ErrorKind::TaskNotFound, ErrorKind::Unsupported];
        match peer.link.cancel(task).await {
            Err(Trouble::Refused(error)) if is_over.contains(&error.kind) => {}
            Err(Trouble::Unreadable(_)) => {}
            canceled => canceled?,
        }
    }
    Ok(!tasks.is_empty() || !may_still_arrive)
}

/// For a visit that has lost its task: has the peers' tasks canceled that only this visit knows of.
pub async fn add_late(engine: &Engine, task: Uuid, late: Vec<Leg>) {
    let now = engine.clock.now();
    let Some(Ok(record)) = retry(engine.stopping.cancelled(), || engine.tasks.load(task)).await else { return };
    // If another server has only taken the visit for one that was cut off, the task still waits for them.
    let awaited = || record.phase.delegation().into_iter().flat_map(|delegation| &delegation.legs);
    let late =
        late.into_iter().filter(|leg| awaited().all(|other| other.id != leg.id || other.state == LegState::Ended));
    for cancel in late.filter_map(|leg| leg.cancel_item(task, now)) {
        let insert = || engine.tasks.store.edit(vec![Edit::Insert(cancel.clone())], None).map_err(Fault::store);
        retry(engine.stopping.cancelled(), insert).await;
        engine.tasks.alarms.peer_cancels.set(now);
    }
}
