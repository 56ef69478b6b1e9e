//! Searches the raw bytes that a store has on disk.

use a2a_tests::{eventually, postgres};
use std::path::Path;

/// The database, its WAL and all else in their folder.
pub fn sqlite_bytes(database: &Path) -> Vec<u8> {
    // Through another process: closing a descriptor of the database here would drop this process's locks on it.
    let mut cat = std::process::Command::new("cat");
    let files = std::fs::read_dir(database.parent().unwrap()).unwrap().map(|file| file.unwrap().path());
    cat.args(files.filter(|file| file.extension().is_none_or(|extension| extension != "reserve")))
        .output()
        .unwrap()
        .stdout
}

/// Drops all dead rows. A vacuum keeps those that a transaction in any database began before, so this waits those out.
pub async fn vacuum_full(url: &str) {
    const OLDER: &str = "
        SELECT count(*) FROM pg_stat_activity
        WHERE age(backend_xid) > age($1::text::xid)
            OR (datname = current_database() AND age(backend_xmin) > age($1::text::xid))";
    let client = postgres::connect(url).await;
    let now: String = client.query_one("SELECT pg_current_xact_id()::xid::text", &[]).await.unwrap().get(0);
    let older = async || client.query_one(OLDER, &[&now]).await.unwrap().get::<_, i64>(0);
    eventually("older transactions to end", async || (older().await == 0).then_some(())).await;
    client.batch_execute("VACUUM FULL").await.unwrap();
}

/// The files of all tables and indexes of a database, with their dead rows.
pub async fn postgres_bytes(url: &str) -> Vec<u8> {
    const FILES: &str = "
        SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
        WHERE oid >= 16384 AND pg_relation_filepath(oid) IS NOT NULL";
    let client = postgres::connect(url).await;
    client.batch_execute("CHECKPOINT").await.unwrap();
    client.query(FILES, &[]).await.unwrap().iter().flat_map(|row| row.get::<_, Vec<u8>>(0)).collect()
}

pub fn holds(bytes: &[u8], marker: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(marker)
}
