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
use std::collections::HashSet;

pub async fn tasks(
    engine: &Engine,
    facts: &Facts,
    which: Earlier,
    memory: &mut Reservation,
) -> Result<Vec<EarlierTask>> {
    let most = engine.setup.limits.page_size;
    let (ids, limit): (Vec<Uuid>, _) = match which {
        Earlier::Referenced => {
            let (named, mut seen) =
                (facts.history.iter().flat_map(|message| &message.reference_task_ids), HashSet::new());
            let ids = named.filter_map(|id| Uuid::try_parse(id.trim()).ok()).filter(|id| seen.insert(*id));
            (ids.take(most).collect(), most)
        }
        Earlier::Latest(_) if !may_list(&engine.setup, &facts.caller, Some(&facts.context_id)) => return Ok(Vec::new()),
        Earlier::Latest(limit) => {
            let (filter, limit) = (in_context(&facts.caller, &facts.context_id), limit.min(most));
            let listed = engine.tasks.store.list(&filter, None, limit + 1).await.map_err(Fault::store)?;
            (listed.into_iter().map(|listed| listed.position.1).collect(), limit)
        }
    };
    let (mut tasks, mut bytes) = (Vec::new(), 0);
    for id in ids.into_iter().filter(|id| id.to_string() != facts.task_id).take(limit) {
        let record = unless_lost(engine.tasks.load(id).await)?;
        if let Some(record) = record.filter(|record| record.owner.key() == facts.caller.key()) {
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

async fn read(engine: &Engine, record: &Record) -> Result<EarlierTask, Fault> {
    let reader = Reader { store: &*engine.tasks.store, record };
    let output = if record.state == TaskState::Completed { reader.last_output().await? } else { None };
    let task = reader.snapshot(View::WHOLE).await?.into_task().map_err(|cause| Fault::damaged(record.id, cause))?;
    Ok(EarlierTask { skill: record.skill.clone(), task, output })
}
