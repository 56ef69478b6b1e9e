//! Transactions, and the room on the disk that they need.
//!
//! A delete needs room in the WAL. The WAL can be used again only after a checkpoint, and a checkpoint needs room for
//! all that the database has grown by. So a transaction that grows the database commits only if the [`Reserve`] holds
//! that room, and a margin. However full the disk gets, a checkpoint and then a delete can succeed.

use super::counts::CountChanges;
use super::file::{self, WAL_BYTES};
use super::readers::ReadsInProgress;
use super::reserve::{Reserve, is_out_of_room, largest_file, out_of_room};
use super::residue;
use super::wal::{Checkpoint, Wal};
use rusqlite::{Connection, Result};
use std::fs::File;
use std::path::{Path, PathBuf};

/// Enough to start, and to delete a few rows at a time.
const MARGIN: u64 = 512 << 10;

pub struct Database {
    connection: Connection,
    /// The database's own file, for scrubs. Closing it drops the connections' locks, so it is closed after them.
    file: File,
    lock: File,
    path: PathBuf,
    wal: Wal,
    reserve: Reserve,
    page_bytes: u64,
    /// The size of the database at the last commit.
    committed_bytes: u64,
    /// The size of its file at the last checkpoint.
    file_bytes: u64,
    largest_file: u64,
}

impl Database {
    pub fn new(path: &Path, connection: Connection, lock: File, reads: ReadsInProgress) -> crate::store::Result<Self> {
        let page_bytes = number(&connection, "PRAGMA page_size")?;
        let mut database = Self {
            path: path.into(),
            wal: Wal::new(path, reads)?,
            reserve: Reserve::new(file::open_reserve(path)?)?,
            committed_bytes: number(&connection, "PRAGMA page_count")? * page_bytes,
            file_bytes: path.metadata()?.len(),
            largest_file: largest_file(),
            page_bytes,
            connection,
            file: File::options().read(true).write(true).open(path)?,
            lock,
        };
        database.tidy();
        Ok(database)
    }

    /// Commits all that `work` does, or nothing.
    pub fn transact<T>(&mut self, work: impl FnOnce(&Connection, &mut CountChanges) -> Result<T>) -> Result<T> {
        // Some errors have rolled back already, and then this one fails harmlessly.
        self.try_transact(work).inspect_err(|_| _ = self.connection.execute_batch("ROLLBACK"))
    }

    fn try_transact<T>(&mut self, work: impl FnOnce(&Connection, &mut CountChanges) -> Result<T>) -> Result<T> {
        self.connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        let mut counts = CountChanges::default();
        let result = work(&self.connection, &mut counts)?;
        counts.store(&self.connection)?;
        let bytes = number(&self.connection, "PRAGMA page_count")? * self.page_bytes;
        if bytes > self.committed_bytes {
            self.reserve_for(bytes)?;
        }
        self.connection.prepare_cached("COMMIT")?.execute([])?;
        self.committed_bytes = bytes;
        Ok(result)
    }

    fn reserve_for(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.largest_file {
            // The limit may have been raised since.
            self.largest_file = largest_file();
            if bytes > self.largest_file {
                return Err(out_of_room("it has reached the process's limit on the size of files"));
            }
        }
        self.reserve.grow_to(self.room_for(bytes)).map_err(|cause| {
            self.reserve.shrink_to(self.room_for(self.committed_bytes));
            out_of_room(cause)
        })
    }

    /// What the reserve must hold for a database of this size.
    fn room_for(&self, bytes: u64) -> u64 {
        bytes.saturating_sub(self.file_bytes) + MARGIN
    }

    /// Gives the next transaction the whole WAL, and the margin. [`Self::tidy`] takes back what it leaves.
    pub fn make_room(&mut self) {
        if self.checkpoint(Checkpoint::Restart).unwrap_or(false) {
            self.reserve.shrink_to(0);
        }
    }

    /// Runs between transactions. What fails here is tried again after a later one.
    pub fn tidy(&mut self) {
        if let Some(kind) = self.wal.due_checkpoint()
            && let Err(error) = self.checkpoint(kind)
        {
            tracing::warn!("the write-ahead log cannot be copied into the database: {error}");
        }
        if self.reserve.length() < MARGIN {
            self.refill_reserve();
        }
    }

    /// Returns `false` if an outside program's read is in the way.
    fn checkpoint(&mut self, kind: Checkpoint) -> Result<bool> {
        let mut is_done = self.wal.checkpoint(&self.connection, kind);
        if is_done.as_ref().is_err_and(is_out_of_room) {
            self.reserve.shrink_to(0);
            is_done = self.wal.checkpoint(&self.connection, kind);
        }
        self.file_bytes = self.path.metadata().map_or(self.file_bytes, |file| file.len());
        // What ordinary commits need stays, so that it is not written again after each checkpoint.
        self.reserve.shrink_to(self.room_for(self.committed_bytes).max(WAL_BYTES));
        self.refill_reserve();
        is_done
    }

    /// Empties the WAL, and clears a stretch of the file from this page on. Returns the next page, if there is one.
    pub fn scrub(&mut self, first: u64) -> crate::store::Result<Option<u64>> {
        const IN_USE: &str = "another program's long read or write keeps the write-ahead log from being emptied";
        if !self.checkpoint(Checkpoint::Truncate)? {
            return Err(IN_USE.into());
        }
        self.connection.execute_batch("PRAGMA shrink_memory; BEGIN IMMEDIATE")?;
        let cleared = self.wal.is_empty().then(|| residue::clear(&self.file, self.page_bytes, first));
        self.connection.execute_batch("ROLLBACK")?;
        Ok(cleared.ok_or(IN_USE)??)
    }

    fn refill_reserve(&mut self) {
        _ = self.reserve.grow_to(self.room_for(self.committed_bytes));
    }

    /// The last connection to close copies the WAL into the database, and deletes it.
    pub fn close(mut self) {
        self.reserve.shrink_to(MARGIN);
        drop((self.connection, self.file));
        _ = self.reserve.grow_to(MARGIN);
        // Closing is not enough: a child process that is being started shares the lock until it execs.
        _ = self.lock.unlock();
    }
}

fn number(connection: &Connection, pragma: &str) -> Result<u64> {
    connection.prepare_cached(pragma)?.query_one([], |row| row.get(0)).map(i64::cast_unsigned)
}
