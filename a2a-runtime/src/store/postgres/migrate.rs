//! Bringing the tables to this build's format.

use super::errors::{code, last_cause};
use crate::store::{Result, sql};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, IsolationLevel};

/// One for each format version. A released one is never edited.
const MIGRATIONS: &[&[&str]] =
    &[&[include_str!("format_1.sql"), sql::INDEXES_1], &[include_str!("format_2.sql"), sql::INDEXES_2]];

/// A migration reads whole tables, and takes as long as they are large, whatever the role or the URL allows a statement.
const LIFT_LIMITS: &str = "
    SET LOCAL enable_seqscan = on;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT set_config(name, '0', true) FROM pg_settings
    WHERE name IN ('statement_timeout', 'lock_timeout', 'transaction_timeout')";

const TAKE_TURN: &str = "
    SELECT pg_advisory_xact_lock(hashtext('a2a_format'), 0);
    CREATE TABLE IF NOT EXISTS a2a_format (version bigint NOT NULL)";

const HAS_FORMAT: &str = "SELECT to_regclass(quote_ident(current_schema()) || '.a2a_format') IS NOT NULL";
const FORMAT: &str = "SELECT coalesce(max(version), 0) FROM a2a_format";

/// A store that is ready is only read, so that its role needs no right to make tables.
pub async fn migrate(client: &mut Client) -> Result<()> {
    if client.query_one(HAS_FORMAT, &[]).await?.try_get(0)?
        && sql::pending(MIGRATIONS, client.query_one(FORMAT, &[]).await?.try_get(0)?)?.is_empty()
    {
        return Ok(());
    }
    run_pending(client).await.map_err(|error| match code(&*error) {
        Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            let remedy =
                "its tables must be made or migrated, so start once with a role that may create and alter them";
            format!("{remedy}: {}", last_cause(&*error)).into()
        }
        _ => error,
    })
}

/// Servers that start together take turns, and all but the first find nothing to do.
async fn run_pending(client: &mut Client) -> Result<()> {
    // At a stricter level it would not see what other servers wrote while it waited for its locks.
    let transaction = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
    transaction.batch_execute(LIFT_LIMITS).await?;
    transaction.batch_execute(TAKE_TURN).await?;
    let version = transaction.query_one(FORMAT, &[]).await?.try_get(0)?;
    let pending = sql::pending(MIGRATIONS, version)?;
    if !pending.is_empty() {
        transaction.batch_execute(&pending.concat().concat()).await?;
        transaction.execute("INSERT INTO a2a_format VALUES ($1)", &[&(MIGRATIONS.len() as i64)]).await?;
    }
    Ok(transaction.commit().await?)
}
