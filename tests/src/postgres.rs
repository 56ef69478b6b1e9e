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
