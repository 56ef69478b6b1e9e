//! Kills and freezes the probe under mixed load, then checks all that it acknowledged.
//!
//! `soak sqlite KILLS` runs one server. `soak postgres FAULTS` runs three replicas and restarts their
//! database half-way; it reads `A2A_TEST_POSTGRES` and `A2A_TEST_POSTGRES_RESTART`. The probe must be
//! built beside it. It talks only to servers that it starts on loopback, and stops by itself.

use a2a_tests::client::{Client, Json, skill, text};
use a2a_tests::ledger::Ledger;
use a2a_tests::probe::{chunk, read_effects};
use a2a_tests::process::Process;
use a2a_tests::{eventually, postgres};
use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;
use std::time::Duration;

const CALLERS: u64 = 12;
const CHUNKS: u32 = 20;
/// Longer than a lease.
const LONG_FREEZE: Duration = Duration::from_secs(11);

#[derive(Default)]
struct Soak {
    servers: RefCell<Vec<Client>>,
    ledger: Ledger,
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

    async fn send(&self, random: &mut Rng, message: Value) -> Value {
        let configuration = json!({"returnImmediately": message.get("taskId").is_none() && random.u8(0..8) == 0});
        let task = self.call(random, "SendMessage", json!({"message": message, "configuration": configuration})).await
            ["result"]["task"]
            .take();
        self.ledger.note_reply(&message, &task);
        task
    }

    async fn converse(&self, random: &mut Rng) {
        let ms = random.u32(0..60);
        let (id, arguments, answers): (_, _, &[_]) = match random.u8(0..7) {
            0 => ("pay", json!({"cents": 5}), &["rent", "yes"]),
            1 => ("wipe", json!({"target": "x"}), if random.bool() { &["yes"] } else { &["no"] }),
            2 => ("greet", json!({}), &["Ann", "2"]),
            3 => ("draft", json!({"text": "x"}), &["shorter", "accept"]),
            4 => ("chunks", json!({"count": CHUNKS, "delay_ms": 2}), &[]),
            5 => ("sleep", json!({"ms": ms}), &[]),
            _ => ("nap", json!({"ms": ms}), &[]),
        };
        let task = self.send(random, skill(id, arguments)).await;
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

    async fn disturb(&self, replicas: &mut [Process], faults: u32) {
        let (mut random, is_shared) = (Rng::with_seed(0), replicas.len() > 1);
        for fault in 0..faults {
            tokio::time::sleep(Duration::from_millis(random.u64(20..if is_shared { 1500 } else { 400 }))).await;
            let chosen = random.usize(0..replicas.len());
            if is_shared && fault == faults / 2 {
                postgres::restart().await;
            }
            if is_shared && fault % 3 == 1 {
                replicas[chosen].signal("STOP");
                tokio::time::sleep(if fault % 2 == 1 { LONG_FREEZE } else { Duration::from_secs(1) }).await;
                replicas[chosen].signal("CONT");
            } else {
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

/// Holds a task's evidence against the effects file, from which it takes the task's lines.
fn check_effects(task: &Value, effects: &mut HashMap<String, usize>) -> Option<String> {
    let (id, evidence) = (task["id"].string(), task["metadata"]["evidence"].items());
    let has_effect = |item: &&Value| ["pay_approved", "wipe", "sleep", "nap"].contains(&item["step"].string());
    let starts: Vec<_> = evidence.iter().filter(has_effect).filter(|item| item["outcome"] == "started").collect();
    let Some(first) = starts.first() else {
        let is_whole = || task.artifact("chunks")["parts"][0]["text"] == (0..CHUNKS).map(chunk).collect::<String>();
        return (task.state() == "COMPLETED" && evidence[0]["step"] == "chunks" && !is_whole())
            .then(|| format!("{id} lost a chunk"));
    };
    let (happened, most) = (
        effects.remove(first["effectId"].string()).unwrap_or(0),
        if first["step"] == "nap" { starts.len() } else { 1 },
    );
    if happened > most || starts.iter().any(|start| start["effectId"] != first["effectId"]) {
        return Some(format!("{id} doubled its effect"));
    }
    (task.state() == "COMPLETED" && happened == 0).then(|| format!("{id} completed without its effect"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (store, count, faults) =
        match (arguments.first().map(String::as_str), arguments.get(1).and_then(|count| count.parse().ok())) {
            (Some("sqlite"), Some(faults)) => ("sqlite:tasks.db".into(), 1, faults),
            (Some("postgres"), Some(faults)) => (postgres::database().await, 3, faults),
            _ => {
                eprintln!("usage: soak sqlite KILLS, or soak postgres FAULTS");
                return ExitCode::from(2);
            }
        };
    let (probe, effects) =
        (std::env::current_exe().unwrap().with_file_name("probe"), tempfile::NamedTempFile::new().unwrap());
    let replica = |_| {
        Process::new(&probe)
            .env("A2A_STORE", &store)
            .env("PROBE_AUTH", 1)
            .env("PROBE_EFFECTS", effects.path().display())
    };
    let mut replicas: Vec<Process> = (0..count).map(replica).collect();
    let soak = Soak { servers: join_all(replicas.iter_mut().map(Process::start)).await.into(), ..Soak::default() };
    let call_until_over = async |seed| {
        let mut random = Rng::with_seed(seed);
        while !soak.is_over.get() {
            soak.converse(&mut random).await;
        }
    };
    tokio::join!(soak.disturb(&mut replicas, faults), join_all((1..=CALLERS).map(call_until_over)));

    let (tasks, lines) = (soak.settled_tasks().await, read_effects(effects.path()));
    let (mut unclaimed, mut outcomes) = (HashMap::new(), BTreeMap::new());
    lines.iter().for_each(|(effect, _)| *unclaimed.entry(effect.clone()).or_default() += 1);
    tasks.iter().for_each(|task| *outcomes.entry(task.state()).or_insert(0) += 1);
    let mut wrong: Vec<String> = tasks
        .iter()
        .flat_map(|task| soak.ledger.check(task).into_iter().chain(check_effects(task, &mut unclaimed)))
        .collect();
    wrong.extend(unclaimed.into_keys().map(|effect| format!("the effect {effect} is on no task's record")));
    // Callers retry until they are answered, so a task that only one side knows was lost or doubled.
    if soak.ledger.tasks().len() != tasks.len() {
        wrong.push(format!("{} tasks were acknowledged, but {} are stored", soak.ledger.tasks().len(), tasks.len()));
    }
    println!(
        "{faults} faults, {} tasks {outcomes:?}, {} acknowledged states, {} effects",
        tasks.len(),
        soak.ledger.snapshots(),
        lines.len()
    );
    wrong.iter().for_each(|fault| println!("{fault}"));
    println!("{} lost, doubled or stuck", wrong.len());
    if wrong.is_empty() && !lines.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
