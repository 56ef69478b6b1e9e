//! The default store: one SQLite file, in WAL mode with full sync.
//!
//! SQLite numbers `$n` parameters in the order in which they first appear, so each statement has them in order.

mod file;
mod writer;

use super::sql::{self, Parameter, Query};
use super::{
    Due, Filter, Hook, Identity, Listed, PURGE_BATCH, Page, Position, Receipt, Result, Spend, Store, Uuid, Write,
};
use crate::protocol::Timestamp;
use rusqlite::types::Assign;
use rusqlite::{Connection, Params, Row, ToSql, params, params_from_iter};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use tokio::sync::Semaphore;
use writer::Writer;

const READERS: usize = 4;

const CHARGE: &str = "INSERT INTO a2a_charges (task, effect) VALUES ($1, $2) ON CONFLICT DO NOTHING";
const REFUND: &str = "DELETE FROM a2a_charges WHERE task = $1 AND effect = $2";
/// Takes the account, period, cost, and what may have been spent before.
const SPEND: &str = "
    INSERT INTO a2a_accounts AS old (account, period, spent) VALUES ($1, $2, $3)
    ON CONFLICT (account) DO UPDATE
    SET spent = CASE WHEN old.period < $2 THEN $3 ELSE old.spent + $3 END,
        period = CASE WHEN old.period < $2 THEN $2 ELSE old.period END
    WHERE old.period < $2 OR old.spent <= $4";

const OTHER_HOOKS: &str = "SELECT count(*) FROM a2a_hooks WHERE task = $1 AND id <> $2";
const PUT_HOOK: &str = "
    INSERT INTO a2a_hooks (task, id, revision, body, due, woken) VALUES ($1, $2, $3, $4, 0, 0)
    ON CONFLICT (task, id) DO UPDATE SET revision = $3, body = $4, due = 0";
const WAKE_HOOKS: &str = "UPDATE a2a_hooks SET woken = $1, due = coalesce(due, $2) WHERE task = $3";

/// Tasks in one SQLite file, for one server at a time.
pub struct SqliteStore {
    path: PathBuf,
    writer: Writer,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    reader_permits: Arc<Semaphore>,
}

impl SqliteStore {
    /// Opens the file, or makes it and its folder, private to the user.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let (connection, lock) = file::open_for_writing(&path)?;
        let readers = (0..READERS).map(|_| file::connect(&path)).collect::<Result<_>>()?;
        let (idle_readers, reader_permits) = (Arc::new(Mutex::new(readers)), Arc::new(Semaphore::new(READERS)));
        Ok(Self { path, writer: Writer::start(connection, lock)?, idle_readers, reader_permits })
    }

    /// Reads on a connection of its own, so as not to wait for the writer's sync.
    async fn query<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.reader_permits.clone().acquire_owned().await?;
        let idle = self.idle_readers.clone();
        tokio::task::spawn_blocking(move || {
            let idle = || crate::lock(&idle);
            let connection = idle().pop().ok_or("the database is closed")?;
            let result = read(&connection);
            idle().push(connection);
            drop(permit);
            Ok(result?)
        })
        .await?
    }
}

fn execute(connection: &Connection, sql: &str, parameters: impl Params) -> rusqlite::Result<usize> {
    connection.prepare_cached(sql)?.execute(parameters)
}

fn rows<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
    read: fn(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_map(parameters, read)?.collect()
}

fn count(connection: &Connection, sql: &str, parameters: impl Params) -> rusqlite::Result<u64> {
    connection.prepare_cached(sql)?.query_one(parameters, |row| row.get(0).map(i64::cast_unsigned))
}

fn id(row: &Row) -> rusqlite::Result<Uuid> {
    row.get(0).map(Uuid::from_bytes)
}

fn hook(row: &Row) -> rusqlite::Result<Hook> {
    let name = String::from_utf8_lossy(row.get_ref(1)?.as_blob()?).into();
    Ok(Hook { task: id(row)?, id: name, revision: row.get(2)?, body: row.get(3)? })
}

fn put_hook(connection: &Connection, hook: &Hook) -> rusqlite::Result<usize> {
    execute(connection, PUT_HOOK, params![hook.task.as_bytes(), hook.id.as_bytes(), hook.revision, hook.body])
}

fn write(connection: &Connection, write: &Write) -> rusqlite::Result<bool> {
    const INSERT: &str = "
        INSERT INTO a2a_tasks (version, state, updated, expires, approver, body, id, owner, context, receipt)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT DO NOTHING";
    const UPDATE: &str = "
        UPDATE a2a_tasks SET version = ?1, state = ?2, updated = ?3, expires = ?4, approver = ?5, body = ?6
        WHERE id = ?7 AND version = ?1 - 1";
    const ADD_PAGE: &str = "INSERT INTO a2a_pages (task, upto, bulk, body) VALUES (?1, ?2, ?3, ?4)";
    let head = &write.head;
    let (id, version, updated) = (head.id.as_bytes(), head.version as i64, head.updated.as_micros());
    let (expires, approver) = (head.expires.map(Timestamp::as_micros), head.approver.as_ref().map(String::as_bytes));
    let all = params![
        version,
        head.state as i64,
        updated,
        expires,
        approver,
        &*write.body,
        id,
        head.owner.as_bytes(),
        head.context.as_bytes(),
        write.receipt
    ];
    let changed =
        if version == 1 { execute(connection, INSERT, all)? } else { execute(connection, UPDATE, &all[..7])? };
    if changed == 0 {
        return Ok(false);
    }
    for page in &write.pages {
        execute(connection, ADD_PAGE, params![id, page.end as i64, page.bulk, page.body])?;
    }
    if let Some(hook) = &write.hook {
        put_hook(connection, hook)?;
    }
    if write.wake_hooks {
        execute(connection, WAKE_HOOKS, params![version, updated, id])?;
    }
    Ok(true)
}

fn purge(connection: &Connection, before: Timestamp) -> rusqlite::Result<bool> {
    const SOME_PAGES: &str = "DELETE FROM a2a_pages WHERE rowid IN (SELECT rowid FROM a2a_pages WHERE task = ?1 ORDER BY upto DESC LIMIT ?2)";
    const THE_REST: [&str; 3] = [
        "DELETE FROM a2a_hooks WHERE task = ?1",
        "DELETE FROM a2a_charges WHERE task = ?1",
        "DELETE FROM a2a_tasks WHERE id = ?1",
    ];
    let ended = rows(connection, sql::ENDED, [before.as_micros(), PURGE_BATCH as i64], id)?;
    let mut pages_left = PURGE_BATCH;
    for task in &ended {
        pages_left -= execute(connection, SOME_PAGES, params![task.as_bytes(), pages_left as i64])?;
        if pages_left == 0 {
            return Ok(true);
        }
        for statement in THE_REST {
            execute(connection, statement, [task.as_bytes()])?;
        }
    }
    Ok(ended.len() == PURGE_BATCH)
}

fn spend(connection: &Connection, spend: &Spend) -> rusqlite::Result<bool> {
    let charge = [spend.task.as_bytes(), spend.effect.as_bytes()];
    if execute(connection, CHARGE, charge)? == 0 {
        return Ok(true);
    }
    let room = spend.limit as i64 - spend.cost as i64;
    let fits = room >= 0
        && execute(connection, SPEND, params![spend.account.as_bytes(), spend.period, spend.cost as i64, room])? == 1;
    if !fits {
        execute(connection, REFUND, charge)?;
    }
    Ok(fits)
}

impl ToSql for Parameter {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Bytes(bytes) => bytes.to_sql(assign),
            Self::Integer(integer) => integer.to_sql(assign),
        }
    }
}

#[async_trait::async_trait]
impl Store for SqliteStore {
    fn location(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    async fn claim(&self, candidate: Identity) -> Result<Identity> {
        let claim = move |connection: &Connection| {
            execute(connection, sql::CLAIM, params![candidate.agent, candidate.secret])?;
            connection.query_one(sql::IDENTITY, [], |row| Ok(Identity { agent: row.get(0)?, secret: row.get(1)? }))
        };
        self.writer.write(claim).await
    }

    async fn write(&self, next: Arc<Write>) -> Result<bool> {
        self.writer.write(move |connection| write(connection, &next)).await
    }

    async fn read(&self, task: Uuid) -> Result<Option<Vec<u8>>> {
        Ok(self.query(move |connection| rows(connection, sql::READ, [task.as_bytes()], |row| row.get(0))).await?.pop())
    }

    async fn find(&self, receipt: Receipt) -> Result<Option<Uuid>> {
        Ok(self.query(move |connection| rows(connection, sql::FIND, [receipt], id)).await?.pop())
    }

    async fn pages(&self, task: Uuid, after: u64, bulk: bool, limit: usize) -> Result<Vec<Page>> {
        let page = |row: &Row| Ok(Page { end: row.get::<_, i64>(0)? as u64, bulk: row.get(1)?, body: row.get(2)? });
        self.query(move |connection| {
            rows(connection, sql::PAGES, params![task.as_bytes(), after as i64, bulk, limit as i64], page)
        })
        .await
    }

    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>> {
        let Query { text, parameters } = Query::list(filter, before, limit);
        let listed = |row: &Row| {
            Ok(Listed {
                position: (Timestamp::from_micros(row.get(0)?), Uuid::from_bytes(row.get(1)?)),
                body: row.get(2)?,
            })
        };
        self.query(move |connection| rows(connection, &text, params_from_iter(parameters), listed)).await
    }

    async fn count(&self, filter: &Filter) -> Result<u64> {
        let Query { text, parameters } = Query::count(filter);
        self.query(move |connection| count(connection, &text, params_from_iter(parameters))).await
    }

    async fn working(&self) -> Result<Vec<(Uuid, u64)>> {
        const WORKING: &str = "SELECT id, version FROM a2a_tasks WHERE state = ?1";
        self.query(|connection| {
            rows(connection, WORKING, [sql::WORKING], |row| Ok((id(row)?, row.get::<_, i64>(1)? as u64)))
        })
        .await
    }

    async fn expired(&self, now: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        self.query(move |connection| rows(connection, sql::EXPIRED, [now.as_micros(), limit as i64], id)).await
    }

    async fn purge(&self, before: Timestamp) -> Result<bool> {
        // Looking first keeps an idle server from taking the write lock at every sweep.
        let ended = self.query(move |connection| rows(connection, sql::ENDED, [before.as_micros(), 1], id)).await?;
        Ok(!ended.is_empty() && self.writer.write(move |connection| purge(connection, before)).await?)
    }

    async fn spend(&self, charge: Spend) -> Result<bool> {
        self.writer.write(move |connection| spend(connection, &charge)).await
    }

    async fn put_hook(&self, hook: Hook, limit: usize) -> Result<bool> {
        let put = move |connection: &Connection| {
            let exists =
                count(connection, "SELECT count(*) FROM a2a_tasks WHERE id = ?1", [hook.task.as_bytes()])? == 1;
            let others = count(connection, OTHER_HOOKS, params![hook.task.as_bytes(), hook.id.as_bytes()])?;
            Ok(exists && others < limit as u64 && put_hook(connection, &hook)? == 1)
        };
        self.writer.write(put).await
    }

    async fn hooks(&self, task: Uuid) -> Result<Vec<Hook>> {
        self.query(move |connection| rows(connection, sql::HOOKS, [task.as_bytes()], hook)).await
    }

    async fn delete_hook(&self, task: Uuid, id: &str) -> Result<()> {
        let id = id.as_bytes().to_vec();
        self.writer
            .write(move |connection| execute(connection, sql::DELETE_HOOK, params![task.as_bytes(), id]).map(drop))
            .await
    }

    async fn take_hooks(&self, now: Timestamp, until: Timestamp, limit: usize) -> Result<Vec<Hook>> {
        const TAKE: &str = "
            UPDATE a2a_hooks SET due = ?2, revision = revision + 1
            WHERE rowid IN (SELECT rowid FROM a2a_hooks WHERE due <= ?1 ORDER BY due LIMIT ?3)
            RETURNING task, id, revision, body";
        self.writer
            .write(move |connection| rows(connection, TAKE, [now.as_micros(), until.as_micros(), limit as i64], hook))
            .await
    }

    async fn update_hook(&self, hook: Hook, due: Due) -> Result<bool> {
        let (seen, at) = due.parameters();
        let update = move |connection: &Connection| {
            execute(
                connection,
                sql::UPDATE_HOOK,
                params![hook.body, seen, at, hook.task.as_bytes(), hook.id.as_bytes(), hook.revision],
            )
        };
        Ok(self.writer.write(update).await? == 1)
    }

    async fn close(&self) {
        // The readers go first, so that the writer is the last connection and folds the WAL into the file.
        let _all = self.reader_permits.acquire_many(READERS as u32).await;
        crate::lock(&self.idle_readers).clear();
        self.writer.close().await;
    }
}
