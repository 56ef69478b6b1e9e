//! What callers were told, to hold against the tasks once everything has settled.

use crate::client::Json;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

#[derive(Default)]
pub struct Ledger(Mutex<Told>);

#[derive(Default)]
struct Told {
    /// Every snapshot of each task. Ids sort by time.
    snapshots: BTreeMap<String, Vec<Value>>,
    /// The task that each message was said to belong to.
    messages: HashMap<String, String>,
    doubled: Vec<String>,
}

impl Ledger {
    /// Notes a snapshot. Anything that is not a task is passed over.
    pub fn note(&self, task: &Value) {
        if let Some(id) = task["id"].as_str() {
            self.0.lock().unwrap().snapshots.entry(id.into()).or_default().push(task.clone());
        }
    }

    pub fn note_reply(&self, message: &Value, task: &Value) {
        self.note(task);
        let (told, Some(id)) = (&mut *self.0.lock().unwrap(), task["id"].as_str()) else { return };
        if told.messages.insert(message["messageId"].string().into(), id.into()).is_some_and(|earlier| earlier != id) {
            told.doubled.push(id.into());
        }
    }

    /// The last snapshot of each task, the oldest task first.
    pub fn tasks(&self) -> Vec<Value> {
        self.0.lock().unwrap().snapshots.values().filter_map(|snapshots| snapshots.last().cloned()).collect()
    }

    pub fn snapshots(&self) -> usize {
        self.0.lock().unwrap().snapshots.values().map(Vec::len).sum()
    }

    /// How a task as it now stands contradicts what was said of it.
    pub fn check(&self, now: &Value) -> Vec<String> {
        let (told, id) = (self.0.lock().unwrap(), now["id"].string());
        let mut faults =
            Vec::from_iter(told.doubled.iter().any(|doubled| doubled == id).then_some("was made by a retry"));
        faults.extend((now.state() == "WORKING").then_some("is stuck"));
        for then in told.snapshots.get(id).into_iter().flatten() {
            let has_ended = !["WORKING", "INPUT_REQUIRED", "AUTH_REQUIRED"].contains(&then.state());
            let grew_from = |list: fn(&Value) -> &Value| list(now).items().starts_with(list(then).items());
            faults.extend((has_ended && then != now).then_some("changed after it ended"));
            faults.extend((!grew_from(|task| &task["history"])).then_some("lost a message"));
            faults.extend((!grew_from(|task| &task["metadata"]["evidence"])).then_some("lost evidence"));
        }
        faults.into_iter().map(|fault| format!("{id} {fault}")).collect()
    }
}
