//! A host's own store: it wraps another, and fails or misbehaves on request.

use a2a_runtime::async_trait;
use a2a_runtime::protocol::Timestamp;
use a2a_runtime::store::*;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use tokio::sync::OwnedMutexGuard;

/// What happens to one write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    Refused,
    /// It is committed, and yet reported as failed, as when a connection breaks.
    Unacknowledged,
    /// It is committed over whatever version is stored.
    NoCompare,
}

type Decide = Box<dyn FnMut(&Write) -> Fault + Send>;

#[derive(Clone)]
pub struct FaultyStore {
    inner: Arc<dyn Store>,
    /// Whether an edit of items meets faults too, as a write that has only those edits.
    faults_edits: bool,
    /// Whether it stays open for the next server when one shuts down.
    outlives_servers: bool,
    decide: Arc<Mutex<Option<Decide>>>,
    /// The head of every write that was committed, by task and in order.
    pub commits: Arc<Mutex<HashMap<Uuid, Vec<Head>>>>,
    /// The bytes of all pages that have been read.
    pub page_bytes_read: Arc<AtomicUsize>,
    one_at_a_time: Arc<tokio::sync::Mutex<()>>,
    waiting: Arc<AtomicUsize>,
}

impl Default for FaultyStore {
    fn default() -> Self {
        Self::over(MemoryStore::new())
    }
}

impl FaultyStore {
    fn over(inner: impl Store) -> Self {
        Self {
            inner: Arc::new(inner),
            faults_edits: false,
            outlives_servers: false,
            decide: Arc::default(),
            commits: Arc::default(),
            page_bytes_read: Arc::default(),
            one_at_a_time: Arc::default(),
            waiting: Arc::default(),
        }
    }

    /// A store for one server after another, whose edits of items meet faults too.
    pub fn for_many_servers(inner: impl Store) -> Self {
        Self { faults_edits: true, outlives_servers: true, ..Self::over(inner) }
    }

    /// A store that commits one write or edit, and reports it and all later ones as failed.
    pub fn cut_off_after_one_commit(inner: impl Store) -> Self {
        let (store, mut next) = (Self { faults_edits: true, ..Self::over(inner) }, Fault::Unacknowledged);
        store.decide(move |_| std::mem::replace(&mut next, Fault::Refused));
        store
    }

    fn fault_for(&self, write: &Write) -> Fault {
        self.decide.lock().unwrap().as_mut().map_or(Fault::None, |decide| decide(write))
    }

    pub fn decide(&self, decide: impl FnMut(&Write) -> Fault + Send + 'static) {
        *self.decide.lock().unwrap() = Some(Box::new(decide));
    }

    /// No write goes on until the result is dropped.
    pub async fn hold_writes(&self) -> OwnedMutexGuard<()> {
        self.one_at_a_time.clone().lock_owned().await
    }

    /// How many writes wait behind [`Self::hold_writes`].
    pub fn waiting_writes(&self) -> usize {
        self.waiting.load(Ordering::Relaxed)
    }

    pub fn set(&self, fault: Fault) {
        self.decide(move |_| fault);
    }
}

#[async_trait]
impl Store for FaultyStore {
    fn location(&self) -> String {
        "a faulty store".into()
    }

    async fn claim(&self, candidate: Identity) -> Result<Identity> {
        self.inner.claim(candidate).await
    }

    async fn close(&self) {
        if !self.outlives_servers {
            self.inner.close().await
        }
    }
}

#[async_trait]
impl Tasks for FaultyStore {
    async fn write(&self, write: Arc<Write>) -> Result<bool> {
        // As a real store would, it lets others run between a read and the write that follows.
        tokio::task::yield_now().await;
        self.waiting.fetch_add(1, Ordering::Relaxed);
        let turn = self.hold_writes().await;
        self.waiting.fetch_sub(1, Ordering::Relaxed);
        let fault = self.fault_for(&write);
        let (mut actual, stored) =
            ((*write).clone(), self.commits.lock().unwrap().get(&write.head.id).map_or(0, Vec::len));
        match fault {
            Fault::Refused => return Err("SELECT secret FROM tasks: disk I/O error".into()),
            Fault::NoCompare => actual.head.version = stored as u64 + 1,
            Fault::None | Fault::Unacknowledged => {}
        }
        let (inner, commits) = (self.inner.clone(), self.commits.clone());
        // A write goes on if its caller leaves, so it must be noted then too.
        let write_and_note = tokio::spawn(async move {
            let (_turn, won) = (turn, inner.write(actual.into()).await?);
            if won {
                commits.lock().unwrap().entry(write.head.id).or_default().push(write.head.clone());
            }
            Result::Ok(won)
        });
        let won = write_and_note.await??;
        if fault == Fault::Unacknowledged { Err("the connection broke".into()) } else { Ok(won) }
    }

    async fn read(&self, task: Uuid) -> Result<Option<Row>> {
        let (row, noted) = (self.inner.read(task).await?, self.commits.lock().unwrap().get(&task).map_or(0, Vec::len));
        // A database can show a commit to a reader before it has told the writer, who then notes it in `commits`.
        if row.as_ref().is_some_and(|row| row.version > noted as u64) {
            drop(self.one_at_a_time.lock().await);
        }
        Ok(row)
    }

    async fn head(&self, task: Uuid) -> Result<Option<Head>> {
        self.inner.head(task).await
    }

    async fn pages(&self, task: Uuid, after: u64, lanes: Lanes, limit: usize) -> Result<Vec<Page>> {
        let pages = self.inner.pages(task, after, lanes, limit).await?;
        self.page_bytes_read.fetch_add(pages.iter().map(|page| page.body.len()).sum(), Ordering::Relaxed);
        Ok(pages)
    }

    async fn delete(&self, tasks: &[Uuid]) -> Result<()> {
        self.inner.delete(tasks).await
    }

    async fn scrub(&self) -> Result<()> {
        self.inner.scrub().await
    }
}

#[async_trait]
impl Search for FaultyStore {
    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>> {
        self.inner.list(filter, before, limit).await
    }

    async fn count(&self, filter: &Filter) -> Result<u64> {
        self.inner.count(filter).await
    }

    async fn running(&self) -> Result<Vec<(Uuid, u64)>> {
        self.inner.running().await
    }

    async fn wakes(&self, after: Option<Position>, limit: usize) -> Result<Vec<Position>> {
        self.inner.wakes(after, limit).await
    }

    async fn ended(&self, before: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        self.inner.ended(before, limit).await
    }
}

#[async_trait]
impl Items for FaultyStore {
    async fn edit(&self, edits: Vec<Edit>, unchanged: Option<(Uuid, u64)>) -> Result<bool> {
        if !self.faults_edits {
            return self.inner.edit(edits, unchanged).await;
        }
        let _turn = self.one_at_a_time.lock().await;
        let mut write = Write::default();
        write.edits = edits;
        match self.fault_for(&write) {
            Fault::Refused => Err("disk I/O error".into()),
            Fault::Unacknowledged => {
                self.inner.edit(write.edits, unchanged).await.and(Err("the connection broke".into()))
            }
            Fault::None | Fault::NoCompare => self.inner.edit(write.edits, unchanged).await,
        }
    }

    async fn items(&self, kind: ItemKind, keys: RangeInclusive<Vec<u8>>, limit: usize) -> Result<Vec<Item>> {
        self.inner.items(kind, keys, limit).await
    }

    async fn due(&self, kind: ItemKind, after: Option<(Timestamp, Vec<u8>)>, limit: usize) -> Result<Vec<Item>> {
        self.inner.due(kind, after, limit).await
    }
}
