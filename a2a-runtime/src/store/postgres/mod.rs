//! A store that several replicas share.

mod connect;
mod presence;

use super::sql::{self, Parameter, Query};
use super::{
    Due, Filter, Hint, Hook, Identity, Listed, PURGE_BATCH, Page, Position, Receipt, Result, Sharing, Spend, Store,
    Uuid, Write,
};
use crate::agent::{BoxError, causes};
use crate::protocol::Timestamp;
use connect::Target;
use deadpool_postgres::{Manager, Object, Pool};
use presence::Presence;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{broadcast, mpsc};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSqlOwned, ToSql};

const POOL_SIZE: usize = 16;
const HINT_QUEUE: usize = 4096;
/// For a connection, and for a statement.
const TIMEOUT: Duration = Duration::from_secs(10);

type Parameters<'a> = [&'a (dyn ToSql + Sync)];

/// Tasks in PostgreSQL, in tables whose names begin with `a2a_`. Any number of servers may share it.
pub struct PostgresStore {
    pool: Pool,
    location: String,
    server: Uuid,
    outgoing: mpsc::Sender<Hint>,
    incoming: broadcast::Sender<Hint>,
    presence: JoinHandle<()>,
}

impl PostgresStore {
    /// Connects to a `postgres://` URL, and makes or migrates the tables.
    pub async fn connect(url: &str) -> Result<Self> {
        let target = Target::parse(url)?;
        let pool =
            Pool::builder(Manager::new(target.config.clone(), target.tls.clone())).max_size(POOL_SIZE).build()?;
        let (server, location) = (crate::engine::random_id(), target.location());
        let prepare = async {
            let mut client = timeout(TIMEOUT, pool.get()).await??;
            connect::migrate(&mut client).await?;
            client.execute(presence::FORGET_DEAD, &[]).await?;
            Ok(client.execute(presence::RENEW, &[&bytes(&server)]).await?)
        };
        prepare.await.map_err(|error| format!("{} ({location})", plainly(error)))?;
        let ((outgoing, queue), incoming) = (mpsc::channel(HINT_QUEUE), broadcast::Sender::new(HINT_QUEUE));
        let presence = tokio::spawn(Presence { target, server, outgoing: queue, incoming: incoming.clone() }.keep());
        Ok(Self { pool, location, server, outgoing, incoming, presence })
    }

    async fn rows<T>(
        &self,
        sql: &str,
        parameters: &Parameters<'_>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let client = timeout(TIMEOUT, self.pool.get()).await??;
        match timeout(TIMEOUT, async { client.query(&client.prepare_cached(sql).await?, parameters).await }).await {
            Ok(rows) => rows?.iter().map(read).collect(),
            Err(elapsed) => {
                // It is still busy with this statement, so the pool must not have it back.
                drop(Object::take(client));
                Err(elapsed.into())
            }
        }
    }

    async fn value<T: FromSqlOwned>(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Option<T>> {
        Ok(self.rows(sql, parameters, |row| Ok(row.try_get(0)?)).await?.pop())
    }

    async fn succeeds(&self, sql: &str, parameters: &Parameters<'_>) -> Result<bool> {
        Ok(self.value(sql, parameters).await? == Some(true))
    }

    async fn query<T>(&self, query: Query, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        fn erased(parameter: &Parameter) -> &(dyn ToSql + Sync) {
            match parameter {
                Parameter::Bytes(bytes) => bytes,
                Parameter::Integer(integer) => integer,
            }
        }
        self.rows(&query.text, &query.parameters.iter().map(erased).collect::<Vec<_>>(), read).await
    }
}

/// The last cause on one line. Those before it only say that there was a database error.
fn plainly(error: BoxError) -> String {
    let last = std::iter::successors(Some(&*error as &dyn std::error::Error), |error| error.source()).last();
    last.map(causes).unwrap_or_default().replace('\n', " ")
}

fn bytes(id: &Uuid) -> &[u8] {
    id.as_bytes()
}

fn id(row: &Row, column: usize) -> Result<Uuid> {
    Ok(Uuid::from_slice(row.try_get(column)?).map_err(|error| error.to_string())?)
}

fn id_and_version(row: &Row) -> Result<(Uuid, u64)> {
    Ok((id(row, 0)?, row.try_get::<_, i64>(1)? as u64))
}

fn hook(row: &Row) -> Result<Hook> {
    Ok(Hook {
        task: id(row, 0)?,
        id: String::from_utf8(row.try_get(1)?)?,
        revision: row.try_get(2)?,
        body: row.try_get(3)?,
    })
}

#[async_trait::async_trait]
impl Store for PostgresStore {
    fn location(&self) -> String {
        self.location.clone()
    }

    async fn claim(&self, candidate: Identity) -> Result<Identity> {
        self.succeeds(sql::CLAIM, &[&candidate.agent, &&candidate.secret[..]]).await?;
        let identity =
            |row: &Row| Ok(Identity { agent: row.try_get(0)?, secret: row.try_get::<_, &[u8]>(1)?.try_into()? });
        Ok(self.rows(sql::IDENTITY, &[], identity).await?.pop().ok_or("its identity is gone")?)
    }

    async fn write(&self, write: Arc<Write>) -> Result<bool> {
        const WRITE: &str =
            "SELECT a2a_write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)";
        let (head, hook) = (&write.head, write.hook.as_ref());
        let (ends, bulks, pages): (Vec<_>, Vec<_>, Vec<_>) =
            write.pages.iter().map(|page| (page.end as i64, page.bulk, &page.body)).collect();
        let parameters: &Parameters = &[
            &bytes(&head.id),
            &(head.version as i64),
            &head.owner.as_bytes(),
            &head.context.as_bytes(),
            &(head.state as i64),
            &head.updated.as_micros(),
            &head.expires.map(Timestamp::as_micros),
            &head.approver.as_ref().map(String::as_bytes),
            &write.receipt.as_ref().map(Receipt::as_slice),
            &bytes(&self.server),
            &&*write.body,
            &ends,
            &bulks,
            &pages,
            &hook.map(|hook| hook.id.as_bytes()),
            &hook.map(|hook| hook.revision),
            &hook.map(|hook| &hook.body),
            &write.wake_hooks,
        ];
        let won = self.succeeds(WRITE, parameters).await?;
        // Nobody can be waiting on a task that did not exist.
        if won && head.version > 1 {
            _ = self.outgoing.try_send(Hint::Changed(head.id, head.version));
        }
        Ok(won)
    }

    async fn read(&self, task: Uuid) -> Result<Option<Vec<u8>>> {
        self.value(sql::READ, &[&bytes(&task)]).await
    }

    async fn find(&self, receipt: Receipt) -> Result<Option<Uuid>> {
        Ok(self.rows(sql::FIND, &[&&receipt[..]], |row| id(row, 0)).await?.pop())
    }

    async fn pages(&self, task: Uuid, after: u64, bulk: bool, limit: usize) -> Result<Vec<Page>> {
        let page = |row: &Row| {
            Ok(Page { end: row.try_get::<_, i64>(0)? as u64, bulk: row.try_get(1)?, body: row.try_get(2)? })
        };
        self.rows(sql::PAGES, &[&bytes(&task), &(after as i64), &bulk, &(limit as i64)], page).await
    }

    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>> {
        let listed = |row: &Row| {
            Ok(Listed { position: (Timestamp::from_micros(row.try_get(0)?), id(row, 1)?), body: row.try_get(2)? })
        };
        self.query(Query::list(filter, before, limit), listed).await
    }

    async fn count(&self, filter: &Filter) -> Result<u64> {
        Ok(self.query(Query::count(filter), |row| Ok(row.try_get::<_, i64>(0)? as u64)).await?.iter().sum())
    }

    async fn working(&self) -> Result<Vec<(Uuid, u64)>> {
        self.rows(presence::WORKING, &[&bytes(&self.server), &sql::WORKING], id_and_version).await
    }

    async fn expired(&self, now: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        self.rows(sql::EXPIRED, &[&now.as_micros(), &(limit as i64)], |row| id(row, 0)).await
    }

    async fn purge(&self, before: Timestamp) -> Result<bool> {
        self.succeeds(
            &format!("SELECT a2a_purge(ARRAY({}), $2)", sql::ENDED),
            &[&before.as_micros(), &(PURGE_BATCH as i64)],
        )
        .await
    }

    async fn spend(&self, spend: Spend) -> Result<bool> {
        let Spend { account, period, task, effect, cost, limit } = &spend;
        let parameters: &Parameters =
            &[&account.as_bytes(), period, &bytes(task), &bytes(effect), &(*cost as i64), &(*limit as i64)];
        self.succeeds("SELECT a2a_spend($1, $2, $3, $4, $5, $6)", parameters).await
    }

    async fn put_hook(&self, hook: Hook, limit: usize) -> Result<bool> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.succeeds(
            "SELECT a2a_put_hook($1, $2, $3, $4, $5)",
            &[&bytes(&hook.task), &hook.id.as_bytes(), &hook.revision, &hook.body, &limit],
        )
        .await
    }

    async fn hooks(&self, task: Uuid) -> Result<Vec<Hook>> {
        self.rows(sql::HOOKS, &[&bytes(&task)], hook).await
    }

    async fn delete_hook(&self, task: Uuid, id: &str) -> Result<()> {
        self.succeeds(sql::DELETE_HOOK, &[&bytes(&task), &id.as_bytes()]).await.map(drop)
    }

    async fn take_hooks(&self, now: Timestamp, until: Timestamp, limit: usize) -> Result<Vec<Hook>> {
        const TAKE: &str = "
            WITH taken AS MATERIALIZED (SELECT task, id FROM a2a_hooks WHERE due <= $1 ORDER BY due LIMIT $3 FOR UPDATE SKIP LOCKED)
            UPDATE a2a_hooks hook SET due = $2, revision = revision + 1 FROM taken WHERE (hook.task, hook.id) = (taken.task, taken.id)
            RETURNING hook.task, hook.id, revision, body";
        self.rows(TAKE, &[&now.as_micros(), &until.as_micros(), &(limit as i64)], hook).await
    }

    async fn update_hook(&self, hook: Hook, due: Due) -> Result<bool> {
        let (seen, at) = due.parameters();
        let parameters: &Parameters =
            &[&hook.body, &seen, &at, &bytes(&hook.task), &hook.id.as_bytes(), &hook.revision];
        self.succeeds(&format!("{} RETURNING true", sql::UPDATE_HOOK), parameters).await
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    async fn close(&self) {
        self.presence.abort();
        // Giving up the lease lets the others settle at once what a shutdown cut off.
        _ = self.succeeds("DELETE FROM a2a_servers WHERE id = $1", &[&bytes(&self.server)]).await;
        self.pool.close();
    }
}

#[async_trait::async_trait]
impl Sharing for PostgresStore {
    fn hints(&self) -> broadcast::Receiver<Hint> {
        self.incoming.subscribe()
    }

    fn contend(&self, task: Uuid) {
        _ = self.outgoing.try_send(Hint::Contended(task));
    }

    async fn versions(&self, tasks: &[Uuid]) -> Result<Vec<(Uuid, u64)>> {
        let tasks: Vec<_> = tasks.iter().map(bytes).collect();
        self.rows("SELECT id, version FROM a2a_tasks WHERE id = ANY ($1)", &[&tasks], id_and_version).await
    }
}
