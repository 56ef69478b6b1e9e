//! The next version of a task, while it is being built.

use super::ids::random_id;
use super::job::Job;
use super::record::{Counts, Entry, Phase, Record, encode};
use crate::agent::caller::Caller;
use crate::protocol::{Evidence, Failure, Message, Outcome, Part, Role, Stage, TaskState, Timestamp};
use crate::store::{Hook, Page, Receipt, Uuid, Write};
use std::sync::Arc;
use std::time::Duration;

/// A tail heavier than this moves to pages, which bounds what each commit writes again.
const TAIL_WEIGHT: u64 = 6 << 10;
const PAGE_WEIGHT: u64 = 64 << 10;
const ENTRY_OVERHEAD: u64 = 100;
/// So that empty chunks, too, run into the limit.
const SMALLEST_EMISSION: u64 = 16;

pub struct Change {
    /// Boxed, as is the job, since a change is moved through many futures.
    pub record: Box<Record>,
    /// Runs once the change is committed.
    pub job: Option<Box<Job>>,
    pub receipt: Option<Receipt>,
    pub hook: Option<Hook>,
    /// Where its own entries begin in the tail.
    first_new: usize,
}

/// A change that is ready for the store.
pub struct Sealed {
    pub record: Arc<Record>,
    pub write: Arc<Write>,
    /// Its own entries, but for the bulk.
    pub news: Vec<Arc<Entry>>,
}

impl Change {
    pub fn first(owner: Caller, context: String) -> Self {
        Self::after(&Record {
            id: random_id(),
            version: 0,
            skill: None,
            state: TaskState::Submitted,
            updated: Timestamp::default(),
            phase: Phase::Ended,
            progress: None,
            output_modes: Vec::new(),
            last_answer: None,
            model: None,
            counts: Counts::default(),
            paged: 0,
            tail: Vec::new(),
            owner,
            context,
        })
    }

    pub fn after(record: &Record) -> Self {
        debug_assert!(!record.state.is_terminal(), "a finished task never changes");
        let mut record = Record { version: record.version + 1, ..record.clone() };
        record.tail.reserve(4);
        Self { first_new: record.tail.len(), record: record.into(), job: None, receipt: None, hook: None }
    }

    pub fn push(&mut self, entry: Entry) {
        if matches!(entry, Entry::Output { .. }) {
            self.record.counts.last_output = Some(self.record.log_length());
        }
        let (counts, size) = (&mut self.record.counts, entry.size());
        counts.messages += u32::from(entry.history().is_some());
        counts.has_artifacts |= matches!(entry, Entry::Chunk { .. }) || entry.output_parts().is_some();
        counts.emitted += if entry.is_bulk() { size.max(SMALLEST_EMISSION) } else { 0 };
        counts.weight_without_bulk += if entry.is_bulk() { 0 } else { size + ENTRY_OVERHEAD };
        counts.tail_weight += size + ENTRY_OVERHEAD;
        self.record.tail.push(Arc::new(entry));
    }

    /// Adds a skill's entry, unless that would take the task past `limit`.
    #[must_use]
    pub fn emit(&mut self, entry: Entry, limit: u64) -> bool {
        let fits = self.record.counts.emitted + entry.size() <= limit;
        if fits {
            if let Entry::Progress { message, .. } = &entry {
                self.record.progress = Some(message.clone());
            }
            self.push(entry);
        }
        fits
    }

    /// Adds a caller's message to the history, and returns its place there.
    pub fn receive(&mut self, message: Message) -> u32 {
        let (task_id, context_id) = (Some(self.record.id.to_string()), Some(self.record.context.clone()));
        self.push(Entry::Message(Arc::new(Message { task_id, context_id, ..message }.into())));
        self.record.counts.messages - 1
    }

    pub fn say(&self, parts: Vec<Part>) -> Message {
        Message { task_id: Some(self.record.id.to_string()), ..agent_message(&self.record.context, parts) }
    }

    /// The time of a new status. It never goes back, even if the clock does.
    pub fn tick(&mut self) -> Timestamp {
        self.record.updated = Timestamp::now().max(self.record.updated + Duration::from_micros(1));
        self.record.updated
    }

    pub fn enter(&mut self, state: TaskState, phase: Phase, message: Option<Message>, failure: Option<Failure>) {
        let at = self.tick();
        (self.record.state, self.record.phase, self.record.progress) = (state, phase, None);
        self.push(Entry::Status { state, at, message: message.map(|message| Arc::new(message.into())), failure });
    }

    pub fn witness(&mut self, step: &str, stage: Stage, outcome: Outcome, effect: Uuid, by: Option<&str>) {
        self.record.counts.evidence += 1;
        let (seq, effect_id) = (self.record.counts.evidence, effect.to_string());
        self.push(Entry::Evidence(Evidence {
            seq,
            step: step.into(),
            stage,
            outcome,
            effect_id,
            by: by.map(Into::into),
        }));
    }

    /// Records how the running stage went, if there is one.
    pub fn witness_running(&mut self, outcome: Outcome) {
        if let Some(running) = self.record.running().cloned() {
            self.witness(&running.step, running.stage, outcome, running.effect, None);
        }
    }

    pub fn complete(&mut self) {
        self.enter(TaskState::Completed, Phase::Ended, None, None);
    }

    pub fn cancel(&mut self, reason: Option<&str>) {
        self.witness_running(Outcome::Failed);
        let message = reason.map(|reason| self.say(vec![Part::text(reason)]));
        self.enter(TaskState::Canceled, Phase::Ended, message, None);
    }

    /// Ends in `Failed` or `Rejected`. Clients look in different places, so the message goes in each.
    pub fn fail(&mut self, state: TaskState, failure: Failure) {
        if self.record.counts.has_artifacts {
            self.push(Entry::FailureArtifact(failure.message.clone()));
        }
        let message = self.say(vec![Part::text(&failure.message)]);
        self.enter(state, Phase::Ended, Some(message), Some(failure));
    }

    /// Fails the running step, and the task with it.
    pub fn abort(&mut self, failure: Failure) {
        self.witness_running(Outcome::Failed);
        self.fail(TaskState::Failed, failure);
    }

    pub fn seal(self, wake_hooks: bool) -> (Sealed, Option<Box<Job>>) {
        let Self { mut record, job, receipt, hook, first_new } = self;
        let news = record.tail[first_new..].iter().filter(|entry| !entry.is_bulk()).cloned().collect();
        let pages = if record.counts.tail_weight > TAIL_WEIGHT { page_out(&mut record) } else { Vec::new() };
        let write = Write { head: record.head(), body: encode(&record), pages, receipt, hook, wake_hooks };
        (Sealed { record: record.into(), write: Arc::new(write), news }, job)
    }
}

fn page_out(record: &mut Record) -> Vec<Page> {
    let tail = std::mem::take(&mut record.tail);
    record.counts.tail_weight = 0;
    let mut weight = 0;
    let runs = tail.chunk_by(|entry, next| {
        weight += entry.size() + ENTRY_OVERHEAD;
        let continues = weight < PAGE_WEIGHT && entry.is_bulk() == next.is_bulk();
        weight *= u64::from(continues);
        continues
    });
    let page = |entries: &[Arc<Entry>]| {
        record.paged += entries.len() as u64;
        Page { end: record.paged, bulk: entries[0].is_bulk(), body: encode(&entries) }
    };
    runs.map(page).collect()
}

pub fn agent_message(context: &str, parts: Vec<Part>) -> Message {
    Message {
        message_id: random_id().to_string(),
        context_id: Some(context.into()),
        role: Role::Agent,
        parts,
        ..Message::default()
    }
}
