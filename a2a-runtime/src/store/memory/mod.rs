//! Tasks in memory, for tests.

mod indexes;

use super::{
    Bytes, Due, Filter, Head, Hook, Identity, Listed, PURGE_BATCH, Page, Position, Receipt, Result, Spend, Store, Uuid,
    Whose, Write,
};
use crate::protocol::{TaskState, Timestamp};
use indexes::Indexes;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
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
    tasks: foldhash::HashMap<Uuid, Box<Task>>,
    indexes: Indexes,
    receipts: HashMap<Receipt, Uuid>,
    /// The period and what was spent in it.
    accounts: HashMap<String, (i64, u64)>,
    due_hooks: BTreeSet<(Timestamp, Uuid, String)>,
}

struct Task {
    head: Head,
    /// What the index of contexts has it under.
    context: u128,
    body: Bytes,
    pages: Vec<Page>,
    receipt: Option<Receipt>,
    charged: Vec<Uuid>,
    hooks: BTreeMap<String, StoredHook>,
}

struct StoredHook {
    hook: Hook,
    due: Option<Timestamp>,
    woken: u64,
}

impl MemoryStore {
    /// A store that keeps the latest 100,000 finished tasks.
    pub fn new() -> Self {
        Self::with_capacity(100_000)
    }

    /// A store that keeps the latest `capacity` finished tasks, and refuses new ones while it holds
    /// ten times as many that are not finished.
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
    fn matching(&self, filter: &Filter, before: Option<Position>) -> impl Iterator<Item = &Task> {
        let recent = self
            .indexes
            .candidates(filter, before)
            .take_while(|(updated, _)| filter.since.is_none_or(|since| *updated >= since));
        recent.map(|(_, id)| &*self.tasks[&id]).filter(|Task { head, .. }| {
            filter.state.is_none_or(|state| state == head.state)
                && filter.context.as_ref().is_none_or(|context| *context == head.context)
                && match &filter.whose {
                    Whose::Owner(owner) => *owner == head.owner,
                    Whose::Approver { except, .. } => *except != head.owner,
                    Whose::Anyone => true,
                }
        })
    }

    /// Returns whether there was a task old enough.
    fn remove_oldest_ended(&mut self, before: Option<Timestamp>) -> bool {
        let oldest =
            self.indexes.ended.first().copied().filter(|(ended, _)| before.is_none_or(|before| *ended < before));
        let Some(task) = oldest.and_then(|(_, id)| self.tasks.remove(&id)) else { return false };
        self.indexes.remove(&task.head, task.context);
        task.receipt.map(|receipt| self.receipts.remove(&receipt));
        for (id, hook) in task.hooks {
            hook.due.map(|due| self.due_hooks.remove(&(due, task.head.id, id)));
        }
        true
    }

    /// Edits a hook, or its absence, and keeps the index of due hooks in step.
    fn edit_hook<T>(&mut self, task: Uuid, id: &str, edit: impl FnOnce(&mut Option<StoredHook>) -> T) -> Option<T> {
        let hooks = &mut self.tasks.get_mut(&task)?.hooks;
        let mut slot = hooks.remove(id);
        let entry = |slot: &Option<StoredHook>| Some((slot.as_ref()?.due?, task, id.to_owned()));
        entry(&slot).map(|entry| self.due_hooks.remove(&entry));
        let result = edit(&mut slot);
        self.due_hooks.extend(entry(&slot));
        hooks.extend(slot.map(|hook| (id.to_owned(), hook)));
        Some(result)
    }

    fn put_hook(&mut self, hook: &Hook) -> bool {
        let stored = StoredHook { hook: hook.clone(), due: Some(Timestamp::default()), woken: 0 };
        self.edit_hook(hook.task, &hook.id, |slot| *slot = Some(stored)).is_some()
    }

    fn wake_hooks(&mut self, head: &Head) {
        for id in self.tasks[&head.id].hooks.keys().cloned().collect::<Vec<_>>() {
            self.edit_hook(head.id, &id, |slot| {
                slot.iter_mut()
                    .for_each(|hook| (hook.woken, hook.due) = (head.version, hook.due.or(Some(head.updated))));
            });
        }
    }
}

#[async_trait::async_trait]
impl Store for MemoryStore {
    fn location(&self) -> String {
        "memory".into()
    }

    async fn claim(&self, candidate: Identity) -> Result<Identity> {
        Ok(self.tables().identity.get_or_insert(candidate).clone())
    }

    async fn write(&self, write: Arc<Write>) -> Result<bool> {
        let (tables, head) = (&mut *self.tables(), &write.head);
        let (body, pages) = (write.body.clone(), write.pages.clone());
        match tables.tasks.get_mut(&head.id) {
            Some(task) if task.head.version + 1 == head.version => {
                task.body = body;
                task.pages.extend(pages);
                tables.indexes.remove(&task.head, task.context);
                let (owner, context) = (take(&mut task.head.owner), take(&mut task.head.context));
                task.head = Head { owner, context, approver: head.approver.clone(), ..*head };
                tables.indexes.insert(head, task.context);
            }
            None if head.version == 1
                && !write.receipt.is_some_and(|receipt| tables.receipts.contains_key(&receipt)) =>
            {
                if tables.tasks.len() - tables.indexes.ended.len() >= self.capacity.saturating_mul(10) {
                    return Err("the memory store is full of tasks that have not finished".into());
                }
                tables.receipts.extend(write.receipt.map(|receipt| (receipt, head.id)));
                let context = tables.indexes.key(&head.owner, &head.context);
                tables.indexes.insert(head, context);
                let task = Task {
                    context,
                    head: head.clone(),
                    body,
                    pages,
                    receipt: write.receipt,
                    charged: Vec::new(),
                    hooks: BTreeMap::new(),
                };
                tables.tasks.insert(head.id, task.into());
            }
            _ => return Ok(false),
        }
        write.hook.as_ref().map(|hook| tables.put_hook(hook));
        if write.wake_hooks {
            tables.wake_hooks(head);
        }
        if head.state.is_terminal() && tables.indexes.ended.len() > self.capacity {
            tables.remove_oldest_ended(None);
        }
        Ok(true)
    }

    async fn read(&self, task: Uuid) -> Result<Option<Vec<u8>>> {
        Ok(self.tables().tasks.get(&task).map(|task| task.body.to_vec()))
    }

    async fn find(&self, receipt: Receipt) -> Result<Option<Uuid>> {
        Ok(self.tables().receipts.get(&receipt).copied())
    }

    async fn pages(&self, task: Uuid, after: u64, bulk: bool, limit: usize) -> Result<Vec<Page>> {
        let tables = self.tables();
        let pages = tables.tasks.get(&task).map_or(&[][..], |task| &task.pages);
        let later = &pages[pages.partition_point(|page| page.end <= after)..];
        Ok(later.iter().filter(|page| bulk || !page.bulk).take(limit).cloned().collect())
    }

    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>> {
        let listed = |Task { head, body, .. }: &Task| Listed {
            position: (head.updated, head.id),
            body: (body.len() <= Listed::LARGEST_BODY).then(|| body.to_vec()),
        };
        Ok(self.tables().matching(filter, before).take(limit).map(listed).collect())
    }

    async fn count(&self, filter: &Filter) -> Result<u64> {
        let tables = self.tables();
        Ok(match filter {
            Filter { whose: Whose::Owner(owner), context: None, since: None, state } => {
                tables.indexes.of_owner(owner, *state).len()
            }
            _ => tables.matching(filter, None).count(),
        } as u64)
    }

    async fn working(&self) -> Result<Vec<(Uuid, u64)>> {
        let tables = self.tables();
        Ok(tables
            .indexes
            .in_state(TaskState::Working)
            .iter()
            .map(|(_, id)| (*id, tables.tasks[id].head.version))
            .collect())
    }

    async fn expired(&self, now: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        Ok(self.tables().indexes.by_expiry.range(..=(now, Uuid::max())).take(limit).map(|(_, id)| *id).collect())
    }

    async fn purge(&self, before: Timestamp) -> Result<bool> {
        let mut tables = self.tables();
        Ok((0..PURGE_BATCH).all(|_| tables.remove_oldest_ended(Some(before))))
    }

    async fn spend(&self, spend: Spend) -> Result<bool> {
        let Tables { tasks, accounts, .. } = &mut *self.tables();
        let charged = &mut tasks.get_mut(&spend.task).ok_or("the task to charge for is gone")?.charged;
        if !charged.contains(&spend.effect) {
            let current = accounts.get(&spend.account).copied().filter(|(period, _)| *period >= spend.period);
            let (period, spent) = current.unwrap_or((spend.period, 0));
            if spent + spend.cost > spend.limit {
                return Ok(false);
            }
            accounts.insert(spend.account, (period, spent + spend.cost));
            charged.push(spend.effect);
        }
        Ok(true)
    }

    async fn put_hook(&self, hook: Hook, limit: usize) -> Result<bool> {
        let mut tables = self.tables();
        let others =
            tables.tasks.get(&hook.task).map_or(0, |task| task.hooks.keys().filter(|id| **id != hook.id).count());
        Ok(others < limit && tables.put_hook(&hook))
    }

    async fn hooks(&self, task: Uuid) -> Result<Vec<Hook>> {
        Ok(self
            .tables()
            .tasks
            .get(&task)
            .iter()
            .flat_map(|task| task.hooks.values())
            .map(|stored| stored.hook.clone())
            .collect())
    }

    async fn delete_hook(&self, task: Uuid, id: &str) -> Result<()> {
        self.tables().edit_hook(task, id, Option::take);
        Ok(())
    }

    async fn take_hooks(&self, now: Timestamp, until: Timestamp, limit: usize) -> Result<Vec<Hook>> {
        let mut tables = self.tables();
        let due: Vec<_> = tables.due_hooks.iter().take_while(|(due, ..)| *due <= now).take(limit).cloned().collect();
        let take = |slot: &mut Option<StoredHook>| {
            let stored = slot.as_mut()?;
            (stored.due, stored.hook.revision) = (Some(until), stored.hook.revision + 1);
            Some(stored.hook.clone())
        };
        Ok(due.into_iter().filter_map(|(_, task, id)| tables.edit_hook(task, &id, take)?).collect())
    }

    async fn update_hook(&self, hook: Hook, due: Due) -> Result<bool> {
        let update = |slot: &mut Option<StoredHook>| {
            let Some(stored) = slot.as_mut().filter(|stored| stored.hook.revision == hook.revision) else {
                return false;
            };
            stored.hook.body.clone_from(&hook.body);
            stored.due = match due {
                Due::At(time) => Some(time),
                Due::AfterVersion(seen) => (stored.woken > seen).then(Timestamp::default),
            };
            true
        };
        Ok(self.tables().edit_hook(hook.task, &hook.id, update).unwrap_or(false))
    }
}
