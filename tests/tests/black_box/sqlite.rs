//! The SQLite store's files: their names, their size, what is left in them, and their backup.

use crate::common::*;
use crate::stores::format_1_file;
use a2a_runtime::protocol::{TaskState, Timestamp};
use a2a_runtime::store::*;
use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;

const MIB: u64 = 1 << 20;

fn open(folder: &Path) -> SqliteStore {
    SqliteStore::open(folder.join("tasks.db")).unwrap()
}

fn wal_length(folder: &Path) -> u64 {
    folder.join("tasks.db-wal").metadata().unwrap().len()
}

fn write(number: u128, version: u64, body: impl Into<Bytes>) -> Write {
    let mut write = Write::default();
    (write.head.id, write.head.version, write.head.owner) = (Uuid::from_u128(number), version, b"a".into());
    (write.head.state, write.body) = (TaskState::Completed, body.into());
    write
}

async fn put(store: &SqliteStore, write: Write) {
    assert!(store.write(Arc::new(write)).await.unwrap());
}

/// How often some text occurs in the files of a folder.
fn occurrences(folder: &Path, text: &str) -> usize {
    let files = folder.read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    files.map(|bytes| String::from_utf8_lossy(&bytes).matches(text).count()).sum()
}

fn assert_counts_are_exact(database: &Path) {
    const STORED: &str = "SELECT * FROM a2a_counts";
    const COUNTED: &str = "
        SELECT owner, iif(state = 2, x'', coalesce(waits_for, x'')), state, count(*) FROM a2a_task_rows
        WHERE NOT is_running OR waits_for IS NOT NULL GROUP BY 1, 2, 3";
    let connection = rusqlite::Connection::open(database).unwrap();
    for (all, others) in [(STORED, COUNTED), (COUNTED, STORED)] {
        assert!(!connection.prepare(&format!("{all} EXCEPT {others}")).unwrap().exists([]).unwrap());
    }
}

fn databases(probe: &Process) -> Vec<String> {
    let names = probe.folder.path().read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name != "log" && !name.starts_with("data.db-") && !name.starts_with("data.db.")).collect()
}

#[tokio::test]
async fn urls_mean_what_they_do_in_other_libraries() {
    let files = ["sqlite://data.db?mode=rwc", "SQLite3:data.db", "sqlite:file:data.db?cache=shared&mode=rwc"];
    let in_memory = [
        "sqlite://:memory:",
        "sqlite::memory:",
        "sqlite:///:memory:",
        "sqlite:file::memory:?cache=shared",
        "sqlite://data.db?mode=memory",
    ];
    for (urls, expected) in [(&files[..], &["data.db"][..]), (&in_memory, &[])] {
        for url in urls {
            let (probe, client) = start(probe().env("A2A_STORE", url)).await;
            assert_eq!(client.send(text("hi")).await.output(), "hi");
            assert_eq!(databases(&probe), expected, "{url}");
        }
    }
}

#[tokio::test]
async fn a_url_that_would_make_a_stray_file_is_refused_with_the_remedy() {
    for (url, remedy) in [
        ("sqlite://data.db?mode=ro", "leave out the `?`"),
        ("sqlite://data.db?mode=rwc&key=SECRET", "leave out the `?`"),
        ("sqlite://?mode=rwc", "`sqlite:tasks.db`"),
        ("sqlite:~/data.db", "the whole path"),
        ("sqlite:\"data.db\"", "leave them out"),
    ] {
        let mut probe = probe().env("A2A_STORE", url);
        let refusal = probe.refusal().await;
        assert!(refusal.contains("A2A_STORE") && refusal.contains(remedy) && !refusal.contains("SECRET"), "{refusal}");
        assert!(databases(&probe).is_empty());
    }
}

#[tokio::test]
async fn a_store_whose_file_is_named_for_a_whole_url_is_not_left_behind() {
    for name in ["data.db?mode=rwc", ":memory:"] {
        let mut probe = probe().env("A2A_STORE", format!("sqlite://{name}"));
        std::fs::copy(format_1_file("sqlite.db"), probe.folder.path().join(name)).unwrap();
        assert!(probe.refusal().await.contains("rename that file"));
    }
}

#[tokio::test]
async fn counts_are_exact_after_the_migration_and_after_writes_and_deletes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    std::fs::copy(format_1_file("sqlite.db"), &path).unwrap();
    let store = open(folder.path());
    assert_counts_are_exact(&path);
    for version in [1, 2, 2, 3] {
        let change = |number: u128| {
            let mut write = write(number, version, "");
            write.head.state = TaskState::ALL[(number as usize * version as usize) % TaskState::ALL.len()];
            write.head.waits_for = (number + u128::from(version)).is_multiple_of(3).then(|| b"key".into());
            write.head.is_running = (number / 3 + u128::from(version)) % 4 < 2;
            store.write(Arc::new(write))
        };
        assert!(join_all((1..=50).map(change)).await.iter().all(Result::is_ok));
        assert_counts_are_exact(&path);
    }
    store.delete(&Vec::from_iter((5..=60).map(Uuid::from_u128))).await.unwrap();
    assert_counts_are_exact(&path);
}

#[tokio::test(flavor = "multi_thread")]
async fn reads_that_overlap_do_not_keep_the_wal_growing() {
    let folder = tempfile::tempdir().unwrap();
    let (store, is_done) = (open(folder.path()), Cell::new(false));
    join_all((1..=2000).map(|number| put(&store, write(number, 1, vec![0; 500])))).await;
    let mut filter = Filter::new(Whose::Owner(b"a".into()));
    filter.since = Some(Timestamp::from_micros(i64::MIN));
    let list = async || {
        while !is_done.get() {
            store.list(&filter, None, 2000).await.unwrap();
        }
    };
    let count = async || {
        while !is_done.get() {
            store.count(&filter).await.unwrap();
        }
    };
    let write_40_mib = async {
        for version in 2..162 {
            put(&store, write(1, version, vec![version as u8; 256 << 10])).await;
            assert!(wal_length(folder.path()) < 12 * MIB);
        }
        is_done.set(true);
    };
    tokio::join!(join_all((0..4).map(|_| list())), join_all((0..4).map(|_| count())), write_40_mib);
}

#[tokio::test]
async fn writes_go_on_during_an_outside_read_and_the_wal_shrinks_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let outside = rusqlite::Connection::open(folder.path().join("tasks.db")).unwrap();
    outside.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT * FROM a2a_counts").unwrap();
    for number in 1..=20 {
        put(&store, write(number, 1, vec![1; MIB as usize])).await;
    }
    assert!(store.scrub().await.is_err() && wal_length(folder.path()) > 20 * MIB);
    drop(outside);
    for number in 21..=23 {
        put(&store, write(number, 1, vec![1; MIB as usize])).await;
    }
    assert!(wal_length(folder.path()) <= 8 * MIB);
}

#[tokio::test]
async fn no_file_holds_what_was_deleted_or_replaced_once_the_store_is_scrubbed() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let store = open(folder.path());
    let mut numbers = Vec::from_iter(1..=1000_u128);
    for version in 1..=3 {
        random.shuffle(&mut numbers);
        let next = |&number: &u128| {
            let word = if version < 3 || number % 4 > 0 { "SECRET" } else { "PUBLIC" };
            let mut body = || Bytes::from(word.repeat(random.choice([5, 20, 50, 100, 1000]).unwrap()));
            let mut write = write(number, version, body());
            write.pages = vec![Page { end: 1, lane: 0, body: body() }];
            let (key, task) = (number.to_le_bytes().into(), Some(write.head.id));
            let item = Item { kind: ItemKind::PUSH_CONFIG, key, task, revision: 1, due: None, body: body() };
            write.edits = vec![if version == 1 { Edit::Insert(item) } else { Edit::Replace(item, 1) }];
            put(&store, write)
        };
        join_all(numbers.iter().map(next)).await;
        store.scrub().await.unwrap();
    }
    assert!(occurrences(folder.path(), "SECRET") > 0);
    numbers.retain(|number| number % 4 > 0);
    store.delete(&Vec::from_iter(numbers.into_iter().map(Uuid::from_u128))).await.unwrap();
    store.scrub().await.unwrap();
    assert!(occurrences(folder.path(), "PUBLIC") > 0);
    assert_eq!(occurrences(folder.path(), "SECRET"), 0);
}

#[tokio::test]
async fn a_running_server_leaves_no_text_of_a_purged_task_in_its_files() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), ManualClock::new());
    let server = Server::new(Probe::default()).clock(clock.clone()).retention(Duration::from_secs(60));
    let (client, _) = serve_as_set(server.store(open(folder.path()))).await;
    for words in ["SECRET".into(), "SECRET".repeat(5000)] {
        client.send(text(&words)).await;
    }
    assert!(occurrences(folder.path(), "SECRET") > 0);
    eventually("the text to go", async || {
        clock.advance(Duration::from_secs(60));
        (occurrences(folder.path(), "SECRET") == 0).then_some(())
    })
    .await;
}

#[tokio::test]
async fn the_migration_moves_pages_and_leaves_no_copy() {
    const ADD_PAGES: &str = "
        WITH RECURSIVE ends (upto) AS (VALUES (1) UNION ALL SELECT upto + 1 FROM ends WHERE upto < 200)
        INSERT INTO a2a_pages SELECT zeroblob(16), upto, 0, ?1 FROM ends";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    std::fs::copy(format_1_file("sqlite.db"), &path).unwrap();
    rusqlite::Connection::open(&path).unwrap().execute(ADD_PAGES, ["SECRET".repeat(3000).as_bytes()]).unwrap();
    let (before, store) = (path.metadata().unwrap().len(), open(folder.path()));
    assert_eq!(store.pages(Uuid::nil(), 0, Lanes::ALL, 999).await.unwrap().len(), 200);
    store.delete(&[Uuid::nil()]).await.unwrap();
    store.scrub().await.unwrap();
    assert!(path.metadata().unwrap().len() < before + before / 10);
    assert_eq!(occurrences(folder.path(), "SECRET"), 0);
}

/// The shell block of the manual's section on backup, for the probe.
fn backup_recipe() -> String {
    let (_, section) = include_str!("../../../docs/guarantees.md").split_once("\n## Backup\n").unwrap();
    section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0.replace("shop", "probe")
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs the sqlite3 program"]
async fn the_documented_backup_ends_under_load_and_restores_all_that_came_before_it() {
    use std::os::unix::fs::PermissionsExt;
    let (mut probe, client) = started().await;
    let (paused, folder) = (client.send(targeting("wipe")).await, probe.folder.path().to_owned());
    let (acknowledged, is_done) = (RefCell::new(Vec::new()), Cell::new(false));
    let send = async || {
        while !is_done.get() {
            let task = client.send(text(&"x".repeat(20_000))).await;
            acknowledged.borrow_mut().push(task);
        }
    };
    let back_up = async {
        let before =
            eventually("tasks", async || Some(acknowledged.borrow().len()).filter(|tasks| *tasks >= 200)).await;
        let mut shell = std::process::Command::new("sh");
        let mut shell = shell.args(["-c", &backup_recipe()]).current_dir(&folder).spawn().unwrap();
        assert!(eventually("the backup", async || shell.try_wait().unwrap()).await.success());
        is_done.set(true);
        before
    };
    let (_, before) = tokio::join!(join_all((0..8).map(|_| send())), back_up);
    let (later, copy) = (client.send(text("later")).await, folder.join("probe-copy.db"));
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o077, 0);

    probe.kill();
    for name in ["probe.db-wal", "probe.db-shm"] {
        std::fs::remove_file(folder.join(".a2a").join(name)).unwrap();
    }
    std::fs::rename(copy, probe.database()).unwrap();
    assert_counts_are_exact(&probe.database());
    let client = probe.start().await;
    for task in &acknowledged.take()[..before] {
        assert!(client.get(task).await == *task);
    }
    assert_eq!(client.on("GetTask", &later).await.code(), -32001);
    assert_eq!(client.answer(&paused, "yes").await.output(), "wiped x");
}
