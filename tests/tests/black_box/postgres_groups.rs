//! Writes that share a commit in PostgreSQL, and the counts that they keep.

use crate::common::*;
use crate::stores::format_1_database;
use a2a_runtime::protocol::{TaskState, Timestamp};
use a2a_runtime::store::*;
use a2a_tests::postgres::{self, blocked, number, until_others_have_reported};
use std::sync::Arc;

fn write(task: u128, version: u64, change: impl FnOnce(&mut Write)) -> Arc<Write> {
    let mut write = Write::default();
    (write.head.id, write.head.version) = (Uuid::from_u128(task), version);
    change(&mut write);
    Arc::new(write)
}

fn receipt(key: u8, task: u128) -> Edit {
    let task = Some(Uuid::from_u128(task));
    Edit::Insert(Item { kind: ItemKind::RECEIPT, key: vec![key], task, revision: 1, due: None, body: Bytes::new() })
}

/// On a runtime of one thread, all of these are in the queue before the store looks at it.
async fn together(store: &PostgresStore, writes: impl IntoIterator<Item = Arc<Write>>) -> Vec<Option<bool>> {
    join_all(writes.into_iter().map(async |write| store.write(write).await.ok())).await
}

async fn assert_counts_are_exact(url: &str) {
    const WRONG: &str = "
        SELECT count(*) FROM (
            SELECT FROM (
                SELECT owner, waits_for, state, tasks FROM a2a_counts
                UNION ALL SELECT owner, CASE WHEN state = 2 THEN '' ELSE coalesce(waits_for, '') END, state, -count(*)
                FROM a2a_task_rows WHERE NOT is_running OR waits_for IS NOT NULL GROUP BY 1, 2, 3
            ) both_ways GROUP BY owner, waits_for, state HAVING sum(tasks) <> 0
        ) wrong";
    assert_eq!(number(&postgres::connect(url).await, WRONG).await, 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn writes_that_wait_together_share_a_commit_and_each_wins_or_loses_alone() {
    let url = postgres::database().await;
    let (store, database) = (PostgresStore::connect(&url).await.unwrap(), postgres::connect(&url).await);
    let commits = async || number(&database, "SELECT count(DISTINCT xmin::text) FROM a2a_task_rows").await;
    let first = (0..20).map(|task| write(task, 1, |write| write.edits.push(receipt(task as u8, task))));
    assert_eq!((together(&store, first).await, commits().await), (vec![Some(true); 20], 1));

    let second = (0..20).map(|task| {
        write(task, 2 + task as u64 % 2, |write| {
            write.pages.push(Page { end: 1, lane: 0, body: vec![task as u8].into() });
            write.edits.push(receipt(100 + task as u8, task));
            write.wake_items = Some((ItemKind::RECEIPT, Timestamp::from_micros(task as i64)));
        })
    });
    assert_eq!((together(&store, second).await, commits().await), ([Some(true), Some(false)].repeat(10), 2));
    let due = store.due(ItemKind::RECEIPT, None, 99).await.unwrap();
    assert_eq!(due.len(), 20);
    assert!(due.iter().all(|item| item.due == Some(Timestamp::from_micros((item.key[0] % 100).into()))));
    for task in 0..20 {
        let pages = store.pages(Uuid::from_u128(task), 0, Lanes::ALL, 9).await.unwrap();
        let expected = (task % 2 == 0).then_some(task as u8);
        assert_eq!(pages.first().map(|page| page.body[0]), expected);
        assert_eq!(store.item(ItemKind::RECEIPT, &[100 + task as u8]).await.unwrap().is_some(), expected.is_some());
    }
    assert_counts_are_exact(&url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_is_refused_or_fails_spoils_no_other() {
    let url = postgres::database().await;
    let store = PostgresStore::connect(&url).await.unwrap();
    assert!(store.write(write(0, 1, |write| write.edits.push(receipt(0, 0)))).await.unwrap());
    let too_long_for_an_index = std::iter::repeat_with(|| fastrand::u8(..)).take(20_000).collect();
    let bad = [
        (write(0, 1, |_| {}), Some(false)),
        (write(1, 1, |write| write.edits.push(receipt(0, 1))), Some(false)),
        (write(2, 1, |write| write.head.context = too_long_for_an_index), None),
    ];
    for (round, (bad, result)) in (1..).zip(bad) {
        let good = (0..9).map(|task| write(100 * round + task, 1, |_| {}));
        assert_eq!(together(&store, good.chain([bad])).await, [&[Some(true); 9][..], &[result]].concat());
    }
    assert_eq!(number(&postgres::connect(&url).await, "SELECT count(*) FROM a2a_task_rows").await, 28);
    assert_counts_are_exact(&url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_locked_task_fails_only_its_own_write() {
    let url = postgres::database().await;
    let store = PostgresStore::connect(&url).await.unwrap();
    let (locker, watcher) = (postgres::connect(&url).await, postgres::connect(&url).await);
    assert!(store.write(write(0, 1, |_| {})).await.unwrap());
    locker.batch_execute("BEGIN; SELECT FROM a2a_task_rows FOR UPDATE").await.unwrap();
    let later = async {
        eventually("the group to wait", async || (blocked(&watcher).await > 0).then_some(())).await;
        store.write(write(2, 1, |_| {})).await.unwrap()
    };
    let results = tokio::join!(together(&store, [write(0, 2, |_| {}), write(1, 1, |_| {})]), later);
    assert_eq!(results, (vec![None, Some(true)], true));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_that_race_for_the_same_tasks_never_deadlock_and_keep_the_counts_exact() {
    const TASKS: u128 = 30;
    let url = postgres::database().await;
    let stores = join_all((0..3).map(async |_| PostgresStore::connect(&url).await.unwrap())).await;
    let ids: Vec<_> = (0..TASKS).map(Uuid::from_u128).collect();
    let race = async |(seed, store): (u64, &PostgresStore)| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..40 {
            let versions = store.versions(&ids).await.unwrap();
            let mut writes: Vec<_> = (0..TASKS)
                .map(|task| {
                    let stored = versions.iter().find(|(id, _)| id.as_u128() == task).map_or(0, |found| found.1);
                    write(task, stored + 1, |write| {
                        write.head.owner = vec![0; random.usize(0..3)];
                        write.head.state = random.choice(TaskState::ALL).unwrap();
                        write.head.is_running = random.bool();
                        write.head.waits_for = random.bool().then(|| vec![random.u8(0..2)]);
                        write.edits.extend((random.u8(0..20) == 0).then(|| receipt(random.u8(0..9), task)));
                    })
                })
                .collect();
            random.shuffle(&mut writes);
            let doomed = random.choose_multiple(ids.iter().copied(), 3);
            let (results, deleted, folded) =
                tokio::join!(together(store, writes.drain(..20)), store.delete(&doomed), store.scrub());
            assert!(results.iter().all(Option::is_some), "{results:?}");
            deleted.and(folded).unwrap();
        }
    };
    join_all((0..).zip(&stores).map(race)).await;
    assert_counts_are_exact(&url).await;
    stores[0].delete(&ids).await.unwrap();
    assert_counts_are_exact(&url).await;

    join_all(stores.iter().map(|store| store.close())).await;
    let database = postgres::connect(&url).await;
    until_others_have_reported(&database).await;
    assert_eq!(number(&database, "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()").await, 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_migration_fills_the_counts_and_an_owner_with_no_tasks_leaves_none() {
    let url = format_1_database().await;
    let (store, database) = (PostgresStore::connect(&url).await.unwrap(), postgres::connect(&url).await);
    assert_counts_are_exact(&url).await;
    assert!(store.write(write(0, 1, |_| {})).await.unwrap());
    let rows = database.query("SELECT id FROM a2a_task_rows", &[]).await.unwrap();
    assert!(rows.len() > 1);
    store.delete(&Vec::from_iter(rows.iter().map(|row| Uuid::from_slice(row.get(0)).unwrap()))).await.unwrap();
    store.scrub().await.unwrap();
    assert_eq!(number(&database, "SELECT count(*) FROM a2a_counts").await, 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_changes_to_a_count_become_one_row_by_themselves() {
    let url = postgres::database().await;
    let (store, database) = (PostgresStore::connect(&url).await.unwrap(), postgres::connect(&url).await);
    // As for logical replication, which is strict about deleting from a table with no key.
    database.batch_execute("CREATE PUBLICATION everything FOR ALL TABLES").await.unwrap();
    for task in 0..20 {
        assert!(store.write(write(task, 1, |write| write.head.owner = vec![1])).await.unwrap());
        assert_eq!(store.count(&Filter::new(Whose::Owner(vec![1]))).await.unwrap(), task as u64 + 1);
    }
    let rows = async || number(&database, "SELECT count(*) FROM a2a_counts").await;
    eventually("one row", async || (rows().await == 1).then_some(())).await;
    assert_counts_are_exact(&url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_plan_reads_the_whole_table_of_tasks_even_while_that_is_small() {
    let url = postgres::database().await;
    PostgresStore::connect(&url).await.unwrap().close().await;
    let database = postgres::connect(&url).await;
    let scans = async || {
        until_others_have_reported(&database).await;
        number(&database, "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'a2a_task_rows'").await
    };
    database.batch_execute("ANALYZE").await.unwrap();
    let (before, store) = (scans().await, PostgresStore::connect(&url).await.unwrap());
    for version in 1..10 {
        assert_eq!(together(&store, (0..2).map(|task| write(task, version, |_| {}))).await, [Some(true); 2]);
        assert!(store.write(write(2, version, |_| {})).await.unwrap());
        assert_eq!(store.running().await.unwrap(), []);
    }
    store.close().await;
    assert_eq!(scans().await, before);
}
