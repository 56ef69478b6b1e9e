//! The stored list of an abandoned call's clean-ups, in the hands of the one server that may work on it.

use super::body::{Body, TIDY_UP};
use super::fault::{Fault, retry};
use super::state::Engine;
use super::tally::Hold;
use crate::protocol::Timestamp;
use crate::store::{Edit, Item, ItemKind, Uuid};
use crate::task::clean_up::{self, LEASE, Owed};
use crate::task::format;
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use std::sync::Arc;

pub struct OwedList {
    pub task: Uuid,
    pub owed: Owed,
    /// As it was last read or written.
    item: Item,
}

impl OwedList {
    pub fn of(item: Item) -> Result<Self, Fault> {
        let task = item.task.unwrap_or_default();
        Ok(Self { task, owed: format::decode(&item.body).map_err(|cause| Fault::damaged(task, cause))?, item })
    }

    /// Marks it as being worked on in this process, unless it is already. A clock that jumps would end its lease early.
    pub fn hold(&self, engine: &Engine) -> Option<Hold> {
        hold(engine, *self.owed.left.first()?)
    }

    /// Stores it as due at this time, or deletes it if nothing is left, however long the store is down. `false` if another
    /// server has taken it over, or this one has stopped.
    pub async fn save(&mut self, engine: &Engine, due: Timestamp, mut edits: Vec<Edit>) -> bool {
        let (store, body) = (&engine.tasks.store, format::encode(&self.owed));
        let saved = Item { revision: self.item.revision + 1, due: Some(due), body, ..self.item.clone() };
        let saved = Some(saved).filter(|_| !self.owed.left.is_empty());
        edits.push(match saved.clone() {
            Some(saved) => Edit::Replace(saved, self.item.revision),
            None => Edit::Delete(self.item.clone()),
        });
        let write = || async { store.edit(edits.clone(), None).await.map_err(Fault::store) };
        // A store can fail after it has committed.
        let again = || async {
            Ok(write().await? || store.item(self.item.kind, &self.item.key).await.map_err(Fault::store)? == saved)
        };
        let is_saved = match write().await {
            Ok(is_saved) => is_saved,
            Err(_) => retry(engine.tasks.hub.watch(self.task).closed(), again).await == Some(Ok(true)),
        };
        if let Some(saved) = saved.filter(|_| is_saved) {
            self.item = saved;
        }
        is_saved
    }

    pub async fn renew_lease(&mut self, engine: &Engine) -> bool {
        self.save(engine, engine.clock.now() + LEASE, Vec::new()).await
    }

    /// Renews the lease until some work is done. `None` if another server takes the list over first.
    pub async fn leased_during<T>(&mut self, engine: &Engine, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(done) = tokio::time::timeout(LEASE / 3, &mut work).await {
                return Some(done);
            }
            self.renew_lease(engine).await.then_some(())?;
        }
    }
}

fn hold(engine: &Engine, oldest: Uuid) -> Option<Hold> {
    let (hold, holders) = engine.owed_in_hand.hold(&oldest.to_string());
    (holders == 1).then_some(hold)
}

/// For a step whose call may have been abandoned: lets the clean-ups start once its body has stopped. `oldest` is the
/// first of them. If this server dies first, they start when the lease runs out.
pub fn release_after(engine: &Arc<Engine>, task: Uuid, oldest: Uuid, mut body: Option<Box<Body>>) {
    let (engine, held) = (engine.clone(), (engine.steps.for_stopping(), engine.work.token()));
    let (hold, watch) = (hold(&engine, oldest), engine.tasks.hub.watch(task));
    tokio::spawn(async move {
        let stopped = OptionFuture::from(body.as_mut().map(|body| body.stopped())).map(drop).shared();
        let released = async {
            let now = release(&engine, task, oldest, stopped.clone()).await;
            // Even with no list. Once a shutdown has closed the store, another server takes the step for one that is over.
            stopped.await;
            drop(hold);
            now.inspect(|now| engine.tasks.alarms.clean_ups.set(*now));
        };
        tokio::select! {
            () = released => {}
            () = watch.closed().then(|()| tokio::time::sleep(TIDY_UP)) => {}
        }
        drop(held);
    });
}

/// Returns the time at which it has made the list due.
async fn release(engine: &Engine, task: Uuid, oldest: Uuid, stopped: impl Future<Output = ()>) -> Option<Timestamp> {
    let key = clean_up::key(task, oldest);
    let read = || async { engine.tasks.store.item(ItemKind::OWED_CLEAN_UPS, &key).await.map_err(Fault::store) };
    let item = retry(engine.tasks.hub.watch(task).closed(), read).await?.ok()??;
    let mut list = OwedList::of(item).ok().filter(|list| list.owed.waits_for_step)?;
    list.leased_during(engine, stopped).await?;
    list.owed.waits_for_step = false;
    let now = engine.clock.now();
    list.save(engine, now, Vec::new()).await.then_some(now)
}
