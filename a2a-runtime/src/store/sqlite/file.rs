//! Opening a database file: privacy, the lock, the format and its migrations.

use super::reserve::is_out_of_room;
use crate::store::{Result, sql};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// "A2AT", in the file's header.
const APPLICATION_ID: i32 = 0x4132_4154;

/// How long a write waits for an outside program that holds the database.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(1);

/// The length of the WAL past which the writer makes a checkpoint.
pub const WAL_BYTES: u64 = 8 << 20;

/// A lone commit writes a page of each index for a few bytes, so pages are half the usual size.
/// The cache is small since a commit that splits a page walks all of it.
const SETTINGS: &str = "
    PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA cache_size = -512; PRAGMA wal_autocheckpoint = 0; PRAGMA secure_delete = ON;
";

/// One for each format version. A released one is never edited.
const MIGRATIONS: &[&[&str]] =
    &[&[include_str!("format_1.sql"), sql::INDEXES_1], &[include_str!("format_2.sql"), sql::INDEXES_2]];

/// Another server holds the file's lock.
#[derive(Debug, thiserror::Error)]
#[error("it is in use by another running server{whose}, so stop that one or set A2A_STORE to another file")]
pub struct InUse {
    whose: String,
}

/// The connection that writes, and the lock that keeps other servers off the file.
pub fn open_for_writing(path: &Path) -> Result<(Connection, File)> {
    create_privately(path)?;
    match try_open_for_writing(path) {
        // Even a read needs room, for the index of the WAL.
        Err(error) if error.downcast_ref().is_some_and(is_out_of_room) && release_reserve(path).is_ok() => {
            try_open_for_writing(path)
        }
        opened => opened,
    }
}

fn try_open_for_writing(path: &Path) -> Result<(Connection, File)> {
    let mut connection = connect(path)?;
    // Before anything is written, so that a file which is refused stays as it was.
    sql::pending(MIGRATIONS, format_of(&connection)?)?;
    let lock = lock(path, &connection)?;
    connection.execute_batch(SETTINGS)?;
    connection.pragma_update(None, "journal_size_limit", WAL_BYTES as i64)?;
    migrate(&mut connection, MIGRATIONS)?;
    // No write then needs room on another disk. A migration sorts too much for this.
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;
    Ok((connection, lock))
}

/// A file that belongs to the database. As in SQLite, symbolic links are followed first.
pub fn beside(database: &Path, suffix: &str) -> std::io::Result<PathBuf> {
    let mut path = database.canonicalize()?.into_os_string();
    path.push(suffix);
    Ok(path.into())
}

/// Only for the holder of the lock.
pub fn open_reserve(database: &Path) -> std::io::Result<File> {
    private_file().create(true).open(beside(database, ".reserve")?)
}

fn release_reserve(database: &Path) -> std::io::Result<()> {
    let lock = private_file().open(beside(database, ".lock")?)?;
    lock.try_lock()?;
    let released = open_reserve(database).and_then(|reserve| reserve.set_len(0));
    lock.unlock().and(released)
}

pub fn connect(path: &Path) -> Result<Connection> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

fn create_privately(path: &Path) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        if folder.file_name().is_some_and(|name| name == ".a2a") && !folder.join(".gitignore").exists() {
            std::fs::write(folder.join(".gitignore"), "*\n")?;
        }
    }
    // Closing any descriptor of a database drops the process's locks on it, so one that exists is left alone.
    match private_file().create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// A file of its own, so that backup tools can still read the database.
fn lock(path: &Path, connection: &Connection) -> Result<File> {
    let file = private_file().create(true).open(beside(path, ".lock")?)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(error.into()),
        Err(TryLockError::WouldBlock) => {
            let agent = connection.query_one(sql::IDENTITY, [], |row| row.get::<_, String>(0));
            let whose = agent.map(|agent| format!(" of the agent `{agent}`")).unwrap_or_default();
            Err(InUse { whose }.into())
        }
    }
}

fn format_of(connection: &Connection) -> Result<i64> {
    let number = |query| connection.query_one(query, [], |row| row.get::<_, i64>(0));
    let is_empty = number("SELECT count(*) FROM sqlite_schema")? == 0;
    if !is_empty && number("PRAGMA application_id")? != i64::from(APPLICATION_ID) {
        return Err("it is another program's database, so set A2A_STORE to a file of its own".into());
    }
    Ok(number("PRAGMA user_version")?)
}

fn migrate(connection: &mut Connection, migrations: &[&[&str]]) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let pending = sql::pending(migrations, format_of(&transaction)?)?;
    if !pending.is_empty() {
        transaction.execute_batch(&pending.concat().concat())?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", migrations.len() as i64)?;
    }
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::TaskState;
    use crate::store::sql::Query;
    use crate::store::sqlite::reads::RUNNING;
    use crate::store::{Filter, ItemKind, Whose};

    const ADD_COLUMN: &str = "ALTER TABLE a2a_task_rows ADD COLUMN note TEXT;";

    fn after_migrating(next: &[&str]) -> (bool, i64, bool) {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, MIGRATIONS).unwrap();
        let succeeded = migrate(&mut connection, &[MIGRATIONS, &[next]].concat()).is_ok();
        (succeeded, format_of(&connection).unwrap(), connection.prepare("SELECT note FROM a2a_task_rows").is_ok())
    }

    #[test]
    fn searches_read_an_index_and_never_the_whole_table() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, MIGRATIONS).unwrap();
        let place = Some(Default::default());
        let list = |whose, context| {
            Query::list(&Filter { context, state: Some(TaskState::Working), ..Filter::new(whose) }, place, 1).text
        };
        let count = |whose| Query::count(&Filter { state: Some(TaskState::InputRequired), ..Filter::new(whose) }).text;
        for (query, indexes) in [
            (list(Whose::Owner(vec![1]), None), &["by_owner_state"][..]),
            (list(Whose::Owner(vec![1]), Some(vec![1])), &["by_context"]),
            (list(Whose::Waiting { key: vec![1], except: Some(vec![1]) }, None), &["by_approver"]),
            (list(Whose::Anyone, None), &["at_rest", "running"]),
            (count(Whose::Owner(vec![1])), &["SEARCH a2a_counts USING PRIMARY KEY", "running (owner=? AND state=?"]),
            (Query::count(&Filter::new(Whose::Owner(vec![1]))).text, &["PRIMARY KEY", "running (owner=?"]),
            (count(Whose::Waiting { key: vec![1], except: Some(vec![1]) }), &["a2a_counts_by_waits_for"]),
            (count(Whose::Anyone), &["a2a_counts", "a2a_tasks_running"]),
            (Query::ended(Default::default(), 1).text, &["at_rest", "running", "by_task"]),
            (Query::wakes(place, 1).text, &["by_wake"]),
            (Query::due(ItemKind::RECEIPT, None, 1).text, &["by_due"]),
            (Query::due(ItemKind::RECEIPT, Some(Default::default()), 1).text, &["by_due"]),
            (RUNNING.into(), &["running"]),
        ] {
            let mut statement = connection.prepare(&format!("EXPLAIN QUERY PLAN {query}")).unwrap();
            let plan: Vec<String> = statement.raw_query().mapped(|row| row.get(3)).map(|step| step.unwrap()).collect();
            assert!(indexes.iter().all(|index| plan.concat().contains(index)), "{query}: {plan:?}");
        }
    }

    #[test]
    fn only_the_missing_migrations_run() {
        assert_eq!(after_migrating(&[ADD_COLUMN]), (true, MIGRATIONS.len() as i64 + 1, true));
    }

    #[test]
    fn a_migration_that_fails_half_way_changes_nothing() {
        assert_eq!(after_migrating(&[ADD_COLUMN, "DROP TABLE missing;"]), (false, MIGRATIONS.len() as i64, false));
    }
}
