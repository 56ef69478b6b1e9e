//! The next version of a task, while it is being built.

use super::call::Target;
use super::clean_up::{self, Owed};
use super::delegation::Leg;
use super::entry::{Entry, EvidenceEntry, Json};
use super::files::{self, StoredFile};
use super::ids::Now;
use super::log::{OpenLog, paginate};
use super::phase::{Phase, Running};
use super::record::Record;
use super::transcript::LoopState;
use crate::agent::abandoned::Why;
use crate::agent::caller::Caller;
use crate::protocol::{Failure, Message, Outcome, Part, Role, Stage, TaskState, Timestamp, json};
use crate::store::{Bytes, Edit, ItemKind, Write};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use uuid::Uuid;

/// A tail longer than this moves to pages, which bounds what each commit writes again.
const TAIL_BYTES: usize = 5 << 10;
/// Enough for the entries that most changes add.
const ROOM: usize = 1000;
/// How many steps in a row the log tells of. Those after them change only the record, so a loop does not grow its task.
pub const LOGGED_STEPS: u32 = 100;

pub struct Change {
    /// Boxed, since a change is moved through many futures.
    pub record: Box<Record>,
    pub now: Now,
    /// Changes to items, which are committed with it.
    pub edits: Vec<Edit>,
    added: OpenLog,
    effect_before: Option<Uuid>,
    names_someone: bool,
    /// The last evidence that this change has left out. It is added after all if it turns out to end the row of steps.
    left_out: Option<Box<(Running, Outcome)>>,
}

/// A change that is ready for the store.
pub struct NextVersion {
    pub record: Arc<Record>,
    pub write: Arc<Write>,
    /// The entries that it adds.
    pub added: OpenLog,
    /// The effect id of the step or the pause that the version before it had.
    pub effect_before: Option<Uuid>,
    /// Whether any evidence that it adds says who answered or canceled.
    pub names_someone: bool,
}

impl Change {
    pub fn first(owner: Caller, context: String, now: Now) -> Self {
        Self::following(Record::new(now.new_id(), owner, context), now)
    }

    pub fn after(record: &Record, now: Now) -> Self {
        debug_assert!(!record.state.is_terminal(), "a finished task never changes");
        Self::following(record.clone(), now)
    }

    fn following(record: Record, now: Now) -> Self {
        let record = Box::new(Record { version: record.version + 1, ..record });
        let (added, effect_before) = (OpenLog::with_room(ROOM), record.phase.effect());
        Self { record, now, edits: Vec::new(), added, effect_before, names_someone: false, left_out: None }
    }

    pub fn push(&mut self, entry: Entry) {
        let weight = self.added.push(self.record.positions.end, &entry);
        self.record.count(&entry, weight);
    }

    /// Adds a caller's message to the history, and returns its place there.
    pub fn receive(&mut self, message: &Message) -> u32 {
        let message = json::to_text(&message.with_ids(Some(&self.record.context), Some(self.record.id)));
        self.push(Entry::Message(Json(&message)));
        self.record.counts.messages - 1
    }

    /// A message of the agent's in this task.
    pub fn message(&self, parts: Vec<Part>) -> Message {
        Message {
            message_id: self.now.new_id().into(),
            context_id: Some(self.record.context.clone()),
            task_id: Some(self.record.id.into()),
            role: Role::Agent,
            parts,
            ..Message::default()
        }
    }

    /// Whether the task is past the steps in a row that the log tells of.
    pub fn is_in_long_row(&self) -> bool {
        self.record.counts.steps_in_a_row > LOGGED_STEPS
    }

    /// The task pauses or ends, or a model chooses what is next.
    pub fn end_row(&mut self) {
        self.record.counts.steps_in_a_row = 0;
        if let Some((running, outcome)) = self.left_out.take().map(|left_out| *left_out) {
            self.record.counts.evidence_left_out -= 1;
            self.add_evidence(&running.step, running.stage, outcome, running.effect, None);
        }
    }

    /// Makes this the status message of a working task. It is no part of the history.
    pub fn report_progress(&mut self, message: &Message) {
        let (at, message) = (self.tick(), json::to_text(message));
        if !self.is_in_long_row() {
            self.push(Entry::Progress { at, message: Json(&message) });
        }
        self.record.progress = Some(message);
    }

    /// The time of a new status. It never goes back, even if the clock does.
    fn tick(&mut self) -> Timestamp {
        self.record.updated = self.now.time.max(self.record.updated + Duration::from_micros(1));
        self.record.updated
    }

    pub fn enter(&mut self, state: TaskState, phase: Phase, message: Option<Message>, failure: Option<&Failure>) {
        if state != TaskState::Working {
            self.end_row();
        }
        let (at, message, failure) = (self.tick(), message.as_ref().map(json::to_text), failure.map(json::to_text));
        self.edits.extend(self.record.shut_outs().into_iter().map(Edit::Delete));
        (self.record.state, self.record.phase, self.record.progress) = (state, phase, None);
        self.edits.extend(self.record.shut_outs().into_iter().map(Edit::Insert));
        if !self.is_in_long_row() {
            let (message, failure) = (message.as_deref().map(Json), failure.as_deref().map(Json));
            self.push(Entry::Status { state, at, message, failure });
        }
    }

    pub fn add_evidence(&mut self, step: &str, stage: Stage, outcome: Outcome, effect: Uuid, by: Option<&str>) {
        self.add_numbered(EvidenceEntry {
            seq: 0,
            step,
            stage,
            outcome,
            effect,
            by,
            peer: None,
            peer_task: None,
            canceled: None,
        });
    }

    /// `step` is the method that waits for the leg.
    pub fn add_leg_evidence(&mut self, step: &str, leg: &Leg, outcome: Outcome) {
        let (stage, peer, peer_task) = (Stage::Delegate, Some(&*leg.peer), leg.task_id());
        let (effect, by, canceled) = (leg.id, None, None);
        self.add_numbered(EvidenceEntry { seq: 0, step, stage, outcome, effect, by, peer, peer_task, canceled });
    }

    /// An item's number counts those that were left out too, so a gap shows how many they were.
    fn add_numbered(&mut self, evidence: EvidenceEntry) {
        if self.is_in_long_row() {
            self.record.counts.evidence_left_out = self.record.counts.evidence_left_out.saturating_add(1);
            return;
        }
        self.record.counts.evidence += 1;
        self.names_someone |= evidence.by.is_some();
        let seq = self.record.counts.evidence.saturating_add(self.record.counts.evidence_left_out);
        self.push(Entry::Evidence(EvidenceEntry { seq, ..evidence }));
    }

    /// Adds evidence of how the running stage went, if there is one.
    pub fn add_stage_evidence(&mut self, outcome: Outcome) {
        if let Some(running) = self.running_stage() {
            self.add_evidence(&running.step, running.stage, outcome, running.effect, None);
            self.left_out = self.is_in_long_row().then(|| Box::new((running, outcome)));
        }
    }

    /// A visit to peers is the runtime's own step, and has no evidence.
    fn running_stage(&self) -> Option<Running> {
        self.record.running().filter(|running| running.stage != Stage::Delegate).cloned()
    }

    /// Adds an edit of an item. The insertion and the deletion of one item undo each other.
    pub fn edit(&mut self, edit: Edit) {
        let is_same_item =
            |other: &Edit| (other.item().kind, &other.item().key) == (edit.item().kind, &edit.item().key);
        match self.edits.iter().position(is_same_item) {
            Some(place) => drop(self.edits.remove(place)),
            None => self.edits.push(edit),
        }
    }

    pub fn drop_clean_ups(&mut self) {
        for effect in std::mem::take(&mut self.record.clean_ups) {
            self.edit(Edit::Delete(clean_up::item(self.record.id, effect, Bytes::new())));
        }
    }

    /// The skill's call ends with no result, so its clean-ups are owed. The first reason that is given counts.
    pub fn abandon(&mut self, why: Why) {
        self.abandon_while(why, self.record.running().is_some());
    }

    /// `is_running` says whether they must wait for a step to stop.
    pub fn abandon_while(&mut self, why: Why, is_running: bool) {
        let left = std::mem::take(&mut self.record.clean_ups);
        self.edits.extend(Owed::first_item(self.record.id, left, why, self.now.time, is_running).map(Edit::Insert));
    }

    /// The task stops waiting for its delegation, if it has one, so the peers' tasks are to be canceled.
    pub fn cancel_peers(&mut self) {
        let (record, now) = (&self.record, self.now.time);
        let legs = record.phase.delegation().into_iter().flat_map(|delegation| &delegation.legs);
        self.edits.extend(legs.filter_map(|leg| leg.cancel_item(record.id, now)).map(Edit::Insert));
    }

    pub fn loop_state(&mut self) -> &mut LoopState {
        Arc::make_mut(self.record.model.get_or_insert_default())
    }

    pub fn complete(&mut self) {
        self.drop_clean_ups();
        self.enter(TaskState::Completed, Phase::Ended, None, None);
    }

    pub fn cancel(&mut self, why: Why, reason: Option<&str>) {
        self.cancel_by(None, why, reason);
    }

    /// With `by`, the evidence says who has canceled it.
    pub fn cancel_by(&mut self, by: Option<&str>, why: Why, reason: Option<&str>) {
        self.abandon(why);
        self.cancel_peers();
        self.end_row();
        if let Some(Running { step, stage, effect, .. }) = self.running_stage() {
            let (step, outcome, canceled) = (&*step, Outcome::Failed, Some(true));
            let (by, peer, peer_task) = (None, None, None);
            self.add_numbered(EvidenceEntry { seq: 0, step, stage, outcome, effect, by, peer, peer_task, canceled });
        }
        if by.is_some() {
            let step = self.record.skill.clone().unwrap_or_else(|| Target::Model.name().into());
            self.add_evidence(
                &step,
                Stage::Cancel,
                Outcome::Ok,
                self.effect_before.unwrap_or_else(|| self.now.new_id()),
                by,
            );
        }
        let message = reason.map(|reason| self.message(vec![Part::text(reason)]));
        self.enter(TaskState::Canceled, Phase::Ended, message, None);
    }

    /// Ends in `Failed` or `Rejected`. Clients look in different places, so the failure's message goes in each.
    pub fn fail(&mut self, state: TaskState, failure: Failure) {
        self.abandon(Why::Failed);
        if self.record.counts.has_output || self.record.counts.has_other_artifacts {
            self.push(Entry::FailureArtifact(&failure.message));
        }
        let message = self.message(vec![Part::text(&failure.message)]);
        self.enter(state, Phase::Ended, Some(message), Some(&failure));
    }

    /// Fails the running step, and the task with it.
    pub fn fail_step(&mut self, failure: Failure) {
        self.add_stage_evidence(Outcome::Failed);
        self.fail(TaskState::Failed, failure);
    }

    /// Moves the files of the stored calls to the log, unless the calls before them have put them there.
    fn store_files(&mut self) {
        let mut stored: Vec<_> = self.record.carried_files().cloned().collect();
        let mut phase = std::mem::replace(&mut self.record.phase, Phase::Ended);
        let mut known: HashMap<_, _> = self.record.files.drain(..).map(|file| (file.digest, file)).collect();
        let mut store = |raw: String| {
            let file = known.entry(Sha256::digest(&raw).into()).or_insert_with_key(|digest| {
                let position = self.record.positions.end;
                self.push(Entry::File(&raw));
                StoredFile { digest: *digest, position, length: raw.len() as u64 }
            });
            stored.push(file.clone());
            file.position
        };
        phase.calls_mut().for_each(|call| files::take_out(call, &mut store));
        (self.record.phase, self.record.files) = (phase, stored);
    }

    /// With `is_pushed`, the write makes the task's idle push configs due.
    pub fn encode(mut self, is_pushed: bool) -> NextVersion {
        if self.record.phase.calls().any(files::are_in) {
            self.store_files();
        }
        let Self { mut record, now, edits, added, effect_before, names_someone, .. } = self;
        let (pages, body) = if record.tail.bytes().len() + added.bytes().len() > TAIL_BYTES {
            let pages = paginate(std::mem::take(&mut record.tail).frames().chain(added.frames()));
            pages.iter().for_each(|page| record.positions.note_page(page));
            (pages, record.encode_with(&OpenLog::default()))
        } else {
            (Vec::new(), record.encode_with(&added))
        };
        let wake_items = is_pushed.then_some((ItemKind::PUSH_CONFIG, now.time));
        let write = Arc::new(Write { head: record.head(), body, pages, edits, wake_items });
        NextVersion { record: record.into(), write, added, effect_before, names_someone }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::call::Call;
    use crate::task::phase::{Trigger, Waiting};
    use serde_json::{Value, json};

    #[test]
    fn a_file_counts_toward_the_size_of_a_call_only_while_the_state_has_it() {
        let now = Now { time: Timestamp::default(), id_at: |_| Uuid::max() };
        let wait_with = |mut change: Change, state: Value| {
            let (call, trigger) = (Call::new(Target::Resume("r".into()), state, 0), Trigger::Time(now.time));
            let phase = Phase::Waiting(Waiting { call, trigger, expires: now.time, on_expiry: None }.into());
            change.enter(TaskState::Working, phase, None, None);
            change.encode(false).record
        };
        let file = json!({"file": {"raw": "x".repeat(100_000), "mediaType": "text/plain"}});
        let with_file = wait_with(Change::first(Caller::anonymous(), "context".into(), now), file);
        assert_eq!(with_file.bytes_with_files(), with_file.body_bytes + 100_000);
        let without = wait_with(Change::after(&with_file, now), json!({}));
        assert_eq!(without.bytes_with_files(), without.body_bytes);
    }
}
