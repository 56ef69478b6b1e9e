//! The store's traits, on the tables in memory.

use super::items::ItemTable;
use super::tasks::{Task, TaskTable};
use crate::protocol::Timestamp;
use crate::store::{
    Edit, Filter, Head, Identity, Item, ItemKind, Items, Lanes, Listed, Page, Position, Result, Row, Search, Store,
    Tasks, Uuid, Write,
};
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};

/// Tasks in memory. They are gone when the last clone is dropped.
///
/// ```
/// # use a2a_runtime::{Server, store::MemoryStore};
/// # fn with(server: Server) -> Server {
/// server.store(MemoryStore::new())
/// # }
/// ```
#[derive(Clone)]
pub struct MemoryStore {
    tables: Arc<Mutex<Tables>>,
    capacity: usize,
}

#[derive(Default)]
struct Tables {
    identity: Option<Identity>,
    tasks: TaskTable,
    items: ItemTable,
}

impl MemoryStore {
    /// A store that keeps the latest 100,000 finished tasks.
    pub fn new() -> Self {
        Self::with_capacity(100_000)
    }

    /// A store that keeps the latest `capacity` finished tasks, and refuses new ones while it holds
    /// ten times as many others: those that are not finished, and older ones for which work is still owed.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { tables: Arc::default(), capacity: capacity.max(1) }
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        crate::lock(&self.tables)
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl Tables {
    /// The task that is being `written` counts as one that exists.
    fn allows(&self, edits: &[Edit], written: Option<Uuid>) -> bool {
        let exists = |task| Some(task) == written || self.tasks.version(task).is_some();
        edits.iter().all(|edit| self.items.has_expected_revision(edit) && edit.needed_task().is_none_or(exists))
    }

    fn is_full(&self, capacity: usize) -> bool {
        self.tasks.by_id.len() - self.tasks.indexes.ended.len().min(capacity) >= capacity.saturating_mul(10)
    }

    fn evict(&mut self, capacity: usize) {
        let ended = &self.tasks.indexes.ended;
        let oldest = ended.iter().take(ended.len().saturating_sub(capacity)).map(|(_, id)| *id);
        for task in oldest.filter(|task| !self.items.has_any_due(*task)).collect::<Vec<_>>() {
            self.delete(task);
        }
    }

    fn delete(&mut self, task: Uuid) {
        self.items.remove_all_of(task);
        self.tasks.remove(task);
    }
}

#[async_trait::async_trait]
impl Store for MemoryStore {
    fn location(&self) -> String {
        "memory".into()
    }

    fn is_durable(&self) -> bool {
        false
    }

    async fn claim(&self, candidate: Identity) -> Result<Identity> {
        Ok(self.tables().identity.get_or_insert(candidate).clone())
    }
}

#[async_trait::async_trait]
impl Tasks for MemoryStore {
    async fn write(&self, write: Arc<Write>) -> Result<bool> {
        let (mut tables, head) = (self.tables(), &write.head);
        if head.version == 1 && tables.is_full(self.capacity) {
            // Work that was owed may have been done since a task last ended.
            tables.evict(self.capacity);
        }
        if tables.tasks.version(head.id).unwrap_or(0) + 1 != head.version || !tables.allows(&write.edits, Some(head.id))
        {
            return Ok(false);
        }
        if head.version == 1 && tables.is_full(self.capacity) {
            return Err("the memory store is full of tasks that have not finished".into());
        }
        tables.tasks.put(&write);
        tables.items.apply(&write.edits);
        if let Some((kind, due)) = write.wake_items {
            tables.items.wake(head.id, kind, due);
        }
        if head.state.is_terminal() {
            tables.evict(self.capacity);
        }
        Ok(true)
    }

    async fn read(&self, task: Uuid) -> Result<Option<Row>> {
        Ok(self.tables().tasks.by_id.get(&task).map(|task| task.row()))
    }

    async fn head(&self, task: Uuid) -> Result<Option<Head>> {
        Ok(self.tables().tasks.by_id.get(&task).map(|task| task.head.clone()))
    }

    async fn pages(&self, task: Uuid, after: u64, lanes: Lanes, limit: usize) -> Result<Vec<Page>> {
        let tables = self.tables();
        let pages = tables.tasks.by_id.get(&task).map_or(&[][..], |task| &task.pages);
        let later = &pages[pages.partition_point(|page| page.end <= after)..];
        Ok(later.iter().filter(|page| lanes.has(page.lane)).take(limit).cloned().collect())
    }

    async fn delete(&self, tasks: &[Uuid]) -> Result<()> {
        tasks.iter().for_each(|task| self.tables().delete(*task));
        Ok(())
    }
}

#[async_trait::async_trait]
impl Search for MemoryStore {
    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>> {
        let listed = |task: &Task| Listed {
            position: (task.head.updated, task.head.id),
            row: (task.body.len() <= Listed::LARGEST_BODY).then(|| task.row()),
        };
        Ok(self.tables().tasks.matching(filter, before).take(limit).map(listed).collect())
    }

    async fn count(&self, filter: &Filter) -> Result<u64> {
        let tasks = &self.tables().tasks;
        Ok(match filter {
            Filter { whose, state, context: None, since: None } => tasks.indexes.count(whose, *state),
            _ => tasks.matching(filter, None).count(),
        } as u64)
    }

    async fn running(&self) -> Result<Vec<(Uuid, u64)>> {
        let tasks = &self.tables().tasks;
        Ok(tasks.indexes.running.iter().map(|(_, id)| (*id, tasks.by_id[id].head.version)).collect())
    }

    async fn wakes(&self, after: Option<Position>, limit: usize) -> Result<Vec<Position>> {
        let later = (after.map_or(Unbounded, Excluded), Unbounded);
        Ok(self.tables().tasks.indexes.by_wake.range(later).take(limit).copied().collect())
    }

    async fn ended(&self, before: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        let tables = self.tables();
        let old = tables.tasks.indexes.ended.range(..(before, Uuid::nil())).map(|(_, id)| *id);
        Ok(old.filter(|task| !tables.items.has_any_due(*task)).take(limit).collect())
    }
}

#[async_trait::async_trait]
impl Items for MemoryStore {
    async fn edit(&self, edits: Vec<Edit>, unchanged: Option<(Uuid, u64)>) -> Result<bool> {
        let mut tables = self.tables();
        let is_allowed = unchanged.is_none_or(|(task, version)| tables.tasks.version(task) == Some(version))
            && tables.allows(&edits, None);
        if is_allowed {
            tables.items.apply(&edits);
        }
        Ok(is_allowed)
    }

    async fn items(&self, kind: ItemKind, keys: RangeInclusive<Vec<u8>>, limit: usize) -> Result<Vec<Item>> {
        Ok(self.tables().items.in_range(kind, keys).take(limit).cloned().collect())
    }

    async fn due(&self, kind: ItemKind, after: Option<(Timestamp, Vec<u8>)>, limit: usize) -> Result<Vec<Item>> {
        Ok(self.tables().items.due(kind, after).take(limit).cloned().collect())
    }
}
