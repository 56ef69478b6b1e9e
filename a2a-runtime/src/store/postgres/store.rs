//! The store's traits, on the pool.

use super::connect::Connector;
use super::manager::STATEMENT_TIMEOUT;
use super::pool::{Parameters, Pool};
use super::presence::Presence;
use super::url::Url;
use super::writer::Writer;
use super::writes::bytes;
use super::{counts, errors, migrate, pooler, presence, reads, writes};
use crate::protocol::Timestamp;
use crate::store::sql::{self, Query, bound};
use crate::store::{
    Edit, Filter, Head, Hint, Identity, Item, ItemKind, Items, Lanes, Listed, Page, Position, Result, Row, Search,
    Sharing, Store, Tasks, Uuid, Write,
};
use std::ops::RangeInclusive;
use std::sync::Arc;
use tokio::sync::{broadcast, mpsc};
use tokio::task::JoinHandle;

const HINT_QUEUE: usize = 4096;

/// Tasks in PostgreSQL, in tables whose names begin with `a2a_`. Any number of servers may share it.
pub struct PostgresStore {
    pool: Arc<Pool>,
    writer: Writer,
    location: String,
    server: Uuid,
    outgoing: mpsc::Sender<Hint>,
    incoming: broadcast::Sender<Hint>,
    presence: JoinHandle<()>,
}

impl PostgresStore {
    /// Connects to a `postgres://` URL, and makes or migrates the tables.
    ///
    /// The URL is as libpq takes it, and `pool_size=N` in it sets how many connections run statements: 16 by default.
    pub async fn connect(url: &str) -> Result<Self> {
        let connector = Arc::new(Connector::new(Url::parse(url)?)?);
        let (server, location) = (Uuid::from_bytes(rand::random()), connector.url.location());
        let prepare = async {
            let mut session = connector.connect(None).await?;
            pooler::check(&connector, &mut session).await?;
            session.configure(STATEMENT_TIMEOUT).await?;
            migrate::migrate(&mut session.client).await?;
            session.client.execute(presence::FORGET_DEAD, &[]).await?;
            Result::Ok(session.client.execute(presence::RENEW, &[&bytes(&server)]).await?)
        };
        prepare.await.map_err(|error| format!("{} ({location})", errors::last_cause(&*error)))?;
        let ((outgoing, queue), incoming) = (mpsc::channel(HINT_QUEUE), broadcast::Sender::new(HINT_QUEUE));
        let pool = Arc::new(Pool::new(connector.clone())?);
        let presence = Presence { connector, pool: pool.clone(), server, outgoing: queue, incoming: incoming.clone() };
        let (presence, writer) = (tokio::spawn(presence.keep()), Writer::start(pool.clone(), server));
        tokio::spawn(counts::keep_folding(Arc::downgrade(&pool)));
        Ok(Self { pool, writer, location, server, outgoing, incoming, presence })
    }
}

#[async_trait::async_trait]
impl Store for PostgresStore {
    fn location(&self) -> String {
        self.location.clone()
    }

    async fn claim(&self, candidate: Identity) -> Result<Identity> {
        self.pool.succeeds(sql::CLAIM, &[&candidate.agent, &&candidate.secret[..]]).await?;
        Ok(self.pool.rows(sql::IDENTITY, &[], reads::identity).await?.pop().ok_or("its identity is gone")?)
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    async fn close(&self) {
        self.presence.abort();
        // Giving up the lease lets the others settle at once what a shutdown cut off.
        _ = self.pool.succeeds(presence::GIVE_UP, &[&bytes(&self.server)]).await;
        self.pool.close();
    }
}

#[async_trait::async_trait]
impl Tasks for PostgresStore {
    async fn write(&self, write: Arc<Write>) -> Result<bool> {
        self.writer.write(write).await
    }

    async fn read(&self, task: Uuid) -> Result<Option<Row>> {
        Ok(self.pool.rows(sql::READ, &[&bytes(&task)], reads::task).await?.pop())
    }

    async fn head(&self, task: Uuid) -> Result<Option<Head>> {
        Ok(self.pool.rows(sql::HEAD, &[&bytes(&task)], reads::head).await?.pop())
    }

    async fn pages(&self, task: Uuid, after: u64, lanes: Lanes, limit: usize) -> Result<Vec<Page>> {
        let parameters: &Parameters = &[&bytes(&task), &bound(after), &i64::from(lanes.0), &bound(limit)];
        self.pool.rows(sql::PAGES, parameters, reads::page).await
    }

    async fn delete(&self, tasks: &[Uuid]) -> Result<()> {
        writes::delete(&self.pool, tasks).await
    }

    /// Dead rows and the WAL are the database's own to clear.
    async fn scrub(&self) -> Result<()> {
        counts::fold(&self.pool).await
    }
}

#[async_trait::async_trait]
impl Search for PostgresStore {
    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>> {
        self.pool.query(Query::list(filter, before, limit), reads::listed).await
    }

    async fn count(&self, filter: &Filter) -> Result<u64> {
        Ok(self.pool.query(Query::count(filter), reads::count).await?.iter().sum())
    }

    async fn running(&self) -> Result<Vec<(Uuid, u64)>> {
        self.pool.rows(presence::RUNNING, &[&bytes(&self.server)], reads::id_and_version).await
    }

    async fn wakes(&self, after: Option<Position>, limit: usize) -> Result<Vec<Position>> {
        self.pool.query(Query::wakes(after, limit), reads::position).await
    }

    async fn ended(&self, before: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        self.pool.query(Query::ended(before, limit), reads::id).await
    }
}

#[async_trait::async_trait]
impl Items for PostgresStore {
    async fn edit(&self, edits: Vec<Edit>, unchanged: Option<(Uuid, u64)>) -> Result<bool> {
        writes::edit(&self.pool, &edits, unchanged).await
    }

    async fn items(&self, kind: ItemKind, keys: RangeInclusive<Vec<u8>>, limit: usize) -> Result<Vec<Item>> {
        self.pool.rows(sql::ITEMS, &[&i64::from(kind.0), keys.start(), keys.end(), &bound(limit)], reads::item).await
    }

    async fn due(&self, kind: ItemKind, after: Option<(Timestamp, Vec<u8>)>, limit: usize) -> Result<Vec<Item>> {
        self.pool.query(Query::due(kind, after, limit), reads::item).await
    }
}

#[async_trait::async_trait]
impl Sharing for PostgresStore {
    fn hints(&self) -> broadcast::Receiver<Hint> {
        self.incoming.subscribe()
    }

    fn tell(&self, hint: Hint) {
        _ = self.outgoing.try_send(hint);
    }

    async fn versions(&self, tasks: &[Uuid]) -> Result<Vec<(Uuid, u64)>> {
        const VERSIONS: &str = "SELECT id, version FROM a2a_task_rows WHERE id = ANY ($1)";
        let tasks: Vec<_> = tasks.iter().map(bytes).collect();
        self.pool.rows(VERSIONS, &[&tasks], reads::id_and_version).await
    }
}
