//! The store's traits, on the writer and the readers.

use super::database::Database;
use super::deletes::{self, Portion};
use super::readers::{Pool, Readers};
use super::reads::rows;
use super::reserve::is_out_of_room;
use super::writer::Writer;
use super::{file, reads, residue, writes};
use crate::protocol::{TaskState, Timestamp};
use crate::store::sql::{self, Query, bound};
use crate::store::{
    Edit, Filter, Head, Identity, Item, ItemKind, Items, Lanes, Listed, Page, Position, Result, Row, Search, Store,
    Tasks, Uuid, Whose, Write,
};
use rusqlite::{Connection, params, params_from_iter};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Tasks in one SQLite file, for one server at a time.
pub struct SqliteStore {
    path: PathBuf,
    writer: Writer,
    readers: Readers,
}

impl SqliteStore {
    /// Opens the file, or makes it and its folder, private to the user.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let (connection, lock) = file::open_for_writing(&path)?;
        let (readers, reads) = Readers::open(&path)?;
        let writer = Writer::start(Database::new(&path, connection, lock, reads)?)?;
        Ok(Self { path, writer, readers })
    }
}

async fn query<T: Send + 'static>(
    pool: &Pool,
    query: Query,
    read: fn(&rusqlite::Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    pool.read(move |connection| rows(connection, &query.text, params_from_iter(query.parameters), read)).await
}

#[async_trait::async_trait]
impl Store for SqliteStore {
    fn location(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    async fn claim(&self, candidate: Identity) -> Result<Identity> {
        let claim = move |connection: &Connection| {
            connection.execute(sql::CLAIM, params![candidate.agent, candidate.secret])?;
            connection.query_one(sql::IDENTITY, [], |row| Ok(Identity { agent: row.get(0)?, secret: row.get(1)? }))
        };
        self.writer.write(move |connection, _| claim(connection)).await
    }

    async fn close(&self) {
        // The readers go first, so that the writer is the last connection and folds the WAL into the file.
        self.readers.close().await;
        self.writer.close().await;
    }
}

#[async_trait::async_trait]
impl Tasks for SqliteStore {
    async fn write(&self, write: Arc<Write>) -> Result<bool> {
        self.writer.write(move |connection, counts| writes::write(connection, counts, &write)).await
    }

    async fn read(&self, task: Uuid) -> Result<Option<Row>> {
        Ok(self
            .readers
            .lookups
            .read(move |connection| rows(connection, sql::READ, [task.as_bytes()], reads::task))
            .await?
            .pop())
    }

    async fn head(&self, task: Uuid) -> Result<Option<Head>> {
        Ok(self
            .readers
            .lookups
            .read(move |connection| rows(connection, sql::HEAD, [task.as_bytes()], reads::head))
            .await?
            .pop())
    }

    async fn pages(&self, task: Uuid, after: u64, lanes: Lanes, limit: usize) -> Result<Vec<Page>> {
        let read = move |connection: &Connection| {
            rows(connection, sql::PAGES, params![task.as_bytes(), bound(after), lanes.0, bound(limit)], reads::page)
        };
        self.readers.lookups.read(read).await
    }

    async fn delete(&self, tasks: &[Uuid]) -> Result<()> {
        let (mut left, mut portion) = (tasks, Portion::LARGEST);
        while !left.is_empty() {
            let batch = left[..left.len().min(Portion::MOST_TASKS)].to_vec();
            match self
                .writer
                .write(move |connection, counts| deletes::delete(connection, counts, &batch, portion))
                .await
            {
                Ok(deleted) => {
                    if portion == Portion::OneRowNotOverwritten {
                        tracing::warn!(task = %left[0], "the disk is too full to overwrite all of a deleted task");
                    }
                    (left, portion) = (&left[deleted..], portion.larger());
                }
                Err(error) if error.downcast_ref().is_some_and(is_out_of_room) => {
                    portion = portion.smaller().ok_or(error)?
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn scrub(&self) -> Result<()> {
        let mut next = Some(residue::FIRST_PAGE);
        while let Some(page) = next {
            next = self.writer.scrub(page).await?;
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Search for SqliteStore {
    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>> {
        // The index of waiting tasks also holds those that the filter leaves out, and a search would walk them all.
        if matches!(filter.whose, Whose::Waiting { .. }) {
            let wider = Filter { context: None, since: None, ..filter.clone() };
            if self.count(&wider).await? == 0 {
                return Ok(Vec::new());
            }
        }
        // A message that names a context waits for these searches: for its latest task, and for its pauses.
        let routes = filter.context.is_some() && (limit == 1 || filter.state.is_some_and(TaskState::is_paused));
        let pool = if routes { &self.readers.lookups } else { &self.readers.lists };
        query(pool, Query::list(filter, before, limit), reads::listed).await
    }

    async fn count(&self, filter: &Filter) -> Result<u64> {
        let pool = if Query::has_stored_count(filter) { &self.readers.lookups } else { &self.readers.scans };
        Ok(query(pool, Query::count(filter), reads::count).await?.iter().sum())
    }

    async fn running(&self) -> Result<Vec<(Uuid, u64)>> {
        self.readers.lookups.read(|connection| rows(connection, reads::RUNNING, [], reads::id_and_version)).await
    }

    async fn wakes(&self, after: Option<Position>, limit: usize) -> Result<Vec<Position>> {
        query(&self.readers.lookups, Query::wakes(after, limit), reads::position).await
    }

    async fn ended(&self, before: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        query(&self.readers.lookups, Query::ended(before, limit), reads::id).await
    }
}

#[async_trait::async_trait]
impl Items for SqliteStore {
    async fn edit(&self, edits: Vec<Edit>, unchanged: Option<(Uuid, u64)>) -> Result<bool> {
        self.writer.write(move |connection, _| writes::edit(connection, &edits, unchanged)).await
    }

    async fn items(&self, kind: ItemKind, keys: RangeInclusive<Vec<u8>>, limit: usize) -> Result<Vec<Item>> {
        let read = move |connection: &Connection| {
            rows(connection, sql::ITEMS, params![kind.0, keys.start(), keys.end(), bound(limit)], reads::item)
        };
        self.readers.lookups.read(read).await
    }

    async fn due(&self, kind: ItemKind, after: Option<(Timestamp, Vec<u8>)>, limit: usize) -> Result<Vec<Item>> {
        query(&self.readers.lookups, Query::due(kind, after, limit), reads::item).await
    }
}
