//! Reading a task's log.

use super::codec::decode_page;
use super::entry::{Entry, Json, OpenLog};
use super::record::{Call, Record};
use super::{Engine, Result, store_failed};
use crate::protocol::{Error, ErrorKind, Message};
use serde_json::Value;
use std::sync::Arc;

const PAGES_PER_READ: usize = 16;

/// A version of a task, with all of its log but the pages of bulk.
pub struct Story {
    pub record: Arc<Record>,
    paged: OpenLog,
}

impl Story {
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.paged.iter().chain(self.record.tail.iter())
    }

    pub fn history(&self) -> impl Iterator<Item = Json<'_, Message>> {
        self.entries().filter_map(Entry::into_history)
    }

    pub fn last_call(&self) -> Option<Call> {
        self.entries()
            .filter_map(|entry| if let Entry::Call(call) = entry { Some(call) } else { None })
            .last()?
            .try_read()
    }
}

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
    pub(super) async fn story(&self, record: &Arc<Record>) -> Result<Story> {
        self.story_with(record, false, |_| {}).await
    }

    /// With `bulk`, the pages of bulk are visited on the way. Pages never change, so no transaction is needed.
    pub(super) async fn story_with(
        &self,
        record: &Arc<Record>,
        bulk: bool,
        mut visit: impl FnMut(Entry),
    ) -> Result<Story> {
        let (mut paged, mut position) = (OpenLog::default(), 0);
        while position < record.paged {
            let sort = |entry: Entry| if entry.is_bulk() { visit(entry) } else { paged.push(&entry) };
            self.read_on(record, &mut position, bulk, sort).await?;
        }
        Ok(Story { record: record.clone(), paged })
    }

    /// The last result or draft.
    pub(super) async fn last_output(&self, record: &Record) -> Result<Option<Value>> {
        let (Some(mut position), mut output) = (record.counts.last_output, None) else { return Ok(None) };
        let read = |entry: Entry| {
            if let Entry::Output { value, .. } = entry {
                output = Some(value.read());
            }
        };
        self.read_on(record, &mut position, true, read).await?;
        Ok(output)
    }

    /// Visits some of the entries from `position` on, and moves it past them. Pages of bulk are read only if asked for.
    pub(super) async fn read_on(
        &self,
        record: &Record,
        position: &mut u64,
        bulk: bool,
        mut visit: impl FnMut(Entry),
    ) -> Result<()> {
        if let Some(skip) = position.checked_sub(record.paged) {
            *position = record.log_length();
            record.tail.iter().skip(skip as usize).for_each(visit);
            return Ok(());
        }
        let mut pages = self.store.pages(record.id, *position, bulk, PAGES_PER_READ).await.map_err(store_failed)?;
        pages.retain(|page| page.end <= record.paged);
        for page in &mut pages {
            let entries = decode_page(std::mem::take(&mut page.body)).map_err(store_failed)?;
            let start = page.end.saturating_sub(entries.len() as u64);
            entries.iter().skip(position.saturating_sub(start) as usize).for_each(&mut visit);
        }
        *position = match pages.last() {
            Some(page) if bulk || pages.len() == PAGES_PER_READ => page.end,
            // Only a purge removes pages.
            None if bulk => return Err(not_found(&record.id.to_string())),
            _ => record.paged,
        };
        Ok(())
    }
}
