//! The owner's earlier tasks, for a step that asks for them.

use super::fault::Fault;
use super::memory::Reservation;
use super::reader::Reader;
use super::repository::unless_lost;
use super::state::Engine;
use crate::agent::port::{Earlier, EarlierTask, Facts};
use crate::machine::access::{in_context, may_list};
use crate::protocol::{ErrorKind, Result, TaskState};
use crate::store::Uuid;
use crate::task::footprint;
use crate::task::record::Record;
use crate::task::snapshot::View;
use serde_json::Value;
use std::collections::HashSet;
use std::sync::Arc;

pub async fn tasks(
    engine: &Engine,
    facts: &Facts,
    which: Earlier,
    memory: &mut Reservation,
) -> Result<Vec<EarlierTask>> {
    let most = engine.setup.limits.page_size;
    let ids: Vec<Uuid> = match which {
        Earlier::Referenced => {
            let (named, mut seen) =
                (facts.history.iter().flat_map(|message| &message.reference_task_ids), HashSet::new());
            let ids = named.filter_map(|id| Uuid::try_parse(id.trim()).ok()).filter(|id| seen.insert(*id));
            ids.take(most).filter(|id| id.to_string() != facts.task_id).collect()
        }
        Earlier::Latest(limit) => latest(engine, facts, limit.min(most)).await?,
    };
    let (mut tasks, mut bytes) = (Vec::new(), 0);
    for id in ids {
        if let Some(record) = load_own(engine, facts, id).await? {
            bytes += footprint::of_snapshot(&record, View::WHOLE);
            if !tasks.is_empty() && bytes > engine.memory.share() {
                return Err(ErrorKind::TooLarge
                    .because("The earlier tasks are too large to hold in memory together. Ask for fewer of them."));
            }
            memory.grow(bytes).await?;
            tasks.extend(unless_lost(read(engine, &record).await)?);
        }
    }
    Ok(tasks)
}

/// What the latest tasks were asked and what came of them, oldest first, for a model's turn. It reads nothing else of
/// them, and holds one at a time.
#[cfg(feature = "model")]
pub async fn exchanges(engine: &Engine, facts: &Facts) -> Result<Vec<crate::model::Item>, Fault> {
    use crate::model::turn::{RECENT_TASKS, exchange};
    let mut items = Vec::new();
    for id in latest(engine, facts, RECENT_TASKS).await?.into_iter().rev() {
        let Some(record) = load_own(engine, facts, id).await?.filter(|record| record.state.is_terminal()) else {
            continue;
        };
        let (reader, mut memory) =
            (Reader { store: &*engine.tasks.store, record: &record }, engine.memory.reservation(&facts.caller));
        memory.grow(footprint::of_entry(&record)).await?;
        let read = async {
            let output = output(reader).await?;
            let failure = if output.is_none() { reader.snapshot(View::STATUS).await?.metadata.error } else { None };
            Ok(exchange(reader.first_message().await?, output, failure))
        };
        items.extend(unless_lost(read.await)?.into_iter().flatten().flatten());
    }
    Ok(items)
}

/// The other tasks of the step's context, latest first.
async fn latest(engine: &Engine, facts: &Facts, limit: usize) -> Result<Vec<Uuid>, Fault> {
    if !may_list(&engine.setup, &facts.caller, Some(&facts.context_id)) {
        return Ok(Vec::new());
    }
    let listed = engine.tasks.store.list(&in_context(&facts.caller, &facts.context_id), None, limit + 1).await;
    let ids = listed.map_err(Fault::store)?.into_iter().map(|listed| listed.position.1);
    Ok(ids.filter(|id| id.to_string() != facts.task_id).take(limit).collect())
}

async fn load_own(engine: &Engine, facts: &Facts, task: Uuid) -> Result<Option<Arc<Record>>, Fault> {
    Ok(unless_lost(engine.tasks.load(task).await)?.filter(|record| record.owner.key() == facts.caller.key()))
}

async fn output(reader: Reader<'_>) -> Result<Option<Value>, Fault> {
    if reader.record.state == TaskState::Completed { reader.last_output().await } else { Ok(None) }
}

async fn read(engine: &Engine, record: &Record) -> Result<EarlierTask, Fault> {
    let reader = Reader { store: &*engine.tasks.store, record };
    let output = output(reader).await?;
    let task = reader.snapshot(View::WHOLE).await?.into_task().map_err(|cause| Fault::damaged(record.id, cause))?;
    Ok(EarlierTask { skill: record.skill.clone(), task, output })
}
