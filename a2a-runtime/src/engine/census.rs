//! Counts what waits in the store, for the gauges. It reads all of that, so the more there is, the less often it runs.

use super::fault::Fault;
use super::state::Engine;
use crate::protocol::TaskState;
use crate::store::{DueWalk, ItemKind, Listed, TaskWalk, Whose};
use crate::task::overview::WaitKind;
use crate::task::record::Record;
use std::sync::Weak;
use std::time::Duration;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(5);
/// About a thousand times as long as reading one takes.
const INTERVAL_FOR_EACH: Duration = Duration::from_millis(4);

pub async fn repeat(engine: Weak<Engine>) {
    while engine.strong_count() > 0 {
        let counted = take(&engine).await.unwrap_or_default();
        tokio::time::sleep(
            SHORTEST_INTERVAL + INTERVAL_FOR_EACH.saturating_mul(counted.try_into().unwrap_or(u32::MAX)),
        )
        .await;
    }
}

/// Returns how many things it has read. If the store fails, the gauges stay as they were.
async fn take(weak: &Weak<Engine>) -> Option<usize> {
    let states = [TaskState::Working, TaskState::InputRequired, TaskState::AuthRequired];
    let (mut walk, mut counts) = (TaskWalk::new(Whose::Anyone, states), WaitKind::ALL.map(|kind| (kind, 0)));
    loop {
        let engine = weak.upgrade()?;
        let Some(batch) = walk.next(&*engine.tasks.store).await.map_err(Fault::store).ok()? else { break };
        for Listed { position: (_, task), mut row } in batch {
            if row.is_none() {
                row = engine.tasks.store.read(task).await.map_err(Fault::store).ok()?;
            }
            // One that is damaged is not logged here, or it would be at each census.
            let kind = row.and_then(|row| WaitKind::of(&Record::decode(&row).ok()?.phase));
            counts.iter_mut().filter(|(known, _)| Some(*known) == kind).for_each(|(_, count)| *count += 1);
        }
        tokio::task::yield_now().await;
    }
    let engine = weak.upgrade()?;
    let (pushes, clean_ups) =
        (count_due(&engine, ItemKind::PUSH_CONFIG).await?, count_due(&engine, ItemKind::OWED_CLEAN_UPS).await?);
    counts.iter().for_each(|(kind, count)| engine.metrics().set_waiting(kind.name(), *count));
    engine.metrics().set_owed(pushes, clean_ups);
    Some(counts.iter().map(|(_, count)| count).sum::<usize>() + pushes + clean_ups)
}

async fn count_due(engine: &Engine, kind: ItemKind) -> Option<usize> {
    let (mut walk, mut count) = (DueWalk::new(kind, None, None), 0);
    while let Some(batch) = walk.next(&*engine.tasks.store).await.map_err(Fault::store).ok()? {
        count += batch.len();
    }
    Some(count)
}
