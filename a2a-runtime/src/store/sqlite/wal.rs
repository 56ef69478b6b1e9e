//! Checkpoints, which keep the write-ahead log short.
//!
//! SQLite starts the log again only at a moment when no read uses it. Reads that overlap leave no such moment, so the
//! writer makes one: it waits for the reads that have begun, and holds up none.

use super::file::{self, BUSY_TIMEOUT, WAL_BYTES};
use super::readers::ReadsInProgress;
use rusqlite::{Connection, Result};
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

/// While an outside program reads, as a backup does, a checkpoint is tried each time that the log has grown by this.
const RETRY_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Checkpoint {
    /// The next commit writes over the log, which keeps its room on the disk.
    Restart,
    /// The log is cut to nothing.
    Truncate,
}

pub struct Wal {
    /// SQLite takes no lock on this file, so closing it drops none.
    file: File,
    reads: ReadsInProgress,
    /// The file's length when a checkpoint was last due.
    tried_at: u64,
}

impl Wal {
    pub fn new(database: &Path, reads: ReadsInProgress) -> std::io::Result<Self> {
        Ok(Self { file: File::open(file::beside(database, "-wal")?)?, reads, tried_at: 0 })
    }

    /// SQLite cuts the file to [`WAL_BYTES`] when the log starts again, so a longer file is a longer log.
    pub fn due_checkpoint(&mut self) -> Option<Checkpoint> {
        // Not `metadata`: once a file's times have been read, Linux gives its next write a new one, which the commit
        // must then sync as well.
        let length = self.file.seek(SeekFrom::End(0)).unwrap_or(0);
        if length <= WAL_BYTES {
            self.tried_at = 0;
            return None;
        }
        if (self.tried_at..self.tried_at + RETRY_BYTES).contains(&length) {
            return None;
        }
        self.tried_at = length;
        Some(if length > 2 * WAL_BYTES { Checkpoint::Truncate } else { Checkpoint::Restart })
    }

    pub fn is_empty(&mut self) -> bool {
        self.file.seek(SeekFrom::End(0)).is_ok_and(|length| length == 0)
    }

    /// Copies the log into the database. Returns `false` if an outside program's read is in the way.
    pub fn checkpoint(&self, connection: &Connection, kind: Checkpoint) -> Result<bool> {
        let run = |pragma| {
            self.reads.wait();
            connection.query_one(pragma, [], |row| row.get(0)).map(|is_blocked: bool| !is_blocked)
        };
        // After the first wait every read sees the last commit, so all of the log can be copied. After the second,
        // every read uses the database alone.
        run("PRAGMA wal_checkpoint(PASSIVE)")?;
        connection.busy_timeout(Duration::ZERO)?;
        let is_done = run(match kind {
            Checkpoint::Restart => "PRAGMA wal_checkpoint(RESTART)",
            Checkpoint::Truncate => "PRAGMA wal_checkpoint(TRUNCATE)",
        });
        connection.busy_timeout(BUSY_TIMEOUT)?;
        is_done
    }
}
