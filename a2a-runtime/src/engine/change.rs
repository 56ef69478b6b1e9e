//! The next version of a task, while it is being built.

use super::codec::{encode_page, encode_record};
use super::entry::{Entry, Json, Log, OpenLog, OutputParts, Witness};
use super::ids::{random_id, spelled};
use super::job::Job;
use super::record::{Counts, Phase, Record};
use crate::agent::caller::Caller;
use crate::protocol::{Failure, Message, Outcome, Part, Role, Stage, TaskState, Timestamp};
use crate::store::{Hook, Page, Receipt, Uuid, Write};
use std::sync::Arc;
use std::time::Duration;

/// A tail heavier than this moves to pages, which bounds what each commit writes again.
const TAIL_WEIGHT: u64 = 6 << 10;
const PAGE_WEIGHT: u64 = 64 << 10;
/// So that empty chunks, too, run into the limit.
const SMALLEST_EMISSION: u64 = 16;

pub struct Change {
    /// Boxed, as is the job, since a change is moved through many futures.
    pub record: Box<Record>,
    /// Runs once the change is committed.
    pub job: Option<Box<Job>>,
    pub receipt: Option<Receipt>,
    pub hook: Option<Hook>,
    /// Its own entries, which join the log when it is sealed.
    news: OpenLog,
}

/// A change that is ready for the store.
pub struct Sealed {
    pub record: Arc<Record>,
    pub write: Arc<Write>,
    /// The change's own entries.
    pub news: OpenLog,
}

impl Change {
    pub fn first(owner: Caller, context: String) -> Self {
        let record = Record {
            id: random_id(),
            version: 1,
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
            tail: Log::default(),
            owner,
            context,
        };
        Self::of(record)
    }

    pub fn after(record: &Record) -> Self {
        debug_assert!(!record.state.is_terminal(), "a finished task never changes");
        Self::of(Record { version: record.version + 1, ..record.clone() })
    }

    fn of(record: Record) -> Self {
        Self { news: OpenLog::with_room(), record: record.into(), job: None, receipt: None, hook: None }
    }

    pub fn push(&mut self, entry: Entry) {
        let (place, before) = (self.record.log_length() + self.news.len() as u64, self.news.weight());
        self.news.push(&entry);
        let counts = &mut self.record.counts;
        counts.messages += u32::from(entry.is_history());
        counts.weight_without_bulk += if entry.is_bulk() { 0 } else { self.news.weight() - before };
        match entry {
            Entry::Chunk { .. } | Entry::FailureArtifact(_) => counts.has_other_artifacts = true,
            Entry::Output { parts, .. } => {
                counts.last_output = Some(place);
                counts.has_output |= parts != OutputParts::None;
            }
            _ => {}
        }
    }

    /// Counts so many bytes of a skill's, unless they would take the task past `limit`.
    #[must_use]
    pub fn count_emitted(&mut self, size: u64, limit: u64) -> bool {
        let emitted = &mut self.record.counts.emitted;
        let fits = *emitted + size <= limit;
        *emitted += if fits { size.max(SMALLEST_EMISSION) } else { 0 };
        fits
    }

    /// Adds a caller's message to the history, and returns its place there.
    pub fn receive(&mut self, message: Message) -> u32 {
        let (task_id, context_id) = (Some(spelled(self.record.id)), Some(self.record.context.clone()));
        self.push(Entry::Message(Json::of(&Message { task_id, context_id, ..message })));
        self.record.counts.messages - 1
    }

    fn say(&self, text: impl Into<String>) -> Message {
        Message {
            task_id: Some(spelled(self.record.id)),
            ..agent_message(&self.record.context, vec![Part::text(text)])
        }
    }

    pub fn report_progress(&mut self, text: String) {
        let (at, message) = (self.tick(), self.say(text));
        self.push(Entry::Progress { at, message: Json::of(&message) });
        self.record.progress = Some(message.into());
    }

    /// The time of a new status. It never goes back, even if the clock does.
    fn tick(&mut self) -> Timestamp {
        self.record.updated = Timestamp::now().max(self.record.updated + Duration::from_micros(1));
        self.record.updated
    }

    pub fn enter(&mut self, state: TaskState, phase: Phase, message: Option<Json<Message>>, failure: Option<&Failure>) {
        let at = self.tick();
        (self.record.state, self.record.phase, self.record.progress) = (state, phase, None);
        self.push(Entry::Status { state, at, message, failure: failure.map(Json::of) });
    }

    pub fn witness(&mut self, step: &str, stage: Stage, outcome: Outcome, effect: Uuid, by: Option<&str>) {
        self.record.counts.evidence += 1;
        let seq = self.record.counts.evidence;
        self.push(Entry::Evidence(Witness { seq, step, stage, outcome, effect, by }));
    }

    /// Records how the running stage went, if there is one.
    pub fn witness_running(&mut self, outcome: Outcome) {
        let phase = std::mem::replace(&mut self.record.phase, Phase::Ended);
        if let Phase::Running(running) = &phase {
            self.witness(&running.step, running.stage, outcome, running.effect, None);
        }
        self.record.phase = phase;
    }

    pub fn complete(&mut self) {
        self.enter(TaskState::Completed, Phase::Ended, None, None);
    }

    pub fn cancel(&mut self, reason: Option<&str>) {
        self.witness_running(Outcome::Failed);
        let message = reason.map(|reason| Json::of(&self.say(reason)));
        self.enter(TaskState::Canceled, Phase::Ended, message, None);
    }

    /// Ends in `Failed` or `Rejected`. Clients look in different places, so the message goes in each.
    pub fn fail(&mut self, state: TaskState, failure: Failure) {
        if self.record.counts.has_output || self.record.counts.has_other_artifacts {
            self.push(Entry::FailureArtifact(&failure.message));
        }
        let message = Json::of(&self.say(&failure.message));
        self.enter(state, Phase::Ended, Some(message), Some(&failure));
    }

    /// Fails the running step, and the task with it.
    pub fn abort(&mut self, failure: Failure) {
        self.witness_running(Outcome::Failed);
        self.fail(TaskState::Failed, failure);
    }

    pub fn seal(self, wake_hooks: bool) -> (Sealed, Option<Box<Job>>) {
        let Self { mut record, job, receipt, hook, news } = self;
        let (pages, body) = if record.tail.weight() + news.weight() > TAIL_WEIGHT {
            let tail = std::mem::take(&mut record.tail);
            (pages_of(tail.iter().chain(news.iter()), &mut record.paged), encode_record(&mut record, &Log::default()))
        } else {
            (Vec::new(), encode_record(&mut record, &news))
        };
        let write = Arc::new(Write { head: record.head(), body, pages, receipt, hook, wake_hooks });
        (Sealed { record: record.into(), write, news }, job)
    }
}

/// A page holds only bulk or none, so that a read can skip it whole.
fn pages_of<'a>(entries: impl Iterator<Item = Entry<'a>>, paged: &mut u64) -> Vec<Page> {
    let (mut pages, mut entries) = (Vec::new(), entries.peekable());
    while let Some(bulk) = entries.peek().map(Entry::is_bulk) {
        let mut page = OpenLog::default();
        while let Some(entry) = entries.next_if(|entry| entry.is_bulk() == bulk && page.weight() < PAGE_WEIGHT) {
            page.push(&entry);
        }
        *paged += page.len() as u64;
        pages.push(Page { end: *paged, bulk, body: encode_page(&page) });
    }
    pages
}

pub fn agent_message(context: &str, parts: Vec<Part>) -> Message {
    Message {
        message_id: spelled(random_id()),
        context_id: Some(context.into()),
        role: Role::Agent,
        parts,
        ..Message::default()
    }
}
