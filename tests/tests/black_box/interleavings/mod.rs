//! Seeded, random mixes of send, answer, resend, cancel, signal, passing time, store failure and restart.
//!
//! Calls go straight to the router on one thread, and yield at random, so a seed gives many orders.

mod teller;

use crate::common::*;
use a2a_runtime::protocol::TaskState;
use a2a_runtime::store::{MemoryStore, PostgresStore, SqliteStore, Store, Uuid};
use a2a_runtime::{Limits, http};
use a2a_tests::faulty::{Fault, FaultyStore};
use a2a_tests::ledger::Ledger;
use fastrand::Rng;
use futures_util::FutureExt;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use teller::{Diary, MOST_STEPS, SKILLS, Teller, bell};
use tower::ServiceExt;

struct World {
    store: FaultyStore,
    clock: ManualClock,
    diary: Arc<Mutex<Diary>>,
    ledger: Ledger,
    sent: RefCell<Vec<Value>>,
}

impl World {
    async fn start(&self, pause_ttl: Duration) -> (axum::Router, Handle) {
        let server =
            Server::new(Teller { store: self.store.clone(), diary: self.diary.clone(), running: Mutex::default() })
                .store(self.store.clone())
                .clock(self.clock.clone());
        let server = server.authenticator(tokens()).pause_ttl(pause_ttl).shutdown_grace(Duration::ZERO);
        let server = server.limits(Limits { running_steps: MOST_STEPS, ..Limits::default() });
        let handle = server.handle();
        (server.router().await.unwrap(), handle)
    }

    async fn act(&self, (router, handle): &(axum::Router, Handle), mut random: Rng) {
        for _ in 0..random.u8(0..8) {
            tokio::task::yield_now().await;
        }
        let recent = |mut all: Vec<Value>, random: &mut Rng| random.choice(all.split_off(all.len().saturating_sub(3)));
        let (task, earlier) =
            (recent(self.ledger.tasks(), &mut random), recent(self.sent.borrow().clone(), &mut random));
        let message = match (random.u8(0..13), task, earlier) {
            (0..=3, Some(task), _) => {
                text(random.choice(["yes", "y", "approve", "true", "no", "hm"]).unwrap()).to(&task)
            }
            (4, Some(task), _) => {
                return self.ledger.note(&post(router, "CancelTask", json!({"id": task["id"]})).await[0]);
            }
            (5 | 6, _, Some(retry)) => retry,
            (7, Some(task), _) => return drop(handle.signal(bell(task["id"].string()), ()).await),
            (8, ..) => return self.clock.advance(SECOND),
            _ => call(random.choice(SKILLS).unwrap()),
        };
        self.sent.borrow_mut().push(message.clone());
        let method = if random.bool() { "SendMessage" } else { "SendStreamingMessage" };
        let replies = post(router, method, json!({"message": message}));
        // Some callers hang up at once, and their work must go on.
        let Some(replies) = (if random.u8(0..8) == 0 { replies.now_or_never() } else { Some(replies.await) }) else {
            return;
        };
        assert!(all_chunks(5).starts_with(&folded(&replies, "chunks")), "a reader missed a chunk");
        self.ledger.note_reply(&message, &replies[0]["task"]);
        let Some(id) = replies[0]["task"]["id"].as_str() else { return };
        let committed: Vec<_> =
            self.store.commits.lock().unwrap()[&id.parse::<Uuid>().unwrap()].iter().map(|head| head.state).collect();
        for told in replies.iter().filter_map(|reply| reply.get("task").or(reply.get("statusUpdate"))) {
            assert!(
                committed.iter().any(|state| told["status"]["state"] == state.as_str()),
                "a state was told before it was committed"
            );
        }
    }

    fn doubled(&self) -> Vec<String> {
        let (diary, mut seen) = (self.diary.lock().unwrap(), BTreeSet::new());
        diary
            .effects
            .iter()
            .filter(|effect| !seen.insert(&effect.0))
            .map(|effect| format!("{} had its effect twice", effect.0))
            .collect()
    }

    /// What else is wrong, once everything has settled.
    async fn faults(&self, router: &axum::Router) -> Vec<String> {
        let mut faults = Vec::new();
        let commits = self.store.commits.lock().unwrap().clone();
        for (id, heads) in &commits {
            if !heads.iter().zip(1..).all(|(head, version)| head.version == version) {
                faults.push(format!("{id} was changed without compare-and-set"));
            }
            if heads.iter().rev().skip(1).any(|head| head.state.is_terminal()) {
                faults.push(format!("{id} changed after it ended"));
            }
            let task = post(router, "GetTask", json!({"id": id})).await.remove(0);
            let (diary, id) = (self.diary.lock().unwrap(), id.to_string());
            let effects: Vec<_> = diary.effects.iter().filter(|effect| effect.0 == id).collect();
            let tries: BTreeSet<_> = diary.tries.iter().filter(|(task, _)| *task == id).collect();
            faults.extend((tries.len() > 1).then(|| format!("{id} was tried again under another effect id")));
            let is_abandoned = ["CANCELED", "FAILED", "REJECTED"].contains(&task.state());
            match (is_abandoned, diary.reserved.contains(&id), diary.released.contains(&id)) {
                (true, true, false) => faults.push(format!("{id} was not cleaned up")),
                (false, _, true) => faults.push(format!("{id} was cleaned up, but not abandoned")),
                _ => {}
            }
            faults.extend(self.ledger.check(&task));
            faults.extend((task["metadata"]["error"]["code"] == "internal").then(|| format!("{id} panicked")));
            faults.extend(
                effects.iter().filter(|effect| !effect.1).map(|_| format!("{id} ran a step that was not on record")),
            );
            if task.state() == "COMPLETED"
                && (effects.is_empty() || folded(&[json!({"task": task})], "chunks") != all_chunks(5))
            {
                faults.push(format!("{id} completed without its work"));
            }
        }
        faults
    }
}

/// The results of a call, or of its stream's events.
async fn post(router: &axum::Router, method: &str, params: Value) -> Vec<Value> {
    let request = http::Request::post("/a2a")
        .header("content-type", "application/json")
        .header("authorization", "Bearer token-a");
    let request =
        request.body(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()).unwrap();
    let bytes =
        axum::body::to_bytes(router.clone().oneshot(request).await.unwrap().into_body(), usize::MAX).await.unwrap();
    let lines = str::from_utf8(&bytes)
        .unwrap()
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line.trim_start_matches("data: ")).ok());
    lines.map(|mut reply| reply["result"].take()).collect()
}

/// `otherwise` is what the store does with a write that does not fail.
async fn mix(store: impl Store, seed: u64, otherwise: Fault) -> World {
    let world = World {
        store: FaultyStore::for_many_servers(store),
        clock: ManualClock::new(),
        diary: Arc::default(),
        ledger: Ledger::default(),
        sent: RefCell::default(),
    };
    world.start(HOUR).await.1.shut_down().await;
    let mut random = Rng::with_seed(seed);
    let mut luck = random.fork();
    world
        .store
        .decide(move |_| [Fault::Refused, Fault::Unacknowledged].get(luck.usize(0..30)).copied().unwrap_or(otherwise));
    for _ in 0..4 {
        let server = world.start(if random.u8(0..4) == 0 { SECOND } else { 1000 * HOUR }).await;
        for round in 0..6 {
            let (yields, actions) = (random.u8(0..30), join_all((0..8).map(|_| world.act(&server, random.fork()))));
            let interfere = async {
                for _ in 0..yields {
                    tokio::task::yield_now().await;
                }
                if round == 5 {
                    server.1.shut_down().await;
                }
            };
            // A blocking call waits on through a timer, so time must pass for it.
            let pass_time = async {
                for _ in 0..2000 {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                    world.clock.advance(SECOND);
                }
            };
            tokio::select! {
                _ = async { tokio::join!(actions, interfere) } => {}
                () = pass_time => {
                    assert_eq!(otherwise, Fault::NoCompare, "a caller was left waiting, with seed {seed}");
                    return world;
                }
            }
        }
    }
    world
}

/// Returns the states in which tasks were left.
async fn mix_and_check(store: impl Store, seed: u64) -> BTreeSet<TaskState> {
    let world = mix(store, seed, Fault::None).await;
    world.store.set(Fault::None);
    let (router, handle) = world.start(Duration::MAX).await;
    handle.advance(HOUR).await.unwrap();
    assert_eq!([world.doubled(), world.faults(&router).await].concat(), [""; 0], "seed {seed}");
    handle.shut_down().await;
    world.store.commits.lock().unwrap().values().map(|heads| heads[heads.len() - 1].state).collect()
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("A2A_TEST_SEEDS").map_or(8, |seeds| seeds.parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn no_interleaving_loses_a_state_or_doubles_an_effect() {
    let mut reached = BTreeSet::new();
    for seed in seeds() {
        reached.extend(mix_and_check(MemoryStore::new(), seed).await);
    }
    use TaskState::*;
    assert_eq!(Vec::from_iter(reached), [Completed, Failed, Canceled, InputRequired, Rejected]);
}

#[tokio::test]
async fn no_interleaving_on_sqlite_does() {
    for seed in seeds().step_by(8) {
        let folder = tempfile::tempdir().unwrap();
        mix_and_check(SqliteStore::open(folder.path().join("tasks.db")).unwrap(), seed).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_interleaving_on_postgres_does() {
    for seed in seeds().step_by(2) {
        mix_and_check(PostgresStore::connect(&a2a_tests::postgres::database().await).await.unwrap(), seed).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_compare_and_set_is_caught_by_a_doubled_effect() {
    for seed in 0..100 {
        if !mix(MemoryStore::new(), seed, Fault::NoCompare).await.doubled().is_empty() {
            return;
        }
    }
    panic!("no seed doubled an effect");
}
