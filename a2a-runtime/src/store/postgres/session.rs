//! One open connection: its settings, and what is known of the database at its other end.

use crate::store::Result;
use deadpool_postgres::ClientWrapper;
use futures_util::{StreamExt, stream};
use std::time::{Duration, Instant, SystemTime};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, Client, Connection, Notification, SimpleQueryMessage, SimpleQueryRow, Socket};

pub struct Session {
    /// Dropping it closes the socket at once.
    pub client: ClientWrapper,
    /// Ends when the connection does.
    pub notifications: mpsc::UnboundedReceiver<Notification>,
    /// As of the last [`Session::check`].
    pub status: Status,
}

pub struct Status {
    pub is_read_only: bool,
    pub is_standby: bool,
    /// The process that serves the session.
    pub backend: i32,
    /// The database's clock a moment before `received`.
    clock: SystemTime,
    received: Instant,
}

impl Session {
    pub async fn start<T>((client, mut connection): (Client, Connection<Socket, T>)) -> Result<Self>
    where
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (notify, notifications) = mpsc::unbounded_channel();
        let driver = tokio::spawn(async move {
            let mut messages = stream::poll_fn(|cx| connection.poll_message(cx));
            while let Some(Ok(message)) = messages.next().await {
                if let AsyncMessage::Notification(notification) = message {
                    _ = notify.send(notification);
                }
            }
        });
        let client = ClientWrapper::new(client, driver);
        Ok(Self { status: Status::of(&client).await?, client, notifications })
    }

    /// Sets what the store relies on, whatever the defaults are. A shorter `statement_timeout` is kept.
    ///
    /// Each statement is written for a plain scan of an index. A plan that was made while a table was small would
    /// otherwise go on reading all of it, and only a plain scan marks the entries of dead rows, so that the next skips them.
    /// A scan that the planner cannot avoid then looks dear enough to compile, hence no JIT.
    ///
    /// These are not among the connection's `options`, which PgBouncer refuses.
    pub async fn configure(&self, statement_timeout: Duration) -> Result<()> {
        let limit = format!("'{}ms'", statement_timeout.as_millis());
        let settings = format!(
            "SET default_transaction_isolation = 'read committed';
            SET lock_timeout = '2s';
            SET enable_seqscan = off;
            SET enable_bitmapscan = off;
            SET jit = off;
            SELECT set_config('statement_timeout', {limit}, false)
            WHERE current_setting('statement_timeout')::interval NOT BETWEEN '1ms' AND {limit}"
        );
        Ok(self.client.batch_execute(&settings).await?)
    }

    /// Asks the database for its status. This takes no lock, so a live connection answers at once.
    pub async fn check(&mut self) -> Result<&Status> {
        self.status = Status::of(&self.client).await?;
        Ok(&self.status)
    }
}

impl Status {
    async fn of(client: &Client) -> Result<Self> {
        const STATUS: &str = "
            SELECT current_setting('transaction_read_only'), pg_is_in_recovery(), pg_backend_pid(),
                (extract(epoch FROM clock_timestamp()) * 1e6)::bigint";
        fn column(row: &SimpleQueryRow, index: usize) -> Result<&str> {
            Ok(row.try_get(index)?.unwrap_or_default())
        }
        // Not prepared, so that it works through any pooler.
        for message in client.simple_query(STATUS).await? {
            if let SimpleQueryMessage::Row(row) = message {
                return Ok(Self {
                    is_read_only: column(&row, 0)? == "on",
                    is_standby: column(&row, 1)? == "t",
                    backend: column(&row, 2)?.parse()?,
                    clock: SystemTime::UNIX_EPOCH + Duration::from_micros(column(&row, 3)?.parse()?),
                    received: Instant::now(),
                });
            }
        }
        Err("the database gave no status".into())
    }

    /// What the database's clock will have reached once this much more time has passed.
    pub fn clock_after(&self, time: Duration) -> SystemTime {
        self.clock + self.received.elapsed() + time
    }
}
