//! `GetTask` and `CancelTask`.

use super::checks::{check_tenant, task_id};
use crate::engine::fault::Fault;
use crate::engine::memory::Reservation;
use crate::engine::overviews;
use crate::engine::reader::Reader;
use crate::engine::repository::unless_lost;
use crate::engine::state::Engine;
use crate::machine::access::{Access, Actor};
use crate::protocol::{Result, Task, TaskRequest, TaskState};
use crate::store::Uuid;
use crate::task::footprint;
use crate::task::record::Record;
use crate::task::snapshot::{Snapshot, View};
use std::sync::Arc;

pub async fn get(engine: &Engine, actor: &Actor, memory: &mut Reservation, request: TaskRequest) -> Result<Snapshot> {
    check_tenant(request.tenant.as_ref())?;
    let (id, view) =
        (task_id(engine, "id", &request.id)?, View::with_history("historyLength", request.history_length)?);
    get_by_state(engine, actor, memory, id, |_| view).await
}

/// The same for a binding that shows more or less of a task, as its state says.
pub async fn get_by_state(
    engine: &Engine,
    actor: &Actor,
    memory: &mut Reservation,
    task: Uuid,
    view: impl Fn(TaskState) -> View,
) -> Result<Snapshot> {
    let actor = &actor.overseeing(&engine.setup);
    let footprint =
        |record: &Record| Ok(footprint::of_snapshot(record, allowed(view(record.state), actor.access(record)?)));
    let record = engine.tasks.load_within(task, memory, footprint).await?;
    Ok(show_to(engine, &record, view(record.state), actor.access(&record)?).await?)
}

/// For a binding whose reply to a cancel does not have the task.
#[cfg(feature = "mcp")]
pub async fn cancel_only(engine: &Arc<Engine>, actor: &Actor, task: Uuid) -> Result<()> {
    crate::engine::cancel::cancel(engine, &actor.overseeing(&engine.setup), task).await.map(drop)
}

pub async fn cancel(
    engine: &Arc<Engine>,
    actor: &Actor,
    memory: &mut Reservation,
    request: TaskRequest,
) -> Result<Snapshot> {
    check_tenant(request.tenant.as_ref())?;
    let id = task_id(engine, "id", &request.id)?;
    let actor = &actor.overseeing(&engine.setup);
    let record = crate::engine::cancel::cancel(engine, actor, id).await?;
    // A cancel frees memory, so it comes before the wait for some.
    memory
        .grow_patiently(footprint::of_snapshot(&record, View::WHOLE))
        .await
        .map_err(|fault| fault.interrupting(id))?;
    Ok(unless_lost(show_to(engine, &record, View::WHOLE, actor.access(&record)?).await)?
        .unwrap_or_else(|| Snapshot::of(&record)))
}

/// As much of a view as this access allows.
pub(super) fn allowed(view: View, access: Access) -> View {
    if access.sees_all() { view } else { View::STATUS }
}

/// A task as far as this access allows. The caller has reserved the memory for it.
pub(super) async fn show_to(engine: &Engine, record: &Record, view: View, access: Access) -> Result<Snapshot, Fault> {
    match access {
        Access::Answered(place) => Ok(Snapshot::of_answer(record, &record.past_answers[place])),
        Access::Operator => {
            let mut snapshot = show(engine, record, view).await?;
            snapshot.metadata.overview = Some(Box::pin(overviews::of(engine, record)).await?.into());
            Ok(snapshot)
        }
        _ => show(engine, record, allowed(view, access)).await,
    }
}

/// The caller has reserved the memory for it.
pub(super) async fn show(engine: &Engine, record: &Record, view: View) -> Result<Snapshot, Fault> {
    Reader { store: &*engine.tasks.store, record }.snapshot(view).await
}

/// Decodes a snapshot, for a binding that does not send A2A 1.0's JSON.
pub fn to_task(snapshot: Snapshot) -> Result<Task> {
    let id = snapshot.id;
    Ok(snapshot.into_task().map_err(|cause| Fault::damaged(id, cause))?)
}
