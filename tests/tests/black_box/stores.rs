//! One suite for every store.

use crate::common::*;
use a2a_runtime::protocol::{TaskState, Timestamp};
use a2a_runtime::store::*;
use std::sync::Arc;

macro_rules! suite {
    ($($test:ident),* $(,)?) => {
        mod memory {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&super::MemoryStore::new()).await;
            })*
        }

        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::SqliteStore::open(folder.path().join("tasks.db")).unwrap()).await;
            })*
        }

        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                super::$test(&super::PostgresStore::connect(&a2a_tests::postgres::database().await).await.unwrap()).await;
            })*
        }
    };
}

suite! {
    the_first_identity_stays,
    of_racing_writes_one_wins_and_the_others_leave_nothing,
    a_receipt_makes_one_task,
    pages_come_in_order_from_any_position,
    lists_and_counts_agree_with_a_plain_filter,
    sweeps_find_what_is_due_and_purge_it_whole,
    an_effect_is_charged_once_and_never_past_the_limit,
    hooks_are_taken_once_and_miss_no_wake,
}

fn at(micros: i64) -> Timestamp {
    Timestamp::from_micros(micros)
}

fn first(number: u128, state: TaskState) -> Write {
    let (id, owner, context) = (Uuid::from_u128(number), "own\0er".into(), "con\0text".into());
    let head =
        Head { id, version: 1, owner, context, state, updated: at(number as i64), expires: None, approver: None };
    Write { head, body: vec![0, 255].into(), pages: Vec::new(), receipt: None, hook: None, wake_hooks: false }
}

fn next(write: &Write) -> Write {
    Write {
        head: Head { version: write.head.version + 1, ..write.head.clone() },
        pages: Vec::new(),
        receipt: None,
        hook: None,
        ..write.clone()
    }
}

async fn put(store: &dyn Store, write: &Write) -> bool {
    store.write(Arc::new(write.clone())).await.unwrap()
}

fn page(end: u64, bulk: bool) -> Page {
    Page { end, bulk, body: end.to_be_bytes().into() }
}

fn hook(task: Uuid, id: &str) -> Hook {
    Hook { task, id: id.into(), revision: 1, body: vec![1] }
}

async fn the_first_identity_stays(store: &dyn Store) {
    for candidate in [1, 2] {
        let kept =
            store.claim(Identity { agent: format!("agent {candidate}"), secret: [candidate; 32] }).await.unwrap();
        assert_eq!((kept.agent.as_str(), kept.secret), ("agent 1", [1; 32]));
    }
}

async fn of_racing_writes_one_wins_and_the_others_leave_nothing(store: &dyn Store) {
    let task = first(1, TaskState::Working);
    let id = task.head.id;
    assert!(!put(store, &next(&task)).await && put(store, &task).await);
    assert!(!put(store, &task).await && !put(store, &next(&next(&task))).await);
    let rival = |number: u8| Write {
        body: vec![number].into(),
        pages: vec![page(number.into(), false)],
        hook: Some(hook(id, &number.to_string())),
        ..next(&task)
    };
    let rivals: Vec<_> = (1..=20).map(rival).collect();
    let won = join_all(rivals.iter().map(|rival| put(store, rival))).await;
    assert_eq!(won.iter().filter(|won| **won).count(), 1);
    let winner = &rivals[won.iter().position(|won| *won).unwrap()];
    assert_eq!(store.read(id).await.unwrap().as_deref(), Some(&*winner.body));
    assert_eq!(store.pages(id, 0, true, 99).await.unwrap(), winner.pages);
    assert_eq!(store.hooks(id).await.unwrap(), Vec::from_iter(winner.hook.clone()));
}

async fn a_receipt_makes_one_task(store: &dyn Store) {
    let copies: Vec<_> =
        (1..=10).map(|number| Write { receipt: Some([7; 32]), ..first(number, TaskState::Working) }).collect();
    let won = join_all(copies.iter().map(|copy| put(store, copy))).await;
    let winners: Vec<_> = copies.iter().zip(won).filter(|(_, won)| *won).map(|(copy, _)| Some(copy.head.id)).collect();
    assert_eq!(winners, [store.find([7; 32]).await.unwrap()]);
    assert_eq!((store.find([8; 32]).await.unwrap(), store.working().await.unwrap().len()), (None, 1));
}

async fn pages_come_in_order_from_any_position(store: &dyn Store) {
    let task = Write { pages: vec![page(2, false), page(5, true)], ..first(1, TaskState::Working) };
    assert!(
        put(store, &task).await
            && put(store, &Write { pages: vec![page(6, true), page(9, false)], ..next(&task) }).await
    );
    assert_eq!(store.pages(task.head.id, 3, true, 2).await.unwrap(), [page(5, true), page(6, true)]);
    assert_eq!(store.pages(task.head.id, 2, false, 1).await.unwrap(), [page(9, false)]);
    assert_eq!(store.pages(task.head.id, 9, true, 9).await.unwrap(), []);
}

async fn lists_and_counts_agree_with_a_plain_filter(store: &dyn Store) {
    let (mut random, mut heads) = (fastrand::Rng::with_seed(1), Vec::new());
    let (names, states) = (
        ["a", "a\0", "'; --"],
        [TaskState::Working, TaskState::InputRequired, TaskState::Completed, TaskState::Failed],
    );
    for number in 1..=80 {
        let mut write = first(number, TaskState::InputRequired);
        (write.head.owner, write.head.context) =
            (random.choice(names).unwrap().into(), random.choice(names).unwrap().into());
        write.head.approver = Some("a".into());
        assert!(put(store, &write).await);
        write = Write { body: vec![0; if number == 1 { Listed::LARGEST_BODY + 1 } else { 1 }].into(), ..next(&write) };
        (write.head.state, write.head.updated) = (random.choice(states).unwrap(), at(random.i64(0..20)));
        write.head.approver = write.head.state.is_paused().then(|| random.choice(names).unwrap().into());
        assert!(put(store, &write).await);
        heads.push(write.head);
    }
    heads.sort_by_key(|head| std::cmp::Reverse((head.updated, head.id)));
    for _ in 0..100 {
        let mut name = || random.choice(names).unwrap().to_owned();
        let (choices, context) =
            ([Whose::Owner(name()), Whose::Approver { scope: name(), except: name() }, Whose::Anyone], name());
        let whose = random.choice(choices).unwrap();
        let state = random.choice(states).filter(|_| whose == Whose::Anyone || random.bool());
        let filter =
            Filter { whose, state, context: random.bool().then_some(context), since: random.bool().then(|| at(10)) };
        let is_whose = |head: &Head| match &filter.whose {
            Whose::Owner(owner) => head.owner == *owner,
            Whose::Approver { scope, except } => head.approver.as_ref() == Some(scope) && head.owner != *except,
            Whose::Anyone => true,
        };
        let matching =
            heads.iter().filter(|head| is_whose(head) && filter.state.is_none_or(|state| state == head.state));
        let matching = matching.filter(|head| {
            filter.context.as_ref().is_none_or(|context| *context == head.context) && Some(head.updated) >= filter.since
        });
        let expected: Vec<_> = matching
            .map(|head| Listed { position: (head.updated, head.id), body: (head.id.as_u128() != 1).then(|| vec![0]) })
            .collect();
        let mut listed: Vec<Listed> = Vec::new();
        for _ in 0..=expected.len() / 4 {
            listed.extend(store.list(&filter, listed.last().map(|last| last.position), 4).await.unwrap());
        }
        assert_eq!((store.count(&filter).await.unwrap(), &listed), (expected.len() as u64, &expected), "{filter:?}");
    }
}

async fn sweeps_find_what_is_due_and_purge_it_whole(store: &dyn Store) {
    let (working, mut paused, recent) =
        (first(1, TaskState::Working), first(2, TaskState::InputRequired), first(90, TaskState::Completed));
    paused.head.expires = Some(at(50));
    let pages = (1..=600).map(|end| page(end, true)).collect();
    let old = Write {
        pages,
        receipt: Some([3; 32]),
        hook: Some(hook(Uuid::from_u128(3), "h")),
        ..first(3, TaskState::Canceled)
    };
    for write in [&working, &paused, &recent, &old] {
        assert!(put(store, write).await);
    }
    assert_eq!(store.working().await.unwrap(), [(working.head.id, 1)]);
    assert_eq!(
        (store.expired(at(49), 9).await.unwrap(), store.expired(at(50), 9).await.unwrap()),
        (vec![], vec![paused.head.id])
    );
    while store.purge(at(90)).await.unwrap() {}
    for (write, is_kept) in [(&working, true), (&paused, true), (&recent, true), (&old, false)] {
        assert_eq!(store.read(write.head.id).await.unwrap().is_some(), is_kept);
    }
    assert_eq!(
        (store.find([3; 32]).await.unwrap(), store.pages(old.head.id, 0, true, 9).await.unwrap()),
        (None, vec![])
    );
    assert_eq!(store.take_hooks(at(99), at(100), 9).await.unwrap(), []);
}

async fn an_effect_is_charged_once_and_never_past_the_limit(store: &dyn Store) {
    let task = first(1, TaskState::Working);
    assert!(put(store, &task).await);
    let spend = async |effect: u128, period: i64, cost: u64| {
        store
            .spend(Spend {
                account: "a\0".into(),
                period,
                task: task.head.id,
                effect: Uuid::from_u128(effect),
                cost,
                limit: 10,
            })
            .await
            .unwrap()
    };
    assert!(!spend(0, 0, 11).await && !spend(0, 0, i64::MAX as u64).await);
    assert_eq!(join_all((0..10).map(|_| spend(1, 0, 4))).await, [true; 10]);
    assert_eq!(join_all((2..12).map(|effect| spend(effect, 0, 3))).await.iter().filter(|charged| **charged).count(), 2);
    assert!(!spend(20, 0, 1).await && spend(20, 1, 10).await, "a refused effect can be charged in the next period");
    assert!(!spend(21, 0, 1).await, "a server whose clock lags must not renew the account");
}

async fn hooks_are_taken_once_and_miss_no_wake(store: &dyn Store) {
    let mut task = Write { wake_hooks: true, ..first(1, TaskState::Working) };
    let id = task.head.id;
    assert!(!store.put_hook(hook(id, "a\0"), 1).await.unwrap() && put(store, &task).await);
    assert!(store.put_hook(hook(id, "a\0"), 1).await.unwrap() && store.put_hook(hook(id, "a\0"), 1).await.unwrap());
    assert!(!store.put_hook(hook(id, "b"), 1).await.unwrap());
    let take = async |now: i64| store.take_hooks(at(now), at(now + 10), 9).await.unwrap();
    let abandoned = join_all((0..5).map(|_| take(10))).await.concat();
    let taken = take(20).await;
    assert_eq!((abandoned.len(), taken.len()), (1, 1));
    assert!(!store.update_hook(abandoned[0].clone(), Due::At(at(0))).await.unwrap());
    task = next(&task);
    assert!(put(store, &task).await);
    assert_eq!(take(21).await, []);
    assert!(store.update_hook(Hook { body: vec![2], ..taken[0].clone() }, Due::AfterVersion(1)).await.unwrap());
    let woken = take(22).await;
    assert_eq!(woken[0].body, [2]);
    assert!(store.update_hook(woken[0].clone(), Due::AfterVersion(2)).await.unwrap());
    assert_eq!(take(99).await, []);
    assert!(put(store, &next(&task)).await);
    assert_eq!(take(99).await.len(), 1);
    store.delete_hook(id, "a\0").await.unwrap();
    assert_eq!((store.hooks(id).await.unwrap(), take(999).await), (vec![], vec![]));
}
