//! Calling the database's functions that change tasks and items.

use super::errors::code;
use super::pool::{Parameters, Pool};
use crate::protocol::Timestamp;
use crate::store::sql::DELETE_BATCH;
use crate::store::{Edit, Result, Uuid, Write};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

pub fn bytes(id: &Uuid) -> &[u8] {
    id.as_bytes()
}

pub async fn write(pool: &Pool, server: Uuid, write: &Write) -> Result<bool> {
    const WRITE: &str = "
        SELECT a2a_write_task(
            $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23,
            $24
        )";
    let (head, edits) = (&write.head, EditColumns::of(write.edits.iter().map(|edit| (1, edit))));
    let (ends, lanes, pages): (Vec<_>, Vec<_>, Vec<_>) =
        write.pages.iter().map(|page| (page.end as i64, i64::from(page.lane), &*page.body)).collect();
    let task: &Parameters = &[
        &bytes(&head.id),
        &(head.version as i64),
        &head.owner,
        &head.context,
        &(head.state as i64),
        &head.updated.as_micros(),
        &head.is_running,
        &head.wake.map(Timestamp::as_micros),
        &head.waits_for,
        &bytes(&server),
        &&*write.body,
        &unless_empty(&ends),
        &unless_empty(&lanes),
        &unless_empty(&pages),
        &write.wake_items.map(|(kind, _)| i64::from(kind.0)),
        &write.wake_items.map(|(_, due)| due.as_micros()),
        &unless_empty(&edits.kinds),
        &unless_empty(&edits.keys),
        &unless_empty(&edits.tasks),
        &unless_empty(&edits.revisions),
        &unless_empty(&edits.dues),
        &unless_empty(&edits.bodies),
        &unless_empty(&edits.expected),
    ];
    match pool.row_with_deadline(WRITE, task).await {
        Err(error) if code(&*error) == Some(&SqlState::UNIQUE_VIOLATION) => Ok(false),
        row => Ok(row?.try_get(0)?),
    }
}

fn unless_empty<T>(column: &[T]) -> Option<&[T]> {
    Some(column).filter(|column| !column.is_empty())
}

/// Whether a write can be in a group with others.
pub fn only_adds_own_items(write: &Write) -> bool {
    write
        .edits
        .iter()
        .all(|edit| matches!(edit, Edit::Insert(item) if item.task.is_none_or(|task| task == write.head.id)))
}

/// Says which of the writes won. `None` if a new task's id or an item's key is taken, which undoes them all.
///
/// They are in order of id, no two have the same, and each [`only_adds_own_items`].
pub async fn write_group(pool: &Pool, server: Uuid, writes: &[&Write]) -> Result<Option<Vec<bool>>> {
    const WRITE: &str = "
        SELECT a2a_write_group(
            $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23,
            $24, $25
        )";
    fn column<'a, T>(writes: &[&'a Write], field: impl Fn(&'a Write) -> T) -> Vec<T> {
        writes.iter().copied().map(field).collect()
    }
    let numbered = || (1_i32..).zip(writes);
    let (page_writes, ends, lanes, pages): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = numbered()
        .flat_map(|(number, write)| write.pages.iter().map(move |page| (number, page)))
        .map(|(number, page)| (number, page.end as i64, i64::from(page.lane), &*page.body))
        .collect();
    let edits = numbered().flat_map(|(number, write)| write.edits.iter().map(move |edit| (number, edit)));
    let edits = EditColumns::of(edits);
    let tasks: &Parameters = &[
        &bytes(&server),
        &column(writes, |write| bytes(&write.head.id)),
        &column(writes, |write| write.head.version as i64),
        &column(writes, |write| &write.head.owner),
        &column(writes, |write| &write.head.context),
        &column(writes, |write| write.head.state as i64),
        &column(writes, |write| write.head.updated.as_micros()),
        &column(writes, |write| write.head.is_running),
        &column(writes, |write| write.head.wake.map(Timestamp::as_micros)),
        &column(writes, |write| &write.head.waits_for),
        &column(writes, |write| &*write.body),
        &column(writes, |write| write.wake_items.map(|(kind, _)| i64::from(kind.0))),
        &column(writes, |write| write.wake_items.map(|(_, due)| due.as_micros())),
        &page_writes,
        &ends,
        &lanes,
        &pages,
        &edits.writes,
    ];
    let [items @ .., _expected] = edits.parameters();
    let row = pool.row_with_deadline(WRITE, &[tasks, &items].concat()).await?;
    let winners: Option<Vec<i32>> = row.try_get(0)?;
    Ok(winners.map(|winners| numbered().map(|(number, _)| winners.contains(&number)).collect()))
}

pub async fn edit(pool: &Pool, edits: &[Edit], unchanged: Option<(Uuid, u64)>) -> Result<bool> {
    const EDIT: &str = "SELECT a2a_edit_items($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let ((task, version), edits) = (unchanged.unzip(), EditColumns::of(edits.iter().map(|edit| (1, edit))));
    let condition: &Parameters = &[&task.as_ref().map(bytes), &version.map(u64::cast_signed)];
    pool.succeeds(EDIT, &[condition, &edits.parameters()].concat()).await
}

pub async fn delete(pool: &Pool, tasks: &[Uuid]) -> Result<()> {
    for batch in tasks.chunks(DELETE_BATCH) {
        let ids: Vec<_> = batch.iter().map(bytes).collect();
        while !pool.succeeds("SELECT a2a_delete_tasks($1, $2)", &[&ids, &(DELETE_BATCH as i64)]).await? {}
    }
    Ok(())
}

/// Edits as the arrays that `a2a_apply_edits` takes.
#[derive(Default)]
struct EditColumns<'a> {
    /// The number of the write that each belongs to.
    writes: Vec<i32>,
    kinds: Vec<i64>,
    keys: Vec<&'a [u8]>,
    tasks: Vec<Option<&'a [u8]>>,
    revisions: Vec<i64>,
    dues: Vec<Option<i64>>,
    bodies: Vec<Option<&'a [u8]>>,
    expected: Vec<Option<i64>>,
}

impl<'a> EditColumns<'a> {
    fn of(edits: impl Iterator<Item = (i32, &'a Edit)>) -> Self {
        let mut edits: Vec<_> = edits.collect();
        // Two calls that lock the same items in the same order cannot deadlock.
        edits.sort_unstable_by_key(|(_, edit)| (edit.item().kind, &edit.item().key));
        let mut columns = Self::default();
        for (write, edit) in edits {
            columns.writes.push(write);
            let item = edit.item();
            columns.kinds.push(item.kind.0.into());
            columns.keys.push(&item.key);
            columns.tasks.push(item.task.as_ref().map(bytes));
            columns.revisions.push(item.revision);
            columns.dues.push(item.due.map(Timestamp::as_micros));
            columns.bodies.push((!edit.is_delete()).then_some(&item.body));
            columns.expected.push(edit.expected_revision());
        }
        columns
    }

    fn parameters(&self) -> [&(dyn ToSql + Sync); 7] {
        [&self.kinds, &self.keys, &self.tasks, &self.revisions, &self.dues, &self.bodies, &self.expected]
    }
}
