//! The stored list of an abandoned call's clean-ups, in the hands of the one server that may work on it.

use super::background;
use super::body::Body;
use super::fault::Fault;
use super::state::Engine;
use super::steps::StepPlace;
use super::tally::Hold;
use crate::protocol::Timestamp;
use crate::store::{Edit, Item, ItemKind, Uuid};
use crate::task::clean_up::{self, LEASE, Owed};
use crate::task::format;
use std::sync::Arc;

#[derive(Clone)]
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

    /// Stores it as due at this time, or deletes it if nothing is left. `false` if another server has taken it over.
    pub async fn save(&mut self, engine: &Engine, due: Timestamp, mut edits: Vec<Edit>) -> Result<bool, Fault> {
        let (revision, body) = (self.item.revision + 1, format::encode(&self.owed));
        let saved = Item { revision, due: Some(due), body, ..self.item.clone() };
        edits.push(if self.owed.left.is_empty() {
            Edit::Delete(self.item.clone())
        } else {
            Edit::Replace(saved.clone(), self.item.revision)
        });
        let is_saved = engine.tasks.store.edit(edits, None).await.map_err(Fault::store)?;
        if is_saved {
            self.item = saved;
        }
        Ok(is_saved)
    }

    pub async fn renew_lease(&mut self, engine: &Engine) -> Result<bool, Fault> {
        self.save(engine, engine.clock.now() + LEASE, Vec::new()).await
    }

    /// Renews the lease until some work is done. `None` if another server takes the list over first.
    pub async fn leased_during<T>(&mut self, engine: &Engine, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(LEASE / 3, &mut work).await {
                Ok(done) => return Some(done),
                Err(_) if self.renew_lease(engine).await == Ok(false) => return None,
                Err(_) => {}
            }
        }
    }
}

fn hold(engine: &Engine, oldest: Uuid) -> Option<Hold> {
    let (hold, holders) = engine.owed_in_hand.hold(&oldest.to_string());
    (holders == 1).then_some(hold)
}

/// For a step whose call may have been abandoned: lets the clean-ups start once its body has stopped. `oldest` is the
/// first of them. If this fails, they start when the lease runs out.
pub fn release_after(engine: &Arc<Engine>, task: Uuid, oldest: Uuid, body: Option<Box<Body>>) {
    let held = (engine.steps.for_stopping(), hold(engine, oldest));
    background::spawn(engine, |engine| async move { release(&*engine.upgrade()?, task, oldest, body, held).await });
}

async fn release(
    engine: &Engine,
    task: Uuid,
    oldest: Uuid,
    body: Option<Box<Body>>,
    held: (StepPlace, Option<Hold>),
) -> Option<()> {
    let item = engine.tasks.store.item(ItemKind::OWED_CLEAN_UPS, &clean_up::key(task, oldest)).await;
    let mut list = OwedList::of(item.map_err(Fault::store).ok()??).ok().filter(|list| list.owed.waits_for_step)?;
    if let Some(mut body) = body {
        list.leased_during(engine, body.stopped()).await?;
    }
    let (now, (_place, hold)) = (engine.clock.now(), held);
    list.owed.waits_for_step = false;
    list.save(engine, now, Vec::new()).await.ok()?;
    drop(hold);
    engine.tasks.alarms.clean_ups.set(now);
    Some(())
}
