//! The background work: orphans, expired pauses, old tasks, and news from other servers.

use super::change::Change;
use super::record::Record;
use super::{Engine, Result, store_failed};
use crate::protocol::{Failure, Outcome, Stage, TaskState, Timestamp};
use crate::store::{Filter, Hint, Uuid, Whose};
use futures_util::{FutureExt, StreamExt, stream};
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::broadcast::error::RecvError;

const INTERVAL: Duration = Duration::from_secs(1);
const BATCH: usize = 128;
/// How often an `idempotent` step is started in all, so that one which kills the server cannot do so for ever.
const MOST_RUNS: u32 = 3;

impl Engine {
    /// Background tasks hold the engine only while they work, so that dropping a router frees its store.
    pub(super) fn in_background<F: Future<Output: Send> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Weak<Self>) -> F,
    ) {
        // Boxed, so that tokio's machinery for a task is compiled once for all of them.
        let work = work(Arc::downgrade(self)).map(drop).boxed();
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    pub(super) async fn start_sweeping(self: &Arc<Self>) -> Result<()> {
        // Before the first request, so that no caller sees a dead step as working.
        self.settle_orphans().await?;
        self.every_interval(|engine| async move { engine.settle_orphans().await.map(|()| false) });
        self.every_interval(|engine| async move { engine.expire_batch().await });
        self.every_interval(|engine| async move {
            engine.store.purge(Timestamp::now() - engine.times.retention).await.map_err(store_failed)
        });
        self.in_background(report_stranded);
        if let Some(sharing) = self.store.sharing() {
            self.every_interval(|engine| async move { engine.catch_up().await.map(|()| false) });
            let hints = sharing.hints();
            // This goes on through a shutdown's grace period, in which a cancel must still reach its step.
            tokio::spawn(follow_hints(Arc::downgrade(self), hints));
        }
        Ok(())
    }

    /// `batch` returns whether there is more to do at once. Its errors have been logged.
    fn every_interval<F: Future<Output = Result<bool>> + Send + 'static>(self: &Arc<Self>, batch: fn(Arc<Self>) -> F) {
        self.in_background(|engine| async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                while batch(engine.upgrade()?).await.unwrap_or(false) {
                    tokio::task::yield_now().await;
                }
                if engine.strong_count() == 0 {
                    return Some(());
                }
            }
        });
    }

    async fn settle_orphans(self: &Arc<Self>) -> Result<()> {
        let mut working = self.store.working().await.map_err(store_failed)?;
        working.retain(|(id, _)| !self.hub.is_attended(*id));
        // One task that cannot be settled, which is logged, must not keep the others waiting.
        stream::iter(working)
            .for_each_concurrent(BATCH, |(id, version)| async move { _ = self.settle(id, version).await })
            .await;
        Ok(())
    }

    /// A runner attends a task from before its first write until after its last. So a version that was
    /// working and unattended, and is still the latest, has none.
    async fn settle(self: &Arc<Self>, id: Uuid, version: u64) -> Result<()> {
        let Some(record) = self.load(id).await?.filter(|record| record.version == version) else { return Ok(()) };
        let Some(running) = record.running() else { return Ok(()) };
        let mut change = Change::after(&record);
        change.witness_running(Outcome::Failed);
        let call =
            if running.repeatable && running.runs < MOST_RUNS { self.story(&record).await?.last_call() } else { None };
        // A step that was still being charged has not begun.
        match call
            .and_then(|call| self.job(&record, call)?.ok())
            .filter(|job| job.terms.idempotent || running.stage == Stage::Budget)
        {
            Some(job) => self.begin(&mut change, job, running.effect, None),
            None => {
                let message = "The step was cut off before it finished. It may or may not have had its effect.";
                change.fail(TaskState::Failed, Failure::new("interrupted", message));
            }
        }
        if let Some(record) = self.launch(change).await? {
            let fate = if record.running().is_some() { "runs again" } else { "has failed" };
            tracing::warn!(task = %id, "the step `{}` was cut off and {fate}", running.step);
        }
        Ok(())
    }

    async fn expire_batch(self: &Arc<Self>) -> Result<bool> {
        let due = self.store.expired(Timestamp::now(), BATCH).await.map_err(store_failed)?;
        let expire = |id| async move {
            let record = self.load(id).await.ok()??;
            self.expire(&record).await.ok().filter(|expired| *expired)
        };
        Ok(stream::iter(due).map(expire).buffer_unordered(BATCH).filter_map(std::future::ready).count().await
            > BATCH / 2)
    }

    /// Cancels a task if its pause has run out, and returns whether it had.
    pub(super) async fn expire(self: &Arc<Self>, record: &Record) -> Result<bool> {
        let has_expired = record.paused().is_some_and(|paused| paused.expires <= Timestamp::now());
        if has_expired {
            let mut change = Change::after(record);
            change.cancel(Some("The task was canceled because its pause got no answer in time."));
            self.launch(change).await?;
        }
        Ok(has_expired)
    }

    /// Finds the changes whose hints were lost.
    async fn catch_up(&self) -> Result<()> {
        let Some(sharing) = self.store.sharing() else { return Ok(()) };
        for watched in self.hub.watched().chunks(8 * BATCH) {
            let mut versions = sharing.versions(watched).await.map_err(store_failed)?;
            versions.retain(|(id, version)| self.hub.is_behind(*id, *version));
            stream::iter(versions).for_each_concurrent(BATCH, |(id, _)| self.refresh(id)).await;
        }
        Ok(())
    }
}

async fn follow_hints(engine: Weak<Engine>, mut hints: tokio::sync::broadcast::Receiver<Hint>) -> Option<()> {
    loop {
        let (hint, engine) = (hints.recv().await, engine.upgrade()?);
        match hint {
            Ok(Hint::Changed(task, version)) if engine.hub.is_behind(task, version) => engine.refresh(task).await,
            Ok(Hint::Contended(task)) => engine.hub.contend(task),
            Ok(Hint::Changed(..)) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return None,
        }
    }
}

/// Logs the pauses that this build cannot resume. It reads them all, so it runs beside the first requests.
async fn report_stranded(engine: Weak<Engine>) -> Option<()> {
    let mut stranded: BTreeMap<String, (u64, Uuid)> = BTreeMap::new();
    for state in [TaskState::InputRequired, TaskState::AuthRequired] {
        let (filter, mut before) =
            (Filter { whose: Whose::Anyone, context: None, state: Some(state), since: None }, None);
        loop {
            let engine = engine.upgrade()?;
            let batch = engine.store.list(&filter, before, BATCH).await.map_err(store_failed).ok()?;
            let Some(last) = batch.last() else { break };
            before = Some(last.position);
            for listed in batch {
                if let Ok(Some(record)) = engine.listed_record(listed).await
                    && let Some(paused) = record.paused().filter(|paused| !engine.can_resume(&record, paused))
                {
                    stranded.entry(paused.call.target.name().into()).or_insert((0, record.id)).0 += 1;
                }
            }
            tokio::task::yield_now().await;
        }
    }
    for (method, (count, example)) in stranded {
        tracing::warn!(
            "this build cannot resume {count} paused tasks at `{method}`, such as {example}: the method is gone or its state has changed"
        );
    }
    Some(())
}
