//! How tasks stand, for operators and for the host.

use super::fault::Fault;
use super::repository::unless_lost;
use super::state::Engine;
use crate::agent::caller::Who;
use crate::protocol::{TaskState, Timestamp};
use crate::store::{ItemKind, ItemWalk, TaskWalk, Uuid, Whose};
use crate::task::clean_up::{CleanUp, Owed, key, keys};
use crate::task::format;
use crate::task::overview::{Overview, OwedCleanUps, WaitKind};
use crate::task::record::Record;
use std::collections::{HashSet, VecDeque};

/// Which tasks [`Handle::overviews`](crate::Handle::overviews) gives. The default matches all of them.
#[derive(Clone, Debug, Default)]
pub struct OverviewFilter {
    /// Only those of the caller with this id.
    pub owner: Option<String>,
    /// Only those in this state.
    pub state: Option<TaskState>,
    /// Only those that wait for something of this kind.
    pub kind: Option<WaitKind>,
    /// Only those whose pause waits for this answerer.
    pub who: Option<Who>,
    /// Only those whose status has not changed since before this time.
    pub older_than: Option<Timestamp>,
    /// Only those that have clean-ups still to run.
    pub owes_clean_ups: bool,
}

impl OverviewFilter {
    fn may_be_in(&self, state: TaskState) -> bool {
        let must_wait = self.kind.is_some() || self.who.is_some();
        self.state.is_none_or(|wanted| wanted == state) && !(must_wait && state.is_terminal())
    }

    fn matches(&self, overview: &Overview) -> bool {
        let waits_for = overview.waits_for.as_ref();
        self.may_be_in(overview.state)
            && (self.owner.is_none() || self.owner == overview.owner)
            && (self.kind.is_none() || self.kind == waits_for.map(|wait| wait.kind))
            && (self.who.is_none() || self.who.as_ref() == waits_for.and_then(|wait| wait.who.as_ref()))
            && self.older_than.is_none_or(|time| overview.since < time)
            && !(self.owes_clean_ups && overview.owed_clean_ups.is_empty())
    }
}

/// A search for the tasks that a filter matches.
pub struct OverviewSearch {
    filter: OverviewFilter,
    source: Source,
    /// The tasks that have been found, and not looked at yet.
    found: VecDeque<Uuid>,
}

enum Source {
    Tasks(TaskWalk),
    /// With the tasks that it has met. One can owe the clean-ups of several calls.
    OwedCleanUps(ItemWalk, HashSet<Uuid>),
}

impl OverviewSearch {
    pub fn new(filter: OverviewFilter) -> Self {
        let whose = filter.owner.clone().map_or(Whose::Anyone, |owner| Whose::Owner(owner.into()));
        let source = match filter.owes_clean_ups {
            true => Source::OwedCleanUps(ItemWalk::new(ItemKind::OWED_CLEAN_UPS), HashSet::new()),
            false => {
                Source::Tasks(TaskWalk::new(whose, TaskState::ALL.into_iter().filter(|state| filter.may_be_in(*state))))
            }
        };
        Self { filter, source, found: VecDeque::new() }
    }

    pub async fn next(&mut self, engine: &Engine) -> Result<Option<Overview>, Fault> {
        loop {
            let Some(task) = self.found.pop_front() else {
                match self.source.next(engine).await.map_err(Fault::store)? {
                    Some(tasks) => self.found = tasks,
                    None => return Ok(None),
                }
                continue;
            };
            if let Some(record) = unless_lost(engine.tasks.load(task).await)?
                && let Some(overview) =
                    Some(of(engine, &record).await?).filter(|overview| self.filter.matches(overview))
            {
                return Ok(Some(overview));
            }
        }
    }
}

impl Source {
    async fn next(&mut self, engine: &Engine) -> crate::store::Result<Option<VecDeque<Uuid>>> {
        let store = &*engine.tasks.store;
        Ok(match self {
            Self::Tasks(walk) => {
                walk.next(store).await?.map(|batch| batch.iter().map(|listed| listed.position.1).collect())
            }
            Self::OwedCleanUps(walk, met) => walk
                .next(store)
                .await?
                .map(|batch| batch.iter().flat_map(|item| item.task).filter(|task| met.insert(*task)).collect()),
        })
    }
}

pub async fn of(engine: &Engine, record: &Record) -> Result<Overview, Fault> {
    let (store, mut all_owed) = (&engine.tasks.store, Vec::new());
    // A call is abandoned only as its task ends, unless a model goes on with another.
    let may_owe = record.model.is_some() || (record.state.is_terminal() && record.state != TaskState::Completed);
    let lists =
        if may_owe { store.items(ItemKind::OWED_CLEAN_UPS, keys(record.id), usize::MAX).await } else { Ok(Vec::new()) };
    for list in lists.map_err(Fault::store)? {
        let Ok(Owed { left, since, retries, .. }) = format::decode(&list.body) else { continue };
        let next = key(record.id, left.last().copied().unwrap_or_default());
        let next = store.item(ItemKind::CLEAN_UP, &next).await.map_err(Fault::store)?;
        let next = next.and_then(|item| format::decode::<CleanUp>(&item.body).ok());
        let (next_method, failures) =
            (next.map(|next| next.call.target.name().into()), retries.map_or(0, |retries| retries.failures));
        all_owed.push(OwedCleanUps { count: left.len(), next_method, failures, since });
    }
    Ok(Overview::of(record, all_owed))
}
