//! Kills and freezes the probe under mixed load, then checks all that it acknowledged.
//!
//! `soak sqlite KILLS` runs one server. `soak postgres FAULTS` runs three replicas and restarts their
//! database half-way; it reads `A2A_TEST_POSTGRES` and `A2A_TEST_POSTGRES_RESTART`. With `sealed` after the
//! number, the store is sealed, and each restart may rotate its key. One more probe is their peer, and is killed too.
//!
//! The probe must be built beside it. It talks only to servers that it starts on loopback, and stops by itself.

mod checks;

use a2a_tests::client::{Client, Json, skill, text};
use a2a_tests::ledger::Ledger;
use a2a_tests::probe::read_effects;
use a2a_tests::process::Process;
use a2a_tests::{PATIENCE, SEAL_KEYS, eventually, postgres};
use checks::{check_all_effects, check_clean_ups, check_delegations};
use fastrand::Rng;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const CALLERS: u64 = 12;
const CHUNKS: u32 = 20;
/// Longer than a lease.
const LONG_FREEZE: Duration = Duration::from_secs(11);

#[derive(Default)]
struct Soak {
    servers: RefCell<Vec<Client>>,
    ledger: Ledger,
    is_sealed: bool,
    is_over: Cell<bool>,
}

impl Soak {
    /// Tries one replica after another until the call is answered, as a careful caller would.
    async fn call(&self, random: &mut Rng, method: &str, params: Value) -> Value {
        eventually("a reply", async || {
            let server = random.choice(self.servers.borrow().clone())?.caller("a");
            let reply = async { server.try_call(method, params.clone()).await.ok()?.bytes().await.ok() };
            let reply: Value =
                serde_json::from_slice(&tokio::time::timeout(Duration::from_secs(2), reply).await.ok()??).ok()?;
            (reply["error"]["code"] != -32603).then_some(reply)
        })
        .await
    }

    async fn signal(&self, random: &mut Rng, key: &str) {
        eventually("a signal to be set", async || {
            let server = random.choice(self.servers.borrow().clone())?;
            let request = server.request(Method::POST, &format!("/signals/{key}")).body(json!(key).to_string());
            (request.timeout(Duration::from_secs(2)).send().await.ok()?.status() == 204).then_some(())
        })
        .await
    }

    async fn send(&self, random: &mut Rng, message: Value) -> Value {
        let configuration = json!({"returnImmediately": message.get("taskId").is_none() && random.u8(0..8) == 0});
        let task = self.call(random, "SendMessage", json!({"message": message, "configuration": configuration})).await
            ["result"]["task"]
            .take();
        self.ledger.note_reply(&message, &task);
        task
    }

    async fn converse(&self, random: &mut Rng) {
        let (ms, key) = (random.u32(0..60), random.u64(..).to_string());
        let (id, arguments, answers): (_, _, &[_]) = match random.u8(0..17) {
            0 => ("pay", json!({"cents": 5}), &["rent", "yes"]),
            1 => ("wipe", json!({"target": "x"}), if random.bool() { &["yes"] } else { &["no"] }),
            2 => ("greet", json!({}), &["Ann", "2"]),
            3 => ("draft", json!({"text": "x"}), &["shorter", "accept"]),
            4 => ("chunks", json!({"count": CHUNKS, "delay_ms": 2}), &[]),
            5 => ("sleep", json!({"ms": ms}), &[]),
            6 => ("nap", json!({"ms": ms}), &[]),
            7 => ("later", json!({"ms": ms}), &[]),
            8 => ("steps", json!({"count": 5}), &[]),
            9 => ("shipment", json!({"key": key, "deadline_ms": random.bool().then_some(ms)}), &[]),
            10 => ("remind", json!({"ms": ms / 4}), &["yes", "no"]),
            11 => ("reserve", json!({"then": "ask"}), if random.bool() { &["yes"] } else { &["no"] }),
            12 => ("reserve", json!({"then": "fail"}), &[]),
            13 | 14 => ("relay", json!({"call": {"skill": "wipe", "target": key}}), &["yes"]),
            15 => ("relay", json!({"call": {"skill": "draft", "text": key}}), &["shorter", "accept"]),
            _ => ("flaky", json!({"failures": u8::from(random.u8(0..8) == 0)}), &[]),
        };
        let mut sender = random.fork();
        let signal = async {
            if id == "shipment" {
                tokio::time::sleep(Duration::from_millis(sender.u64(0..60))).await;
                self.signal(&mut sender, &key).await;
            }
        };
        let (task, ()) = tokio::join!(self.send(random, skill(id, arguments)), signal);
        for answer in answers {
            // A rival races each answer, as a second window or a cancel would.
            let (mut rival, message) = (random.fork(), text(answer).to(&task));
            let race = async {
                match rival.u8(0..8) {
                    0 => self
                        .ledger
                        .note(&self.call(&mut rival, "CancelTask", json!({"id": task["id"]})).await["result"]),
                    1 | 2 => drop(self.send(&mut rival, message.clone()).await),
                    3 => drop(self.send(&mut rival, text(answer).to(&task)).await),
                    _ => {}
                }
            };
            tokio::join!(self.send(random, message.clone()), race);
        }
    }

    async fn disturb(&self, replicas: &mut [Process], peer: &mut Process, faults: u32) {
        let (mut random, is_shared) = (Rng::with_seed(0), replicas.len() > 1);
        for fault in 0..faults {
            tokio::time::sleep(Duration::from_millis(random.u64(20..if is_shared { 1500 } else { 400 }))).await;
            if random.bool() {
                peer.restart().await;
            }
            let chosen = random.usize(0..replicas.len());
            if is_shared && fault == faults / 2 {
                postgres::restart().await;
            }
            if is_shared && fault % 3 == 1 {
                replicas[chosen].signal("STOP");
                tokio::time::sleep(if fault % 2 == 1 { LONG_FREEZE } else { Duration::from_secs(1) }).await;
                replicas[chosen].signal("CONT");
            } else {
                if self.is_sealed {
                    replicas[chosen].set_env("A2A_SEAL_KEYS", seal_keys(&mut random));
                }
                let restarted = replicas[chosen].restart().await;
                self.servers.borrow_mut()[chosen] = restarted;
            }
        }
        self.is_over.set(true);
    }

    /// Every task in the store, acknowledged or not, once none is working.
    async fn settled_tasks(&self) -> Vec<Value> {
        let mut random = Rng::with_seed(0);
        let mut list = async |params| self.call(&mut random, "ListTasks", params).await["result"].take();
        eventually("all steps to be settled", async || {
            (list(json!({"status": "TASK_STATE_WORKING"})).await["totalSize"] == 0).then_some(())
        })
        .await;
        let (mut tasks, mut token) = (Vec::new(), Value::Null);
        while token != "" {
            let mut page = list(json!({"pageSize": 100, "pageToken": token, "includeArtifacts": true})).await;
            tasks.extend_from_slice(page["tasks"].items());
            token = page["nextPageToken"].take();
        }
        // Only a list writes out that there are no artifacts.
        tasks.iter_mut().filter_map(Value::as_object_mut).for_each(|task| task.retain(|_, value| *value != json!([])));
        tasks
    }
}

/// Both keys, of which either may be the current one.
fn seal_keys(random: &mut Rng) -> String {
    let mut keys = SEAL_KEYS;
    random.shuffle(&mut keys);
    keys.join(",")
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (store, count, faults) =
        match (arguments.first().map(String::as_str), arguments.get(1).and_then(|count| count.parse().ok())) {
            (Some("sqlite"), Some(faults)) => ("sqlite:tasks.db".into(), 1, faults),
            (Some("postgres"), Some(faults)) => (postgres::database().await, 3, faults),
            _ => {
                eprintln!("usage: soak sqlite KILLS [sealed], or soak postgres FAULTS [sealed]");
                return ExitCode::from(2);
            }
        };
    let (probe, effects) =
        (std::env::current_exe().unwrap().with_file_name("probe"), tempfile::NamedTempFile::new().unwrap());
    let mut peer = Process::new(&probe).env("PROBE_AUTH", 1);
    let at_peer = peer.start().await;
    peer.keep_address(&at_peer);
    let replica = |_| {
        Process::new(&probe)
            .env("A2A_STORE", &store)
            .env("PROBE_AUTH", 1)
            .env("PROBE_PEER", &at_peer.base)
            .env("PROBE_PEER_TOKEN", "token-a")
            .env("PROBE_EFFECTS", effects.path().display())
    };
    let mut replicas: Vec<Process> = (0..count).map(replica).collect();
    let is_sealed = arguments.get(2).is_some_and(|word| word == "sealed");
    replicas.iter_mut().filter(|_| is_sealed).for_each(|replica| replica.set_env("A2A_SEAL_KEYS", SEAL_KEYS.join(",")));
    let soak =
        Soak { servers: join_all(replicas.iter_mut().map(Process::start)).await.into(), is_sealed, ..Soak::default() };
    let call_until_over = async |seed| {
        let mut random = Rng::with_seed(seed);
        while !soak.is_over.get() {
            soak.converse(&mut random).await;
        }
    };
    tokio::join!(soak.disturb(&mut replicas, &mut peer, faults), join_all((1..=CALLERS).map(call_until_over)));

    let (tasks, lines) = (soak.settled_tasks().await, read_effects(effects.path()));
    let mut outcomes = BTreeMap::new();
    tasks.iter().for_each(|task| *outcomes.entry(task.state()).or_insert(0) += 1);
    let mut wrong: Vec<String> = tasks.iter().flat_map(|task| soak.ledger.check(task)).collect();
    wrong.extend(check_all_effects(&tasks, &lines));
    // The last cancels may still be on their way to the peer.
    let (at_peer, patience) = (Soak { servers: vec![at_peer].into(), ..Soak::default() }, Instant::now() + PATIENCE);
    let mut delegated = at_peer.settled_tasks().await;
    while !check_delegations(&tasks, &delegated).is_empty() && Instant::now() < patience {
        tokio::time::sleep(Duration::from_secs(1)).await;
        delegated = at_peer.settled_tasks().await;
    }
    wrong.extend(
        check_delegations(&tasks, &delegated).into_iter().chain(check_all_effects(&delegated, &peer.effects())),
    );
    wrong.extend(check_clean_ups(&tasks, effects.path()).await);
    // Callers retry until they are answered, so a task that only one side knows was lost or doubled.
    if soak.ledger.tasks().len() != tasks.len() {
        wrong.push(format!("{} tasks were acknowledged, but {} are stored", soak.ledger.tasks().len(), tasks.len()));
    }
    println!(
        "{faults} faults, {} tasks {outcomes:?}, {} acknowledged states, {} effects, {} delegations",
        tasks.len(),
        soak.ledger.snapshots(),
        lines.len(),
        delegated.len()
    );
    wrong.iter().for_each(|fault| println!("{fault}"));
    println!("{} lost, doubled or stuck", wrong.len());
    if wrong.is_empty() && !lines.is_empty() && !delegated.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
