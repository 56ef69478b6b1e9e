//! Holds settled tasks against the effects that they have had, and against their peer's tasks.

use crate::CHUNKS;
use a2a_tests::client::Json;
use a2a_tests::probe::{chunk, read_effects};
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

/// A task runs one of these steps at most.
const WITH_AN_EFFECT: [&str; 9] =
    ["pay_approved", "wipe", "sleep", "nap", "later_woke", "shipment_arrived", "remind_again", "reserve", "flaky"];
/// A step and its deadline. The soak's grants never name a pause, so none is taken after a reminder.
const RIVALS: [[&str; 2]; 2] = [["shipment_arrived", "shipment_late"], ["remind_granted", "remind_again"]];

/// Each effect must be on one task's record, and have happened no more often than that allows.
pub fn check_all_effects(tasks: &[Value], effects: &[(String, String)]) -> Vec<String> {
    let mut unclaimed = HashMap::new();
    for (effect, _) in effects.iter().filter(|(_, word)| word != "undo") {
        *unclaimed.entry(effect.clone()).or_default() += 1;
    }
    let mut wrong: Vec<_> = tasks.iter().filter_map(|task| check_effects(task, &mut unclaimed)).collect();
    wrong.extend(unclaimed.into_keys().map(|effect| format!("the effect {effect} is on no task's record")));
    wrong
}

/// Holds a task's evidence against the effects file, from which it takes the task's lines.
fn check_effects(task: &Value, effects: &mut HashMap<String, usize>) -> Option<String> {
    let (id, evidence) = (task["id"].string(), task["metadata"]["evidence"].items());
    let has_effect = |item: &&Value| WITH_AN_EFFECT.contains(&item["step"].string());
    let has_run = |step: &str| evidence.iter().any(|item| item["step"] == step && item["outcome"] == "started");
    if RIVALS.iter().any(|rivals| rivals.iter().all(|step| has_run(step))) {
        return Some(format!("{id} went on both at its deadline and before it"));
    }
    let starts: Vec<_> = evidence.iter().filter(has_effect).filter(|item| item["outcome"] == "started").collect();
    let Some(first) = starts.first() else {
        let is_whole = || task.artifact("chunks")["parts"][0]["text"] == (0..CHUNKS).map(chunk).collect::<String>();
        return (task.state() == "COMPLETED" && evidence[0]["step"] == "chunks" && !is_whole())
            .then(|| format!("{id} lost a chunk"));
    };
    let (happened, most) = (
        effects.remove(first["effectId"].string()).unwrap_or(0),
        if first["step"] == "nap" || first["step"] == "flaky" { starts.len() } else { 1 },
    );
    if happened > most || starts.iter().any(|start| start["effectId"] != first["effectId"]) {
        return Some(format!("{id} doubled its effect"));
    }
    (task.state() == "COMPLETED" && happened == 0).then(|| format!("{id} completed without its effect"))
}

/// A clean-up's effect id is in no evidence, so they are counted. One is owed for each abandoned task that has reserved,
/// and may be for one that was stopped just before. Returns a fault, once those that are late have had their time.
pub async fn check_clean_ups(tasks: &[Value], effects: &Path) -> Option<String> {
    let with_word = |word: &str| -> HashSet<String> {
        read_effects(effects).into_iter().filter(|line| line.1 == word).map(|line| line.0).collect()
    };
    let abandoned = tasks.iter().filter(|task| ["CANCELED", "FAILED", "REJECTED"].contains(&task.state()));
    let steps = abandoned.map(|task| &task["metadata"]["evidence"][0]).filter(|first| first["step"] == "reserve");
    let (steps, reserved): (Vec<_>, _) = (steps.collect(), with_word("reserve"));
    let least = steps.iter().filter(|step| reserved.contains(step["effectId"].string())).count();
    let patience = Instant::now() + a2a_tests::PATIENCE;
    while with_word("undo").len() < least && Instant::now() < patience {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let (undone, most) = (with_word("undo").len(), steps.len());
    (!(least..=most).contains(&undone)).then(|| format!("{undone} clean-ups ran, where {least} to {most} were owed"))
}

/// Each delegated call is unique, so it tells which of the peer's tasks are whose.
pub fn check_delegations(ours: &[Value], theirs: &[Value]) -> Vec<String> {
    let first_data = |task: &Value| task["history"][0]["parts"][0]["data"].clone();
    let mut by_call: HashMap<_, Vec<_>> = HashMap::new();
    theirs.iter().for_each(|task| by_call.entry(first_data(task)).or_default().push(task));
    let mut wrong = Vec::new();
    for task in ours.iter().filter(|task| first_data(task)["skill"] == "relay") {
        let fault = match (task.state(), by_call.remove(&first_data(task)["call"]).as_deref()) {
            (_, Some([_, _, ..])) => "was sent twice",
            ("COMPLETED", Some([only])) if task.output() == relayed(only) => continue,
            ("INPUT_REQUIRED", Some([only])) if only.state() == "INPUT_REQUIRED" => continue,
            ("CANCELED", Some([only])) if only.state() == "INPUT_REQUIRED" => "left its peer's task waiting",
            ("CANCELED", _) => continue,
            // The step that would have delegated was cut off.
            ("FAILED", None) if task.failure() == "interrupted" => continue,
            _ => "does not agree with its peer's task",
        };
        wrong.push(format!("{} {fault}", task["id"].string()));
    }
    wrong.extend(by_call.keys().map(|call| format!("no task has delegated {call}")));
    wrong
}

/// What `relay` gives for a peer's task.
fn relayed(task: &Value) -> String {
    match task.state() {
        "COMPLETED" => task.output().into(),
        "FAILED" | "REJECTED" => format!("peer: {}", task.failure()),
        _ => "nothing".into(),
    }
}
