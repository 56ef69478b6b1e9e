//! A visit to a delegation's peers has ended.

use super::delegation::advance;
use super::{Setup, Transition};
use crate::agent::card::shortened;
use crate::agent::peer_result::{PeerEnding, PeerError, PeerErrorKind, PeerOutput};
use crate::protocol::{Artifact, Event, Failure, Metadata, Outcome, Part, Pause, PauseKind, Task, TaskState, json};
use crate::store::Edit;
use crate::task::call::Call;
use crate::task::change::Change;
use crate::task::delegation::{Leg, LegState};
use crate::task::spans::OUTPUT;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

const SHORTEST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(5 * 60);
/// How long a peer may still show a question that has been answered, before it is taken to ask again.
const ANSWER_TAKEN_WITHIN: Duration = Duration::from_secs(5 * 60);
/// The most that is kept of what a peer says beside its task.
const LONGEST_REMARK: usize = 1000;
/// The longest id of a peer's task or context that is kept.
const LONGEST_ID: usize = 1024;
/// The most that is kept of a failure's message, and of its data.
const LARGEST_FAILURE: usize = 16 << 10;
pub const TOO_LARGE_TOGETHER: &str = "The peers' replies are too large to keep together.";

/// What came of calling a peer for one leg.
#[derive(Clone, Debug)]
pub enum Report {
    /// The peer was not reached, or could not say. If there was a message, it has certainly not arrived.
    NoNews,
    /// The message may have arrived, and can be sent again.
    InDoubt,
    /// The message may have arrived, and must not be sent again.
    UnknownFate,
    /// The peer refused the message, for this reason.
    Refused(String),
    /// The peer no longer has the task.
    Gone,
    Unreadable(String),
    /// `may_end_soon` says that the visit has not given the task a moment to end.
    Reply {
        reply: Box<Event>,
        may_end_soon: bool,
    },
}

/// `reports` are for the legs in these places.
pub fn ended(setup: &Setup, next: &mut Transition, call: Arc<Call>, reports: Vec<(usize, Report)>, may_go_on: bool) {
    let mut call = Arc::unwrap_or_clone(call);
    let on_expiry = next.change.record.phase.on_expiry().cloned();
    let (step, Some(delegation)) = (call.target.name().to_owned(), &mut call.delegation) else { return };
    let mut room = setup.limits.history_bytes.saturating_sub(next.change.record.bytes_with_files());
    for (place, report) in reports {
        let (leg, slot) = (&mut delegation.legs[place], &mut call.answer[place]);
        let mut visited = Visited { change: &mut next.change, step: &step, leg, slot, room: &mut room };
        visited.apply(report, delegation.relay.is_some());
    }
    advance(setup, next, call, on_expiry, may_go_on);
}

/// The leg as it stands once this has been reported, as far as is needed to cancel its peer's task.
pub fn to_cancel(leg: &Leg, report: &Report) -> Option<Leg> {
    let Report::Reply { reply, .. } = report else { return None };
    let Event::Task(task) = &**reply else { return None };
    let is_new = leg.task.is_none() && !task.status.state.is_terminal();
    is_new.then(|| Leg { task: Some((task.id.clone(), task.context_id.clone())), ..leg.clone() })
}

struct Visited<'a> {
    change: &'a mut Change,
    step: &'a str,
    leg: &'a mut Leg,
    slot: &'a mut Value,
    /// How much more the delegation may keep.
    room: &'a mut u64,
}

impl Visited<'_> {
    fn apply(&mut self, report: Report, relays: bool) {
        match report {
            Report::NoNews => self.visit_later(),
            Report::InDoubt => {
                self.leg.state = LegState::InDoubt;
                self.visit_later();
            }
            // The peer's task will show whether an answer has arrived.
            Report::UnknownFate if self.leg.task.is_some() => self.enter(LegState::Working, Value::Null),
            Report::UnknownFate => {
                let problem = "The peer may or may not have got the message, and would not know it again.";
                self.leg.state = LegState::InDoubt;
                self.give_up(PeerErrorKind::UnknownFate, problem.into());
            }
            Report::Refused(reason) if self.leg.task.is_some() => self.look_again(Some(&reason)),
            Report::Refused(reason) => self.fail(PeerError::new(PeerErrorKind::Refused, reason)),
            Report::Gone => self.fail(PeerError::new(PeerErrorKind::Canceled, "The peer no longer has the task.")),
            Report::Unreadable(cause) => {
                self.leg.state = LegState::InDoubt;
                self.give_up(PeerErrorKind::Unreadable, cause);
            }
            Report::Reply { reply, may_end_soon } => match *reply {
                Event::Task(task) => self.see(task, may_end_soon, relays),
                Event::Message(said) if self.leg.task.is_some() => self.look_again(said.text().as_deref()),
                _ if self.leg.task.is_some() => self.look_again(None),
                reply => self.finish(reply),
            },
        }
    }

    /// After an answer that gave no task: that has moved on, or the answer does not suit it. The next visit finds out which.
    fn look_again(&mut self, remark: Option<&str>) {
        (self.leg.answered, self.leg.remark) = (None, remark.map(|remark| shortened(remark, LONGEST_REMARK)));
        self.enter(LegState::Working, Value::Null);
    }

    fn see(&mut self, mut task: Task, may_end_soon: bool, relays: bool) {
        if self.leg.task.is_none() {
            if !(1..=LONGEST_ID).contains(&task.id.len()) || task.context_id.len() > LONGEST_ID {
                return self
                    .apply(Report::Unreadable("The peer's task has no id, or one that is too long.".into()), relays);
            }
            self.leg.task = Some((task.id.clone(), task.context_id.clone()));
            self.change.add_leg_evidence(self.step, self.leg, Outcome::Started);
        }
        match (task.status.state, task.pause().filter(|pause| self.is_open(pause) && !pause.is_for_approver)) {
            (TaskState::Completed, _) => self.finish(Event::Task(task)),
            (TaskState::Failed, _) => self.fail(failure_of(&task, PeerErrorKind::Failed)),
            (TaskState::Rejected, _) => self.fail(failure_of(&task, PeerErrorKind::Rejected)),
            (TaskState::Canceled, _) => self.fail(failure_of(&task, PeerErrorKind::Canceled)),
            (_, Some(pause)) if relays && pause.kind != PauseKind::Auth && !pause.needs_replay => {
                // A draft that is a file is not in its question.
                let is_file_draft =
                    |artifact: &Artifact| artifact.name == OUTPUT && artifact.parts.iter().all(Part::is_file);
                task.artifacts.retain(|artifact| pause.kind == PauseKind::Review && is_file_draft(artifact));
                self.keep(LegState::Asking, json!(Task { history: Vec::new(), metadata: Metadata::new(), ..task }));
            }
            (_, Some(pause)) => {
                let problem =
                    format!("The peer asked a question that is not passed on: {}", shortened(&pause.question, 1000));
                self.give_up(PeerErrorKind::Paused, problem);
            }
            (_, None) => {
                let was_just_sent = self.leg.has_message();
                if was_just_sent {
                    self.enter(LegState::Working, Value::Null);
                }
                if !(was_just_sent && may_end_soon) {
                    self.visit_later();
                }
            }
        }
    }

    /// Whether a peer's pause waits for an answer. This toolkit replies to a bad answer with the same pause, but another
    /// may only not have got to the answer yet.
    fn is_open(&self, pause: &Pause) -> bool {
        let Leg { answered, state, since, .. } = &*self.leg;
        let is_overdue = *state == LegState::Working && self.change.now.time.since(*since) >= ANSWER_TAKEN_WITHIN;
        pause.is_of_this_toolkit()
            || !pause.is_marked(answered.as_deref())
            || (is_overdue && answered.as_ref() == Some(&pause.mark))
    }

    fn enter(&mut self, state: LegState, slot: Value) {
        let now = self.change.now.time;
        (self.leg.state, self.leg.since, self.leg.next_visit, *self.slot) = (state, now, now, slot);
    }

    /// Enters a state with what the peer has sent, if there is room for that.
    fn keep(&mut self, state: LegState, slot: Value) -> bool {
        let Some(left) = self.room.checked_sub(json::to_text(&slot).len() as u64) else {
            self.give_up(PeerErrorKind::Unreadable, TOO_LARGE_TOGETHER.into());
            return false;
        };
        *self.room = left;
        self.enter(state, slot);
        true
    }

    /// The delay is a tenth of the time that the leg has waited so far, so it grows as a backoff does.
    fn visit_later(&mut self) {
        let now = self.change.now.time;
        self.leg.next_visit = now + (now.since(self.leg.since) / 10).clamp(SHORTEST_DELAY, LONGEST_DELAY);
    }

    fn finish(&mut self, reply: Event) {
        let Some(PeerOutput { artifacts, message, is_own }) = PeerOutput::of(reply) else {
            return self.give_up(PeerErrorKind::Unreadable, "The peer's reply is neither a task nor a message.".into());
        };
        if self.keep(
            LegState::Ended,
            json!(PeerEnding::Output {
                artifacts,
                message: message.into(),
                is_own,
                task: self.leg.task_id().map(Into::into)
            }),
        ) {
            self.change.add_leg_evidence(self.step, self.leg, Outcome::Ok);
        }
    }

    /// Ends a leg whose peer may still be at work.
    fn give_up(&mut self, kind: PeerErrorKind, problem: String) {
        let cancel = self.leg.cancel_item(self.change.record.id, self.change.now.time);
        self.change.edits.extend(cancel.map(Edit::Insert));
        self.fail(PeerError::new(kind, problem));
    }

    fn fail(&mut self, mut error: PeerError) {
        let Failure { code, message, data } = &mut *error.failure;
        (*code, *message) = (shortened(code, LONGEST_ID), shortened(message, LARGEST_FAILURE));
        data.take_if(|data| json::to_text(data).len() > LARGEST_FAILURE);
        let error = PeerError { task_id: self.leg.task_id().map(Into::into), ..error };
        self.enter(LegState::Ended, json!(PeerEnding::Error(error)));
        self.change.add_leg_evidence(self.step, self.leg, Outcome::Failed);
    }
}

/// The failure that the peer has published or, if there is none, what its status says.
fn failure_of(task: &Task, kind: PeerErrorKind) -> PeerError {
    let said = task.status.message.as_ref().and_then(|message| message.text());
    let error = PeerError::new(
        kind,
        said.unwrap_or_else(|| format!("The peer's task ended in {}.", task.status.state.as_str()).into()),
    );
    PeerError { failure: task.failure().map_or(error.failure, Box::new), ..error }
}
