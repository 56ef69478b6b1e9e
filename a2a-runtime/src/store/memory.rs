//! Tasks in memory, for tests.

use super::{
    Due, Filter, Head, Hook, Identity, Listed, PURGE_BATCH, Page, Position, Receipt, Result, Spend, Store, Uuid, Whose,
    Write,
};
use crate::protocol::{TaskState, Timestamp};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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
    tasks: HashMap<Uuid, Box<Task>>,
    indexes: HashMap<Index, BTreeSet<Position>>,
    receipts: HashMap<Receipt, Uuid>,
    /// The period and what was spent in it.
    accounts: HashMap<String, (i64, u64)>,
    due_hooks: BTreeSet<(Timestamp, Uuid, String)>,
}

struct Task {
    head: Head,
    body: Box<[u8]>,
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

#[derive(PartialEq, Eq, Hash)]
enum Index {
    Context {
        owner: String,
        context: String,
    },
    Owner(String, Option<TaskState>),
    Approver(String),
    /// All finished tasks stand under `Completed`, so that the oldest is found at once.
    State(TaskState),
    Expiry,
}

impl Index {
    const ENDED: Self = Self::State(TaskState::Completed);

    fn state(state: TaskState) -> Self {
        if state.is_terminal() { Self::ENDED } else { Self::State(state) }
    }

    fn entries(head: &Head) -> [Option<(Self, Position)>; 6] {
        let (owner, at) = ((!head.owner.is_empty()).then_some(&head.owner), (head.updated, head.id));
        [
            Some((Self::Context { owner: head.owner.clone(), context: head.context.clone() }, at)),
            Some((Self::state(head.state), at)),
            owner.map(|owner| (Self::Owner(owner.clone(), None), at)),
            owner.map(|owner| (Self::Owner(owner.clone(), Some(head.state)), at)),
            head.approver.clone().map(|scope| (Self::Approver(scope), at)),
            head.expires.map(|expires| (Self::Expiry, (expires, head.id))),
        ]
    }

    fn serving(filter: &Filter) -> Self {
        match (filter.whose.clone(), filter.context.clone()) {
            (Whose::Owner(owner), Some(context)) => Self::Context { owner, context },
            (Whose::Owner(owner), None) => Self::Owner(owner, filter.state),
            (Whose::Approver { scope, .. }, _) => Self::Approver(scope),
            (Whose::Anyone, _) => Self::state(filter.state.unwrap_or_default()),
        }
    }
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
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl Tables {
    fn index(&self, index: &Index) -> &BTreeSet<Position> {
        static EMPTY: BTreeSet<Position> = BTreeSet::new();
        self.indexes.get(index).unwrap_or(&EMPTY)
    }

    /// Moves a task between the indexes. One that it stays in is looked up once.
    fn reindex(&mut self, old: Option<&Head>, new: Option<&Head>) {
        let mut added = new.map(Index::entries).unwrap_or_default();
        for (removed, added) in old.map(Index::entries).unwrap_or_default().into_iter().zip(&mut added) {
            let Some((index, position)) = removed else { continue };
            let Some(positions) = self.indexes.get_mut(&index) else { continue };
            positions.remove(&position);
            positions.extend(added.take_if(|(next, _)| *next == index).map(|(_, position)| position));
            if positions.is_empty() {
                self.indexes.remove(&index);
            }
        }
        for (index, position) in added.into_iter().flatten() {
            self.indexes.entry(index).or_default().insert(position);
        }
    }

    fn matching(&self, filter: &Filter, before: Option<Position>) -> impl Iterator<Item = &Task> {
        let below = self
            .index(&Index::serving(filter))
            .range((Bound::Unbounded, before.map_or(Bound::Unbounded, Bound::Excluded)));
        let recent = below.rev().take_while(|(updated, _)| filter.since.is_none_or(|since| *updated >= since));
        recent.map(|(_, id)| &*self.tasks[id]).filter(|Task { head, .. }| {
            filter.state.is_none_or(|state| state == head.state)
                && filter.context.as_ref().is_none_or(|context| *context == head.context)
                && !matches!(&filter.whose, Whose::Approver { except, .. } if *except == head.owner)
        })
    }

    /// Returns whether there was a task old enough.
    fn remove_oldest_ended(&mut self, before: Option<Timestamp>) -> bool {
        let oldest =
            self.index(&Index::ENDED).first().copied().filter(|(ended, _)| before.is_none_or(|before| *ended < before));
        let Some(task) = oldest.and_then(|(_, id)| self.tasks.remove(&id)) else { return false };
        self.reindex(Some(&task.head), None);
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
        let (body, pages) = (write.body.as_slice().into(), write.pages.clone());
        let old = match tables.tasks.get_mut(&head.id) {
            Some(task) if task.head.version + 1 == head.version => {
                task.body = body;
                task.pages.extend(pages);
                Some(std::mem::replace(&mut task.head, head.clone()))
            }
            None if head.version == 1
                && !write.receipt.is_some_and(|receipt| tables.receipts.contains_key(&receipt)) =>
            {
                if tables.tasks.len() - tables.index(&Index::ENDED).len() >= self.capacity.saturating_mul(10) {
                    return Err("the memory store is full of tasks that have not finished".into());
                }
                tables.receipts.extend(write.receipt.map(|receipt| (receipt, head.id)));
                let task = Task {
                    head: head.clone(),
                    body,
                    pages,
                    receipt: write.receipt,
                    charged: Vec::new(),
                    hooks: BTreeMap::new(),
                };
                tables.tasks.insert(head.id, task.into());
                None
            }
            _ => return Ok(false),
        };
        tables.reindex(old.as_ref(), Some(head));
        write.hook.as_ref().map(|hook| tables.put_hook(hook));
        if write.wake_hooks {
            tables.wake_hooks(head);
        }
        if head.state.is_terminal() && tables.index(&Index::ENDED).len() > self.capacity {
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
        Ok(match Index::serving(filter) {
            index @ Index::Owner(..) if filter.since.is_none() => tables.index(&index).len(),
            _ => tables.matching(filter, None).count(),
        } as u64)
    }

    async fn working(&self) -> Result<Vec<(Uuid, u64)>> {
        let tables = self.tables();
        Ok(tables
            .index(&Index::State(TaskState::Working))
            .iter()
            .map(|(_, id)| (*id, tables.tasks[id].head.version))
            .collect())
    }

    async fn expired(&self, now: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        Ok(self.tables().index(&Index::Expiry).range(..=(now, Uuid::max())).take(limit).map(|(_, id)| *id).collect())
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
