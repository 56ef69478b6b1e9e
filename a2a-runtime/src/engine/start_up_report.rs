//! Logs the pauses, waits and clean-ups that this build cannot run. It reads them all, so it runs beside the first requests.

use super::fault::Fault;
use super::state::Engine;
use crate::machine::job::{can_load, stranded_call};
use crate::protocol::TaskState;
use crate::store::{ItemKind, ItemWalk, TaskWalk, Uuid, Whose};
use crate::task::call::Call;
use crate::task::clean_up::CleanUp;
use crate::task::format;
use std::collections::BTreeMap;
use std::sync::Weak;

/// By what they are and by method: how many there are, and one of their tasks.
#[derive(Default)]
struct Report(BTreeMap<(&'static str, String), (u64, Uuid)>);

pub async fn log(engine: Weak<Engine>) -> Option<()> {
    let mut report = Report::default();
    report.add_tasks(&engine, TaskState::InputRequired, "paused tasks").await?;
    report.add_tasks(&engine, TaskState::AuthRequired, "paused tasks").await?;
    report.add_tasks(&engine, TaskState::Working, "waiting tasks").await?;
    report.add_clean_ups(&engine).await?;
    for ((what, method), (count, example)) in report.0 {
        tracing::warn!(
            "this build cannot resume {count} {what} at `{method}`, such as {example}: the method is gone or its state has changed"
        );
    }
    Some(())
}

impl Report {
    fn add(&mut self, what: &'static str, call: &Call, task: Uuid) {
        self.0.entry((what, call.target.name().into())).or_insert((0, task)).0 += 1;
    }

    async fn add_tasks(&mut self, engine: &Weak<Engine>, state: TaskState, what: &'static str) -> Option<()> {
        let mut walk = TaskWalk::new(Whose::Anyone, [state]);
        loop {
            let engine = engine.upgrade()?;
            let Some(batch) = walk.next(&*engine.tasks.store).await.map_err(Fault::store).ok()? else {
                return Some(());
            };
            for listed in batch {
                if let Ok(record) = engine.tasks.load_listed(listed).await
                    && let Some(call) = stranded_call(&engine.setup, &record)
                {
                    self.add(what, call, record.id);
                }
            }
            tokio::task::yield_now().await;
        }
    }

    async fn add_clean_ups(&mut self, engine: &Weak<Engine>) -> Option<()> {
        let mut walk = ItemWalk::new(ItemKind::CLEAN_UP);
        loop {
            let engine = engine.upgrade()?;
            let Some(batch) = walk.next(&*engine.tasks.store).await.map_err(Fault::store).ok()? else {
                return Some(());
            };
            for item in batch {
                if let Ok(CleanUp { call, .. }) = format::decode(&item.body)
                    && !can_load(&engine.setup, &call)
                {
                    self.add("clean-ups", &call, item.task.unwrap_or_default());
                }
            }
            tokio::task::yield_now().await;
        }
    }
}
