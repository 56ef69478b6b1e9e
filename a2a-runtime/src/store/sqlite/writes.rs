//! The statements that write tasks and items.
//!
//! They share a transaction with others, so each function makes all of its checks before its first change.

use super::counts::{CountChanges, Group};
use crate::protocol::Timestamp;
use crate::store::{Edit, Head, Item, Uuid, Write};
use rusqlite::{Connection, OptionalExtension, Params, Result, params, params_from_iter};

pub fn write(connection: &Connection, counts: &mut CountChanges, write: &Write) -> Result<bool> {
    const PUT_PAGE: &str = "
        INSERT INTO a2a_log_pages (task, upto, lane, body) VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET body = excluded.body";
    const WAKE_ITEMS: &str = "UPDATE a2a_items SET due = ?3 WHERE task = ?1 AND kind = ?2 AND due IS NULL";
    let (head, id) = (&write.head, write.head.id.as_bytes());
    if !allows(connection, &write.edits, Some(head.id))? || !put_row(connection, counts, write)? {
        return Ok(false);
    }
    for page in &write.pages {
        execute(connection, PUT_PAGE, params![id, page.end as i64, page.lane, &*page.body])?;
    }
    apply(connection, &write.edits)?;
    if let Some((kind, due)) = write.wake_items {
        execute(connection, WAKE_ITEMS, params![id, kind.0, due.as_micros()])?;
    }
    Ok(true)
}

pub fn edit(connection: &Connection, edits: &[Edit], unchanged: Option<(Uuid, u64)>) -> Result<bool> {
    if let Some((task, expected)) = unchanged
        && version(connection, task)? != Some(expected as i64)
    {
        return Ok(false);
    }
    let is_allowed = allows(connection, edits, None)?;
    if is_allowed {
        apply(connection, edits)?;
    }
    Ok(is_allowed)
}

/// Returns `false` if the stored version is not the one before.
fn put_row(connection: &Connection, counts: &mut CountChanges, Write { head, body, .. }: &Write) -> Result<bool> {
    const INSERT: &str = "
        INSERT INTO a2a_task_rows (id, version, owner, context, state, updated, is_running, wake, waits_for, body)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT DO NOTHING";
    const UPDATE: &str = "
        UPDATE a2a_task_rows
        SET version = ?2, owner = ?3, context = ?4, state = ?5, updated = ?6, is_running = ?7, wake = ?8,
            waits_for = ?9, body = ?10
        WHERE id = ?1 AND version = ?2 - 1 AND (NOT is_running OR waits_for IS NOT NULL) = ?11";
    const PREVIOUS: &str =
        "SELECT owner, waits_for, state, is_running FROM a2a_task_rows WHERE id = ?1 AND version = ?2 - 1";
    let (id, version, state) = (head.id.as_bytes(), head.version as i64, head.state as i64);
    let (updated, wake) = (head.updated.as_micros(), head.wake.map(Timestamp::as_micros));
    let Head { owner, context, is_running, waits_for, .. } = head;
    let row = params![id, version, owner, context, state, updated, is_running, wake, waits_for, &**body];
    let update =
        |was_counted: bool| execute(connection, UPDATE, params_from_iter(row.iter().chain(params![was_counted])));
    // Most writes replace a running version, which is in no count. Any other must be read, to take it out of its own.
    if version == 1 {
        if execute(connection, INSERT, row)? == 0 {
            return Ok(false);
        }
    } else if update(false)? == 0 {
        let previous = connection.prepare_cached(PREVIOUS)?.query_one(params![id, version], Group::of_row);
        let Some(group) = previous.optional()? else { return Ok(false) };
        update(true)?;
        counts.add(group, -1);
    }
    counts.add(Group::of_head(head), 1);
    Ok(true)
}

/// The task that is being `written` counts as one that exists.
fn allows(connection: &Connection, edits: &[Edit], written: Option<Uuid>) -> Result<bool> {
    const REVISION: &str = "SELECT revision FROM a2a_items WHERE kind = ?1 AND key = ?2";
    for edit in edits {
        let item = edit.item();
        if number(connection, REVISION, params![item.kind.0, item.key])? != edit.expected_revision() {
            return Ok(false);
        }
        if let Some(task) = edit.needed_task().filter(|task| Some(*task) != written)
            && version(connection, task)?.is_none()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

fn apply(connection: &Connection, edits: &[Edit]) -> Result<()> {
    const PUT: &str =
        "INSERT OR REPLACE INTO a2a_items (kind, key, task, revision, due, body) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
    const DELETE: &str = "DELETE FROM a2a_items WHERE kind = ?1 AND key = ?2";
    for edit in edits {
        let Item { kind, key, task, revision, due, body } = edit.item();
        if edit.is_delete() {
            execute(connection, DELETE, params![kind.0, key])?;
        } else {
            let (task, due) = (task.map(Uuid::into_bytes), due.map(Timestamp::as_micros));
            execute(connection, PUT, params![kind.0, key, task, revision, due, &**body])?;
        }
    }
    Ok(())
}

fn version(connection: &Connection, task: Uuid) -> Result<Option<i64>> {
    number(connection, "SELECT version FROM a2a_task_rows WHERE id = ?1", [task.as_bytes()])
}

fn number(connection: &Connection, sql: &str, parameters: impl Params) -> Result<Option<i64>> {
    connection.prepare_cached(sql)?.query_one(parameters, |row| row.get(0)).optional()
}

fn execute(connection: &Connection, sql: &str, parameters: impl Params) -> Result<usize> {
    connection.prepare_cached(sql)?.execute(parameters)
}
