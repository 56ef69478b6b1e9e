//! Reads all tasks or items of some sort, a batch at a time.

use super::{Filter, Item, ItemKind, Listed, Position, Result, Store, Whose};
use crate::protocol::{TaskState, Timestamp};

const BATCH: usize = 128;

/// Goes through one filter after another, the latest tasks first. A task that changes meanwhile can be missed, or met twice.
pub(crate) struct TaskWalk {
    /// The last is the current one.
    filters: Vec<Filter>,
    before: Option<Position>,
}

impl TaskWalk {
    pub fn new(whose: Whose, states: impl IntoIterator<Item = TaskState>) -> Self {
        let filter = |state| Filter { state: Some(state), ..Filter::new(whose.clone()) };
        let mut filters: Vec<_> = states.into_iter().map(filter).collect();
        filters.reverse();
        Self { filters, before: None }
    }

    pub async fn next(&mut self, store: &dyn Store) -> Result<Option<Vec<Listed>>> {
        while let Some(filter) = self.filters.last() {
            let batch = store.list(filter, self.before, BATCH).await?;
            self.before = batch.get(BATCH - 1).map(|last| last.position);
            if self.before.is_none() {
                self.filters.pop();
            }
            if !batch.is_empty() {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }
}

/// Goes through the items of a kind, in order of key.
pub(crate) struct ItemWalk {
    kind: ItemKind,
    from: Option<Vec<u8>>,
}

impl ItemWalk {
    pub fn new(kind: ItemKind) -> Self {
        Self { kind, from: Some(Vec::new()) }
    }

    pub async fn next(&mut self, store: &dyn Store) -> Result<Option<Vec<Item>>> {
        let (Some(from), above_all_keys) = (self.from.clone(), vec![u8::MAX; 1025]) else { return Ok(None) };
        let batch = store.items(self.kind, from..=above_all_keys, BATCH).await?;
        self.from = batch.get(BATCH - 1).map(|last| [&last.key[..], &[0]].concat());
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }
}

/// Goes through the items of a kind that are due from one time up to another, in order of that time.
pub(crate) struct DueWalk {
    kind: ItemKind,
    after: Option<(Timestamp, Vec<u8>)>,
    to: Timestamp,
    has_ended: bool,
    /// Once it has ended, when the first of the later items is due.
    pub next_due: Option<Timestamp>,
}

impl DueWalk {
    /// A time that is `None` is no limit.
    pub fn new(kind: ItemKind, from: Option<Timestamp>, to: Option<Timestamp>) -> Self {
        let (after, to) = (from.map(|from| (from, Vec::new())), to.unwrap_or(Timestamp::from_micros(i64::MAX)));
        Self { kind, after, to, has_ended: false, next_due: None }
    }

    pub async fn next(&mut self, store: &dyn Store) -> Result<Option<Vec<Item>>> {
        if self.has_ended {
            return Ok(None);
        }
        let mut batch = store.due(self.kind, self.after.clone(), BATCH).await?;
        let later = batch.drain(batch.partition_point(|item| item.due <= Some(self.to))..).next();
        self.after = batch.get(BATCH - 1).and_then(|last| Some((last.due?, last.key.clone())));
        (self.has_ended, self.next_due) = (self.after.is_none(), later.and_then(|item| item.due));
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }
}
