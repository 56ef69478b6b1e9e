//! A database of its own for each test, on the server that `A2A_TEST_POSTGRES` names.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};
use tokio_postgres::{Client, NoTls};

pub async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// The URL of a new, empty database.
pub async fn database() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let server = std::env::var("A2A_TEST_POSTGRES")
        .expect("set A2A_TEST_POSTGRES to a URL such as postgres://postgres@127.0.0.1:5432");
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros();
    let name = format!("a2a_test_{now}_{}", NEXT.fetch_add(1, Ordering::Relaxed));
    connect(&format!("{server}/postgres")).await.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
    format!("{server}/{name}")
}

/// Runs the shell command in `A2A_TEST_POSTGRES_RESTART`, which must restart that server.
pub async fn restart() {
    let command = std::env::var("A2A_TEST_POSTGRES_RESTART")
        .expect("set A2A_TEST_POSTGRES_RESTART to a command that restarts the test server");
    assert!(tokio::process::Command::new("sh").args(["-c", &command]).status().await.unwrap().success());
}

/// The host and port of a URL that [`database`] gave.
pub fn address(url: &str) -> &str {
    url.split(['@', '/']).nth(3).unwrap()
}

/// Makes a role that may use the tables which the database has, but make none. Returns the URL for that role.
pub async fn plain_role(url: &str, attributes: &str) -> String {
    let name = url.rsplit('/').next().unwrap();
    let statements = format!(
        "CREATE ROLE {name} LOGIN {attributes}; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {name}"
    );
    connect(url).await.batch_execute(&statements).await.unwrap();
    format!("postgres://{name}@{}/{name}", address(url))
}

/// The one `bigint` that a query gives.
pub async fn number(client: &Client, query: &str) -> i64 {
    client.query_one(query, &[]).await.unwrap().get(0)
}

/// How many statements in the client's database wait for a lock. The client must be in no transaction.
pub async fn blocked(client: &Client) -> i64 {
    number(
        client,
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
    )
    .await
}

/// Waits until the client's session is the last of its database. A session reports its statistics when it ends, at the latest.
pub async fn until_others_have_reported(client: &Client) {
    const SESSIONS: &str =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'";
    crate::eventually("the sessions to end", async || (number(client, SESSIONS).await == 1).then_some(())).await;
}
