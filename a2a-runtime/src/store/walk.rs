//! Reads all tasks or items of some sort, a batch at a time.

use super::{Filter, Item, ItemKind, Listed, Position, Result, Store, Whose};
use crate::protocol::TaskState;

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
