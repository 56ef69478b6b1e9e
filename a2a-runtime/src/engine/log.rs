//! Reading a task's log.

use super::record::{Entry, Record, decode};
use super::snapshot::{Fold, Snapshot};
use super::{Engine, Result, store_failed};
use crate::protocol::{Error, ErrorKind, Task};
use serde_json::Value;
use std::sync::Arc;

const PAGES_PER_READ: usize = 16;

pub type Log = Vec<Arc<Entry>>;

/// How much of a task to show.
#[derive(Clone, Copy)]
pub struct View {
    pub history: usize,
    pub artifacts: bool,
}

impl View {
    pub const WHOLE: Self = Self { history: usize::MAX, artifacts: true };

    pub fn with_history(field: &str, length: Option<i32>) -> Result<Self> {
        let history = length
            .map_or(Ok(usize::MAX), usize::try_from)
            .map_err(|_| Error::invalid(field, "must not be negative"))?;
        Ok(Self { history, ..Self::WHOLE })
    }
}

pub fn not_found(id: &str) -> Error {
    ErrorKind::TaskNotFound
        .because(format!("There is no task {id:?}. It may have finished long enough ago to be deleted."))
}

impl Engine {
    /// The log up to this version, without its bulk. Pages never change, so no transaction is needed.
    pub(super) async fn log(&self, record: &Record) -> Result<Log> {
        let (mut log, mut position) = (Log::new(), 0);
        while position < record.log_length() {
            log.extend(self.read_on(record, &mut position, false).await?);
        }
        Ok(log)
    }

    /// The last result or draft.
    pub(super) async fn last_output(&self, record: &Record) -> Result<Option<Value>> {
        let Some(mut position) = record.counts.last_output else { return Ok(None) };
        Ok(match self.read_on(record, &mut position, true).await?.first().map(Arc::as_ref) {
            Some(Entry::Output { value, .. }) => Some(value.clone()),
            _ => None,
        })
    }

    /// Some of the entries from `position` on, which it moves past them.
    pub(super) async fn read_on(&self, record: &Record, position: &mut u64, bulk: bool) -> Result<Log> {
        if let Some(skip) = position.checked_sub(record.paged) {
            *position = record.log_length();
            return Ok(record
                .tail
                .iter()
                .skip(skip as usize)
                .filter(|entry| bulk || !entry.is_bulk())
                .cloned()
                .collect());
        }
        let mut pages = self.store.pages(record.id, *position, bulk, PAGES_PER_READ).await.map_err(store_failed)?;
        pages.retain(|page| page.end <= record.paged);
        let mut log = Log::new();
        for page in &pages {
            let entries: Log = decode(&page.body).map_err(store_failed)?;
            let start = page.end.saturating_sub(entries.len() as u64);
            log.extend(entries.into_iter().skip(position.saturating_sub(start) as usize));
        }
        *position = match pages.last() {
            Some(page) if bulk || pages.len() == PAGES_PER_READ => page.end,
            // Only a purge removes pages.
            None if bulk => return Err(not_found(&record.id.to_string())),
            _ => record.paged,
        };
        Ok(log)
    }

    pub(super) async fn task(&self, record: &Record, view: View) -> Result<Task> {
        self.snapshot(record, view).await.map(Task::from)
    }

    pub(super) async fn snapshot(&self, record: &Record, view: View) -> Result<Snapshot> {
        let (mut fold, mut position) = (Fold::default(), 0);
        while position < record.log_length() {
            fold.extend(record, &self.read_on(record, &mut position, view.artifacts).await?);
        }
        Ok(fold.finish(record, view))
    }
}
