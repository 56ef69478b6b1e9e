//! Cancels a task, whatever it is doing.

use super::damaged;
use super::fault::Fault;
use super::runner::launch_unattended;
use super::state::Engine;
use crate::machine::access::Actor;
use crate::machine::wake;
use crate::protocol::Result;
use crate::store::Uuid;
use crate::task::record::Record;
use std::sync::Arc;

pub async fn cancel(engine: &Arc<Engine>, actor: &Actor, task: Uuid) -> Result<Arc<Record>> {
    loop {
        let canceled = match engine.tasks.load(task).await {
            Err(Fault::Damaged(_)) => damaged::cancel(engine, actor, task).await?,
            loaded => {
                let record = loaded?;
                actor.check_controls(&record)?;
                launch_unattended(engine, wake::cancel(&record, actor, engine.now())?).await?
            }
        };
        match canceled {
            Some(record) => return Ok(record),
            // A step that emits without a break would win every race.
            None => engine.tasks.contend(task),
        }
    }
}
