//! A task's row: where it stands, and the newest entries of its log.

use super::approvers::{PastAnswer, ShutOut};
use super::entry::{Entry, Lane};
use super::field;
use super::files::StoredFile;
use super::format::{self, Unreadable};
use super::log::{Log, OpenLog};
use super::phase::{Paused, Phase, Running};
use super::spans::{self, ArtifactChange, OUTPUT, Span};
use super::transcript::LoopState;
use crate::agent::caller::{Answerer, Caller, Who};
use crate::protocol::{TaskState, Timestamp};
use crate::store::{Bytes, Head, Item, Lanes, Page, Row};
use minicbor::{Decode, Encode};
use std::collections::HashSet;
use std::sync::Arc;
use uuid::Uuid;

/// What most records take beside their tail.
const ROOM: usize = 160;
const ROOM_WITH_A_CALL: usize = 640;
const LARGEST_FOLLOWED: u64 = 8 << 10;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Record {
    #[cbor(n(0), with = "field")]
    pub id: Uuid,
    #[n(1)]
    pub context: String,
    #[cbor(n(2), with = "field")]
    pub owner: Caller,
    /// If a model drives the task, this is the skill of its current call.
    #[n(3)]
    pub skill: Option<String>,
    #[cbor(n(4), with = "field")]
    pub state: TaskState,
    #[cbor(n(5), with = "field")]
    pub updated: Timestamp,
    #[n(6)]
    pub phase: Phase,
    #[n(7)]
    pub counts: Counts,
    #[n(8)]
    pub positions: Positions,
    /// The media types that the owner said it can read.
    #[n(9)]
    pub output_modes: Vec<String>,
    /// When the task's last answer came, if that one reads as a grant.
    #[cbor(n(10), with = "field")]
    pub last_grant: Option<Timestamp>,
    /// The JSON of the latest message about progress or a wait, for reads that skip the artifacts.
    #[n(11)]
    pub progress: Option<String>,
    /// Set if a model drives the task.
    #[cbor(n(12), with = "field")]
    pub model: Option<Arc<LoopState>>,
    /// The effect ids of the clean-ups that the skill's call has registered, oldest first. Each is an item.
    #[cbor(n(13), with = "field", default)]
    pub clean_ups: Vec<Uuid>,
    /// Who answered the last pause.
    #[cbor(n(14), with = "field")]
    pub answered_by: Option<Answerer>,
    /// The latest answers of approvers, oldest first.
    #[cbor(n(15), default)]
    pub past_answers: Vec<PastAnswer>,
    /// The files of the last stored calls that had any.
    #[cbor(n(16), default)]
    pub files: Vec<StoredFile>,
    /// Random for each write. Two copies of one answer can make the same version at the same moment, and a writer whose
    /// store has failed must still be able to tell whether the stored one is its own.
    #[n(17)]
    pub write_id: Option<u64>,
    /// The `traceparent` and the `tracestate` of the request that began the task, if the server was tracing.
    #[n(18)]
    pub trace: Option<(String, String)>,
    /// The store keeps it beside the body.
    #[cbor(skip)]
    pub version: u64,
    /// The length of that body.
    #[cbor(skip)]
    pub body_bytes: u64,
    /// The entries that are in no page. A short task never has a page.
    #[cbor(skip)]
    pub tail: Log,
    /// For a record that stands in for a damaged one: the owner and the context that its row has. They may be digests.
    #[cbor(skip)]
    pub stored_names: Option<Box<[Vec<u8>; 2]>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct Counts {
    #[n(0)]
    pub messages: u32,
    #[n(1)]
    pub evidence: u32,
    #[n(2)]
    pub drafts: u32,
    /// The pauses that have waited for an approver.
    #[n(3)]
    pub scoped_pauses: u32,
    #[n(4)]
    pub has_output: bool,
    #[n(5)]
    pub has_other_artifacts: bool,
    /// What counts against the limit on artifacts.
    #[n(6)]
    pub artifact_bytes: u64,
    /// Roughly the bytes of all other entries.
    #[n(7)]
    pub history_bytes: u64,
    /// The stored size of the entries that make up the artifacts as they now stand.
    #[n(8)]
    pub shown_artifact_bytes: u64,
    #[n(9)]
    pub largest_entry: u64,
    /// The steps that have begun since the task last paused, or a model last chose what to do.
    #[cbor(n(10), default)]
    pub steps_in_a_row: u32,
    /// The items of evidence that a long row of steps has left out of the log.
    #[cbor(n(11), default)]
    pub evidence_left_out: u32,
    /// Whether a deadline has taken the place of a pause.
    #[cbor(n(12), default)]
    pub has_missed_deadline: bool,
    /// How many delegations have led to the task, as its first message says.
    #[cbor(n(13), default)]
    pub depth: u32,
    /// The part of `history_bytes` that is files in questions, which count against the limit on artifacts instead.
    #[cbor(n(14), default)]
    pub attached_bytes: u64,
}

/// Places in the log, which spare a read the entries before them.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Positions {
    /// The length of the log.
    #[n(0)]
    pub end: u64,
    #[n(1)]
    pub last_status: u64,
    /// No entry before this one is part of an artifact as it now stands.
    #[n(2)]
    pub artifacts_from: u64,
    /// For each lane, the end of its last page.
    #[n(3)]
    pub lane_ends: Vec<u64>,
    /// The last result or draft.
    #[n(4)]
    pub last_output: Option<u64>,
    /// Set once the task has an artifact beside its output.
    #[n(5)]
    pub artifact_spans: Option<Vec<Span>>,
}

impl Positions {
    /// The end of the last page in any of these lanes.
    pub fn paged(&self, lanes: Lanes) -> u64 {
        self.lane_ends.iter().zip(0..).filter(|(_, lane)| lanes.has(*lane)).map(|(end, _)| *end).max().unwrap_or(0)
    }

    pub fn note_page(&mut self, page: &Page) {
        let lane = usize::from(page.lane);
        self.lane_ends.resize(self.lane_ends.len().max(lane + 1), 0);
        self.lane_ends[lane] = page.end;
    }
}

impl Record {
    /// A task with no version and no entries yet.
    pub fn new(id: Uuid, owner: Caller, context: String) -> Self {
        Self {
            id,
            context,
            owner,
            skill: None,
            state: TaskState::Submitted,
            updated: Timestamp::default(),
            phase: Phase::Ended,
            counts: Counts::default(),
            positions: Positions::default(),
            output_modes: Vec::new(),
            last_grant: None,
            progress: None,
            model: None,
            clean_ups: Vec::new(),
            answered_by: None,
            past_answers: Vec::new(),
            files: Vec::new(),
            write_id: None,
            trace: None,
            version: 0,
            body_bytes: 0,
            tail: Log::default(),
            stored_names: None,
        }
    }

    /// All that is known of a task whose stored record cannot be read.
    pub fn standing_in_for(head: &Head) -> Self {
        /// Past the end of any real log, so that the task's readers take its next entries for new ones.
        const END: u64 = 1 << 48;
        let (owner, context) =
            (String::from_utf8_lossy(&head.owner), str::from_utf8(&head.context).unwrap_or_default());
        let owner = if owner.is_empty() { Caller::anonymous() } else { Caller::new(owner) };
        let Head { state, updated, version, .. } = *head;
        let positions = Positions { end: END, ..Positions::default() };
        let stored_names = Some([head.owner.clone(), head.context.clone()].into());
        Self { state, updated, version, positions, stored_names, ..Self::new(head.id, owner, context.into()) }
    }

    pub fn decode(row: &Row) -> Result<Self, Unreadable> {
        let content = format::open(&row.body)?;
        let mut input = minicbor::Decoder::new(&content);
        let record = input.decode()?;
        let tail = Log::read(content.slice(input.position()..))?;
        Ok(Self { version: row.version, body_bytes: row.body.len() as u64, tail, ..record })
    }

    /// The body of the record with more entries in its tail. The tail then shares the body's bytes.
    pub fn encode_with(&mut self, added: &OpenLog) -> Bytes {
        let tail_length = self.tail.bytes().len() + added.bytes().len();
        let room = if self.phase.calls().next().is_some() { ROOM_WITH_A_CALL } else { ROOM };
        let body = format::wrap(room + tail_length, |body| {
            format::append(body, self);
            body.extend_from_slice(self.tail.bytes());
            body.extend_from_slice(added.bytes());
        });
        (self.tail, self.body_bytes) = (Log::at_end_of(&body, tail_length), body.len() as u64);
        body
    }

    /// Counts an entry that is being added to the log.
    pub fn count(&mut self, entry: &Entry, weight: u64) {
        let (counts, positions) = (&mut self.counts, &mut self.positions);
        if entry.lane() == Lane::Files {
            (counts.artifact_bytes, positions.end) = (counts.artifact_bytes + weight, positions.end + 1);
            return;
        }
        counts.messages += u32::from(entry.history().is_some());
        counts.largest_entry = counts.largest_entry.max(weight);
        match entry {
            Entry::Status { .. } => positions.last_status = positions.end,
            Entry::Output { .. } => positions.last_output = Some(positions.end),
            _ => {}
        }
        match (ArtifactChange::of(entry), entry.lane()) {
            (Some(change), _) => self.count_artifact(&change, weight),
            (None, Lane::Artifacts) => counts.shown_artifact_bytes += weight,
            (None, _) => counts.history_bytes += weight,
        }
        self.positions.end += 1;
    }

    fn count_artifact(&mut self, change: &ArtifactChange, weight: u64) {
        let (Self { counts, positions, .. }, is_output) = (self, change.name == Some(OUTPUT));
        if is_output && !counts.has_other_artifacts {
            if change.replaces {
                (positions.artifacts_from, counts.shown_artifact_bytes) = (positions.end, 0);
            }
            counts.shown_artifact_bytes += weight;
        } else {
            // All that came before the first span becomes one. It is the output alone, unless the record predates spans.
            let spans = positions.artifact_spans.get_or_insert_with(|| {
                let name = (!counts.has_other_artifacts).then_some(OUTPUT);
                let so_far = Span::new(name, positions.artifacts_from, positions.end, counts.shown_artifact_bytes);
                Vec::from_iter((counts.has_output || counts.has_other_artifacts).then_some(so_far))
            });
            spans::add(spans, change, positions.end, weight);
            counts.shown_artifact_bytes = spans.iter().map(|span| span.bytes).sum();
        }
        counts.has_output |= is_output && change.replaces;
        counts.has_other_artifacts |= !is_output;
    }

    /// For those who only follow the task, perhaps for weeks and with no memory reserved. A large record loses what its
    /// calls hold, so it can no longer be changed or run.
    pub fn for_followers(self: &Arc<Self>) -> Arc<Self> {
        if self.body_bytes <= LARGEST_FOLLOWED {
            return self.clone();
        }
        let (phase, tail) = (self.phase.without_contents(), self.tail.copied());
        let body_bytes = (tail.bytes().len() + self.progress.as_ref().map_or(0, String::len)) as u64;
        Arc::new(Self { phase, tail, body_bytes, model: None, ..Self::clone(self) })
    }

    /// To the millisecond, as its id says.
    pub fn created(&self) -> Timestamp {
        Timestamp::from_micros((self.id.as_u128() >> 80) as i64 * 1000)
    }

    pub fn paused(&self) -> Option<&Arc<Paused>> {
        if let Phase::Paused(paused) = &self.phase { Some(paused) } else { None }
    }

    pub fn running(&self) -> Option<&Running> {
        if let Phase::Running(running) = &self.phase { Some(running) } else { None }
    }

    /// The length of its body, with the files that its calls carry.
    pub fn bytes_with_files(&self) -> u64 {
        self.body_bytes + self.carried_files().map(|file| file.length).sum::<u64>()
    }

    /// The files that have been taken out of its calls. Its other `files` have left the state.
    pub fn carried_files(&self) -> impl Iterator<Item = &StoredFile> {
        let carried: HashSet<_> = self.phase.calls().flat_map(|call| &call.files).map(|place| place.position).collect();
        self.files.iter().filter(move |file| carried.contains(&file.position))
    }

    /// The [`Head::waits_for`] of the task.
    fn waits_for(&self) -> Option<Vec<u8>> {
        let Some(paused) = self.paused() else { return self.phase.signal().map(signal_key) };
        match &paused.who {
            Who::Scope(scope) => Some(scope_key(scope)),
            Who::Id(id) if !paused.call.except.contains(id) => Some(id_key(id)),
            _ => None,
        }
    }

    /// An item for each holder of the pause's scope who is shut out of it.
    pub fn shut_outs(&self) -> Vec<Item> {
        let Some(Paused { who: Who::Scope(scope), call, effect, .. }) = self.paused().map(|paused| &**paused) else {
            return Vec::new();
        };
        let item = |id: &String| {
            let shut_out = ShutOut { waits_for: scope_key(scope), context: self.context.clone(), since: self.updated };
            shut_out.item(id, self.id, *effect)
        };
        call.except.iter().filter(|id| *id != self.owner.key()).map(item).collect()
    }

    pub fn head(&self) -> Head {
        let own_names = || [self.owner.key().into(), self.context.as_str().into()];
        let [owner, context] = self.stored_names.as_deref().cloned().unwrap_or_else(own_names);
        Head {
            id: self.id,
            version: self.version,
            owner,
            context,
            state: self.state,
            updated: self.updated,
            is_running: self.running().is_some(),
            wake: self.phase.wake(),
            waits_for: self.waits_for(),
        }
    }
}

/// The [`Head::waits_for`] of a task that waits for a holder of this scope.
pub fn scope_key(scope: &str) -> Vec<u8> {
    format!("scope:{scope}").into()
}

/// The same for a task that waits for the caller with this id.
pub fn id_key(id: &str) -> Vec<u8> {
    format!("id:{id}").into()
}

/// The same for a task that waits for the signal with this key.
pub fn signal_key(key: &str) -> Vec<u8> {
    format!("signal:{key}").into()
}
