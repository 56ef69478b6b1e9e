//! A message starts a task.

use super::begin::begin_skill;
use super::step::{Ended, timed_out};
use super::{Sending, Setup, Transition, model_loop, transient};
use crate::agent::caller::Caller;
use crate::agent::contract::OutputKind;
use crate::agent::definition::Run;
use crate::agent::step::Ending;
use crate::input::choice::Choice;
use crate::protocol::{Failure, Message, TaskState};
use crate::task::call::{Call, Target};
use crate::task::change::Change;
use crate::task::delegation::DEPTH;
use crate::task::ids::{self, Now};
use serde_json::Value;

/// Every commit writes these again, so only so many are kept.
const MOST_OUTPUT_MODES: usize = 32;

pub enum Start {
    Task {
        next: Transition,
        /// Whether it could pause or wait, and so counts against its owner's limit on unfinished tasks.
        may_pause: bool,
    },
    /// The skill answers with a direct message, so it runs with no task. See [`replied`].
    Reply { change: Change, place: usize, run: Run },
}

pub fn start(setup: &Setup, caller: &Caller, sending: &Sending, choice: Choice, now: Now) -> Start {
    let context = sending.message.context_id.clone().unwrap_or_else(|| ids::issue_context(now, &setup.secret));
    let mut next = Transition::from(Change::first(caller.clone(), context, now));
    keep_output_modes(setup, &mut next.change, sending);
    // Some agents pass every number on as a float.
    next.change.record.counts.depth =
        sending.message.metadata.get(DEPTH).and_then(Value::as_f64).map_or(0, |depth| depth as u32);
    let may_pause = match choice {
        Choice::Skill { place, run, .. } if setup.catalog.skill_at(place).1.output == OutputKind::Reply => {
            return Start::Reply { change: next.change, place, run };
        }
        Choice::Skill { place, arguments, run } => {
            let (skill, callable) = setup.catalog.skill_at(place);
            let call = match skill.transient {
                true => transient::call(setup, &mut next.change, place, arguments, &sending.message),
                false => Call::new(Target::Skill(skill.id.clone()), arguments, next.change.receive(&sending.message)),
            };
            begin_skill(setup, &mut next, place, Call { metadata: sending.metadata.clone(), ..call }, run);
            if let Some(job) = next.job.as_mut().filter(|_| skill.transient) {
                job.unstored_message = Some(sending.message.clone().into());
            }
            let may_wait = callable.method.cost > 0 || callable.method.retry_for.is_some();
            skill.output.may_pause || skill.approval.is_some() || skill.review || may_wait
        }
        Choice::Rejected { place, failure } => {
            let failure = match place.filter(|place| setup.catalog.skill_at(*place).0.transient) {
                Some(place) => transient::rejection(setup, place, &failure),
                None => failure,
            };
            fail_at_once(setup, &mut next.change, place, &sending.message, TaskState::Rejected, failure);
            false
        }
        Choice::Model => {
            next.change.receive(&sending.message);
            let model = setup.model.expect("a message goes to the model only if there is one");
            model_loop::start(setup, model, &mut next, &sending.metadata);
            true
        }
    };
    Start::Task { next, may_pause }
}

/// The direct message with which a skill has answered. A message cannot say that the skill failed, so that makes a task.
pub fn replied(
    setup: &Setup,
    change: Change,
    place: usize,
    sending: &Sending,
    ended: Ended,
) -> Result<Message, Box<Transition>> {
    let mut next = Transition::from(change);
    let (state, failure) = match ended {
        Ended::Method(Ending::Reply(reply)) => return Ok(Message { task_id: None, ..next.change.message(reply.0) }),
        Ended::Method(Ending::Failed { failure, rejected: true }) => (TaskState::Rejected, failure),
        Ended::Method(Ending::Failed { failure, .. }) | Ended::Fatal(failure) => (TaskState::Failed, failure),
        Ended::TimedOut(limit) => (TaskState::Failed, timed_out(limit)),
        Ended::Method(Ending::Internal(cause)) => (TaskState::Failed, next.internal(cause)),
        _ => (TaskState::Failed, next.internal("a skill that returns a `Reply` ended in another way")),
    };
    fail_at_once(setup, &mut next.change, Some(place), &sending.message, state, failure);
    Err(next.into())
}

fn fail_at_once(
    setup: &Setup,
    change: &mut Change,
    place: Option<usize>,
    message: &Message,
    state: TaskState,
    failure: Failure,
) {
    change.record.skill = place.map(|place| setup.catalog.skill_at(place).0.id.clone());
    if transient::may_be_meant(setup, place) {
        change.receive(&transient::placeholder(message));
    } else {
        change.receive(message);
    }
    change.fail(state, failure);
}

/// Notes the media types that the owner can read, if its request says.
pub(super) fn keep_output_modes(setup: &Setup, change: &mut Change, sending: &Sending) {
    if !sending.output_modes.is_empty() {
        let modes = sending.output_modes.iter().filter(|mode| mode.len() <= setup.limits.id_bytes);
        change.record.output_modes = modes.take(MOST_OUTPUT_MODES).cloned().collect();
    }
}
