//! Running statements on pooled connections, and queueing for those.

use super::connect::Connector;
use super::errors::{code, is_rolled_back};
use super::manager::{Manager, STATEMENT_TIMEOUT};
use crate::store::Result;
use crate::store::sql::{Parameter, Query};
use deadpool::managed::{self, Object, PoolError, QueueMode};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

/// For a connection, and for a statement's answer. It is above [`STATEMENT_TIMEOUT`], so a connection is given up only
/// if it is silent, and never while the database still works on its statement.
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long the pool stays smaller by one after the database has refused it a connection.
const REFUSED_FOR: Duration = Duration::from_secs(1);
const LONGEST_IDLE: Duration = Duration::from_secs(30);
/// The error that a write raises once its deadline has passed.
const PAST_DEADLINE: &str = "A2A01";

pub type Parameters<'a> = [&'a (dyn ToSql + Sync)];

pub struct Pool {
    connections: managed::Pool<Manager>,
    /// One for each connection that may be in use. Calls queue here.
    places: Arc<Semaphore>,
}

impl Pool {
    pub fn new(connector: Arc<Connector>) -> Result<Self> {
        let size = connector.url.pool_size;
        // The latest first, so that connections which are not needed go idle and are closed.
        let builder = managed::Pool::builder(Manager::new(connector)).max_size(size).queue_mode(QueueMode::Lifo);
        Ok(Self { connections: builder.build()?, places: Arc::new(Semaphore::new(size)) })
    }

    pub async fn rows<T>(
        &self,
        sql: &str,
        parameters: &Parameters<'_>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.run(sql, parameters, false).await?.iter().map(read).collect()
    }

    /// Runs a statement, and returns whether it gave `true`.
    pub async fn succeeds(&self, sql: &str, parameters: &Parameters<'_>) -> Result<bool> {
        Ok(self.rows(sql, parameters, |row| Ok(row.try_get(0)?)).await?.pop() == Some(true))
    }

    /// Runs a statement that takes one more parameter: the time on the database's clock after which it must fail.
    pub async fn row_with_deadline(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Row> {
        Ok(self.run(sql, parameters, true).await?.pop().ok_or("the statement gave no row")?)
    }

    pub async fn query<T>(&self, query: Query, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        fn erased(parameter: &Parameter) -> &(dyn ToSql + Sync) {
            match parameter {
                Parameter::Bytes(bytes) => bytes,
                Parameter::Integer(integer) => integer,
            }
        }
        self.rows(&query.text, &query.parameters.iter().map(erased).collect::<Vec<_>>(), read).await
    }

    /// Leaves what is not needed to other clients of the database.
    pub fn close_idle(&self) {
        self.connections.retain(|pooled, _| pooled.answered.elapsed() < LONGEST_IDLE);
    }

    pub fn close(&self) {
        self.places.close();
        self.connections.close();
    }

    pub fn is_closed(&self) -> bool {
        self.places.is_closed()
    }

    async fn run(&self, sql: &str, parameters: &Parameters<'_>, has_deadline: bool) -> Result<Vec<Row>> {
        match self.run_once(sql, parameters, has_deadline).await {
            Err(error) if needs_new_connection(&*error) => self.run_once(sql, parameters, has_deadline).await,
            result => result,
        }
    }

    async fn run_once(&self, sql: &str, parameters: &Parameters<'_>, has_deadline: bool) -> Result<Vec<Row>> {
        let mut busy = Busy(Some(self.check_out().await?));
        let session = &busy.0.as_ref().expect("it was just filled").0.session;
        let query = async {
            let statement = session.client.prepare_cached(sql).await?;
            let deadline = session.status.clock_after(STATEMENT_TIMEOUT);
            let deadline: &Parameters = if has_deadline { &[&deadline] } else { &[] };
            Result::Ok(session.client.query(&statement, &[parameters, deadline].concat()).await?)
        };
        let answer = timeout(TIMEOUT, query).await;
        let (mut connection, _place) = busy.0.take().expect("it was just filled");
        let is_silent = answer.is_err();
        let result = answer.unwrap_or_else(|_| Err("the database did not answer".into()));
        match &result {
            Err(error) if is_silent || needs_new_connection(&**error) => {
                self.connections.manager().retire_generation(&connection);
                drop(Object::take(connection));
            }
            Err(error) if !is_rolled_back(&**error) => drop(Object::take(connection)),
            _ => {
                connection.answered = Instant::now();
                // Before its place, so that whoever gets that finds this connection and opens no other.
                drop(connection);
            }
        }
        result
    }

    /// If the database allows no more connections, this waits for one of those that the pool has.
    async fn check_out(&self) -> Result<(Object<Manager>, OwnedSemaphorePermit)> {
        let mut refusal = None;
        let queue = async {
            loop {
                let place = self.places.clone().acquire_owned().await.map_err(|_| "the store is closed")?;
                match self.connections.get().await {
                    Ok(connection) => return Ok((connection, place)),
                    Err(PoolError::Backend(error)) if error.is_full || self.connections.status().size > 0 => {
                        refusal = Some(error);
                        tokio::spawn(async move {
                            sleep(REFUSED_FOR).await;
                            drop(place);
                        });
                    }
                    Err(PoolError::Backend(error)) => return Result::Err(error.into()),
                    Err(error) => return Err(error.into()),
                }
            }
        };
        let checked_out = timeout(TIMEOUT, queue).await;
        checked_out.map_err(|_| match refusal {
            Some(refusal) => format!("no connection came free, and no other could be opened: {refusal}"),
            None => "no connection came free".into(),
        })?
    }
}

/// Whether the statement had no effect, and may work on a new connection. The database has turned read-only, as the old
/// primary does in a failover, or its clock has jumped ahead of what the connection knew.
fn needs_new_connection(error: &(dyn std::error::Error + 'static)) -> bool {
    code(error).is_some_and(|code| *code == SqlState::READ_ONLY_SQL_TRANSACTION || code.code() == PAST_DEADLINE)
}

/// A connection with a statement under way. If its caller leaves, it keeps its place until the statement has ended, so
/// that callers who give up cannot make the database work on more statements than the pool has places.
struct Busy(Option<(Object<Manager>, OwnedSemaphorePermit)>);

impl Drop for Busy {
    fn drop(&mut self) {
        let (Some(held), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) else { return };
        runtime.spawn(async move {
            let (connection, _place) = held;
            match timeout(TIMEOUT, connection.session.client.check_connection()).await {
                Ok(Ok(())) => drop(connection),
                _ => drop(Object::take(connection)),
            }
        });
    }
}
