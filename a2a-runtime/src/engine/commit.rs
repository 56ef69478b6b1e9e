//! Reading a record, and committing the next one.

use super::change::{Change, Sealed};
use super::hub::Watch;
use super::record::{Record, decode};
use super::{Engine, Result, shutting_down, store_failed};
use crate::store::Uuid;
use backon::{ExponentialBuilder, Retryable};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;
use tracing::Instrument;

/// For what must be stored in the end, however long the store is down.
pub const PATIENTLY: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

impl Engine {
    pub(super) async fn load(&self, task: Uuid) -> Result<Option<Arc<Record>>> {
        self.store.read(task).await.map_err(store_failed)?.map(|body| decode(&body).map_err(store_failed)).transpose()
    }

    /// Tells local watchers of a version that another server wrote.
    pub(super) async fn refresh(&self, task: Uuid) {
        if let Ok(Some(record)) = self.load(task).await {
            self.hub.publish(&record);
        }
    }

    /// Commits a change and runs its job. `None` means that another change came first, and nothing ran.
    ///
    /// The work is spawned, so it goes on if the caller's connection does not.
    pub(super) async fn launch(self: &Arc<Self>, change: Change) -> Result<Option<Arc<Record>>> {
        self.launch_with(change, http::Extensions::new()).await
    }

    /// For a change made by a request of the owner's, whose extensions its steps may see.
    pub(super) async fn launch_with(
        self: &Arc<Self>,
        change: Change,
        extensions: http::Extensions,
    ) -> Result<Option<Arc<Record>>> {
        let place = change.job.as_ref().map(|_| self.steps.admit()).transpose()?;
        let (sealed, job) = change.seal(self.pushes());
        let (engine, (reply, committed)) = (self.clone(), oneshot::channel());
        let mut watch = self.hub.attend(sealed.record.id);
        let work = async move {
            let result = engine.commit(&sealed).await;
            _ = reply.send(result.clone().map(|won| won.then(|| sealed.record.clone())));
            // A store can fail after it has committed. Watchers are then owed the news, and a step its run.
            let won = match result {
                Ok(won) => won,
                Err(_) if job.is_none() => engine.has_landed(&sealed).await.unwrap_or(false),
                Err(_) => Box::pin(patiently(&mut watch, || engine.has_landed(&sealed))).await.unwrap_or(false),
            };
            if let Some(job) = job.filter(|_| won) {
                let record = sealed.record.clone();
                drop(sealed);
                engine.run(record, job, extensions, watch).await;
            }
            drop(place);
        };
        self.work.spawn(work.in_current_span());
        committed.await.map_err(|_| shutting_down())?
    }

    pub(super) async fn commit(&self, sealed: &Sealed) -> Result<bool> {
        let won = self.store.write(sealed.write.clone()).await.map_err(store_failed)?;
        if won {
            self.announce(sealed);
        }
        Ok(won)
    }

    /// Commits a step's outcome, trying for as long as it takes: the step cannot be run again for it.
    pub(super) async fn insist(&self, sealed: &Sealed, watch: &mut Watch) -> bool {
        if let Ok(won) = self.commit(sealed).await {
            return won;
        }
        let again = || async {
            self.hub.report_fault(sealed.record.id);
            Ok(self.commit(sealed).await? || self.has_landed(sealed).await?)
        };
        Box::pin(patiently(watch, again)).await.unwrap_or(false)
    }

    async fn has_landed(&self, sealed: &Sealed) -> Result<bool> {
        let landed = self
            .store
            .read(sealed.record.id)
            .await
            .map_err(store_failed)?
            .is_some_and(|body| body == sealed.write.body);
        if landed {
            self.announce(sealed);
        }
        Ok(landed)
    }

    fn announce(&self, sealed: &Sealed) {
        self.hub.publish(&sealed.record);
        self.tell_host(&sealed.record, &sealed.news);
        #[cfg(feature = "push")]
        self.wake_delivery();
    }
}

/// Tries until the store works, or the server stops its steps.
pub async fn patiently<T, F: Future<Output = Result<T>>>(watch: &mut Watch, attempt: impl FnMut() -> F) -> Option<T> {
    tokio::select! {
        biased;
        result = attempt.retry(PATIENTLY) => result.ok(),
        () = watch.closed() => None,
    }
}
