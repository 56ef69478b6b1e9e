//! Deleting tasks, a portion to a transaction. What is deleted is overwritten, which takes as much room in the WAL.

use super::counts::{CountChanges, Group};
use crate::store::Uuid;
use rusqlite::{Connection, OptionalExtension, Result, params};

/// About what deleting a row writes besides its body: a page of its table, and of each index.
const ROW_BYTES: i64 = 8 << 10;

/// How much one transaction deletes.
#[derive(Clone, Copy, PartialEq)]
pub enum Portion {
    /// Rows until they come to this many bytes, and at least one.
    Bytes(i64),
    /// One row, leaving its bytes in the pages that it frees. It is for a row that is larger than all the room there is.
    OneRowNotOverwritten,
}

impl Portion {
    const MOST_BYTES: i64 = 4 << 20;
    pub const LARGEST: Self = Self::Bytes(Self::MOST_BYTES);
    /// No portion holds more tasks than this.
    pub const MOST_TASKS: usize = (Self::MOST_BYTES / ROW_BYTES) as usize;

    pub fn smaller(self) -> Option<Self> {
        match self {
            Self::Bytes(1) => Some(Self::OneRowNotOverwritten),
            Self::Bytes(bytes) => Some(Self::Bytes(if bytes > ROW_BYTES { bytes / 4 } else { 1 })),
            Self::OneRowNotOverwritten => None,
        }
    }

    pub fn larger(self) -> Self {
        match self {
            Self::Bytes(bytes) => Self::Bytes((bytes * 2).clamp(ROW_BYTES, Self::MOST_BYTES)),
            Self::OneRowNotOverwritten => Self::Bytes(1),
        }
    }
}

/// Returns how many of the tasks are wholly gone.
pub fn delete(connection: &Connection, counts: &mut CountChanges, tasks: &[Uuid], portion: Portion) -> Result<usize> {
    match portion {
        Portion::Bytes(bytes) => delete_bytes(connection, counts, tasks, bytes),
        Portion::OneRowNotOverwritten => {
            connection.execute_batch("PRAGMA secure_delete = FAST")?;
            let deleted = delete_bytes(connection, counts, tasks, 1);
            connection.execute_batch("PRAGMA secure_delete = ON")?;
            deleted
        }
    }
}

fn delete_bytes(connection: &Connection, counts: &mut CountChanges, tasks: &[Uuid], mut bytes: i64) -> Result<usize> {
    for (deleted, task) in tasks.iter().map(Uuid::as_bytes).enumerate() {
        for delete_one in [delete_last_page, delete_an_item] {
            while bytes > 0
                && let Some(length) = delete_one(connection, task)?
            {
                bytes -= length + ROW_BYTES;
            }
        }
        if bytes <= 0 {
            return Ok(deleted);
        }
        if let Some((group, length)) = delete_row(connection, task)? {
            counts.add(group, -1);
            bytes -= length + ROW_BYTES;
        }
    }
    Ok(tasks.len())
}

/// The last goes first, so that a reader finds no gap in a log. Returns the length of its body.
fn delete_last_page(connection: &Connection, task: &[u8; 16]) -> Result<Option<i64>> {
    const FIND: &str =
        "SELECT rowid, length(body) FROM a2a_log_pages WHERE task = ?1 ORDER BY upto DESC, lane DESC LIMIT 1";
    let found = connection.prepare_cached(FIND)?.query_one([task], |row| Ok((row.get::<_, i64>(0)?, row.get(1)?)));
    let Some((rowid, length)) = found.optional()? else { return Ok(None) };
    connection.prepare_cached("DELETE FROM a2a_log_pages WHERE rowid = ?1")?.execute([rowid])?;
    Ok(Some(length))
}

fn delete_an_item(connection: &Connection, task: &[u8; 16]) -> Result<Option<i64>> {
    const FIND: &str = "SELECT kind, key, length(body) FROM a2a_items WHERE task = ?1 LIMIT 1";
    let found = connection
        .prepare_cached(FIND)?
        .query_one([task], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, Vec<u8>>(1)?, row.get(2)?)));
    let Some((kind, key, length)) = found.optional()? else { return Ok(None) };
    connection.prepare_cached("DELETE FROM a2a_items WHERE kind = ?1 AND key = ?2")?.execute(params![kind, key])?;
    Ok(Some(length))
}

fn delete_row(connection: &Connection, task: &[u8; 16]) -> Result<Option<(Option<Group>, i64)>> {
    const FIND: &str = "SELECT owner, waits_for, state, is_running, length(body) FROM a2a_task_rows WHERE id = ?1";
    let found = connection.prepare_cached(FIND)?.query_one([task], |row| Ok((Group::of_row(row)?, row.get(4)?)));
    let found = found.optional()?;
    connection.prepare_cached("DELETE FROM a2a_task_rows WHERE id = ?1")?.execute([task])?;
    Ok(found)
}
