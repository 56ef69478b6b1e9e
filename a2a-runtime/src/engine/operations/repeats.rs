//! A question that is put again, after a response that did not answer it. A client that polls learns of that only from
//! what is stored. The caller of these functions has been shown the pause.

use crate::agent::caller::Caller;
use crate::engine::fault::Fault;
use crate::engine::state::Engine;
use crate::protocol::{Pause, Result};
use crate::store::{Edit, Item, ItemKind, Uuid};
use crate::task::{approvers, format};

#[derive(Default)]
pub struct Repeats {
    /// How often the question has been put again to this caller.
    pub count: i64,
    /// What was wrong with the last response. `None` if that only dismissed the question.
    pub problem: Option<String>,
}

pub async fn get(engine: &Engine, caller: &Caller, pause: &Pause) -> Result<Repeats> {
    let stored = engine.tasks.store.item(ItemKind::REPEATS, &key(caller, pause)).await.map_err(Fault::store)?;
    let read = |item: Item| Repeats { count: item.revision, problem: format::decode(&item.body).unwrap_or_default() };
    Ok(stored.map(read).unwrap_or_default())
}

/// Adds one to the `count` that was read. Of two responses to the same question, the first counts.
pub async fn add(engine: &Engine, caller: &Caller, pause: &Pause, count: i64, problem: Option<String>) -> Result<()> {
    let (key, task, body) = (key(caller, pause), Some(id(&pause.task_id)), format::encode(&problem));
    let item = Item { kind: ItemKind::REPEATS, key, task, revision: count + 1, due: None, body };
    let edit = if count == 0 { Edit::Insert(item) } else { Edit::Replace(item, count) };
    engine.tasks.store.edit(vec![edit], None).await.map_err(Fault::store)?;
    Ok(())
}

fn key(caller: &Caller, pause: &Pause) -> Vec<u8> {
    approvers::key(caller.key(), id(&pause.effect_id))
}

fn id(text: &str) -> Uuid {
    Uuid::try_parse(text).expect("the engine has written this pause's ids")
}
