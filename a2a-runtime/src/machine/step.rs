//! A running step is charged, or ends.

pub use super::job::Ran;
use super::later::{go_on_later, offer_draft};
use super::pause::{Ask, pause};
use super::retry::next_try;
use super::wait::wait_for_retry;
use super::{Job, Setup, Transition, finish, model_loop};
use crate::agent::abandoned::Why;
use crate::agent::step::Ending;
use crate::protocol::{Failure, Outcome, PauseKind, TaskState};
use crate::task::call::{Call, Target};
use crate::task::change::Change;
use crate::task::phase::{Phase, Running};
use crate::task::transcript::ModelTurn;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

/// What the budget said to a step's charge.
pub enum Charged {
    Paid,
    Refused(String),
    /// The budget failed, so the charge may or may not have been made.
    Unknown,
}

/// How a step's work ended.
#[cfg_attr(not(feature = "model"), allow(dead_code))]
pub enum Ended {
    Method(Ending),
    Turn(ModelTurn),
    /// The model's provider is down or limiting.
    ModelUnavailable,
    /// It was stopped at this time limit.
    TimedOut(Duration),
    /// A failure that ends the task, even if a model drives it.
    Fatal(Failure),
}

/// The id under which a step is charged. That is its effect id, unless an earlier charge is still in doubt.
pub fn charge_id(job: &Job, running: &Running) -> uuid::Uuid {
    job.call.unsettled_charge.unwrap_or(running.effect)
}

pub fn charged(
    setup: &Setup,
    mut change: Change,
    running: &Running,
    mut job: Box<Job>,
    charged: Charged,
) -> Transition {
    let charge = charge_id(&job, running);
    Arc::make_mut(&mut job.call).unsettled_charge = matches!(charged, Charged::Unknown).then_some(charge);
    let reason = match &charged {
        Charged::Paid => {
            change.add_stage_evidence(Outcome::Ok);
            change.record.phase = Phase::Running(Running { stage: job.call.target.stage(), ..running.clone() });
            change.add_stage_evidence(Outcome::Started);
            return Transition { job: Some(job), ..change.into() };
        }
        Charged::Refused(reason) => reason,
        // Pausing keeps the answers that the task has gathered. Failing would lose them.
        Charged::Unknown => "The budget cannot be checked at the moment.",
    };
    if running.runs > 1 {
        Arc::make_mut(&mut job.call).own_effect = Some(running.effect);
    }
    change.add_stage_evidence(Outcome::Paused);
    pause(setup, &mut change, Arc::unwrap_or_clone(job.call), Ask::new(PauseKind::Budget, reason));
    change.into()
}

pub fn timed_out(limit: Duration) -> Failure {
    Failure::new("timeout", format!("The step was stopped at its time limit of {}.", humantime::format_duration(limit)))
}

pub fn ended(setup: &Setup, next: &mut Transition, ran: Ran, ended: Ended) {
    let applied = match (ended, setup.model) {
        (Ended::Method(ending), _) => method_ended(setup, next, ran, ending),
        (Ended::TimedOut(limit), _) => {
            retry(setup, next, ran, timed_out(limit)).inspect_err(|_| next.change.abandon(Why::TimedOut))
        }
        (Ended::Turn(turn), Some(model)) => model_loop::take_turn(setup, model, next, turn),
        (Ended::Turn(_), None) => Err(next.internal("a server with no model took a turn")),
        (Ended::ModelUnavailable, _) => {
            next.change.add_stage_evidence(Outcome::Paused);
            let ask = Ask::new(PauseKind::Model, "The model is unavailable at the moment.");
            // The turn is paid for, but the next try is a step of its own.
            pause(setup, &mut next.change, Call { own_effect: None, ..Arc::unwrap_or_clone(ran.call) }, ask);
            Ok(())
        }
        (Ended::Fatal(failure), _) => Err(failure),
    };
    if let Err(failure) = applied {
        next.change.fail_step(failure);
    }
}

fn method_ended(setup: &Setup, next: &mut Transition, ran: Ran, ending: Ending) -> Result<(), Failure> {
    match (ending, setup.skill_of(&next.change.record).filter(|skill| skill.review)) {
        (Ending::Output(draft), Some(reviewed)) => {
            let revise = Call::new(Target::Skill(reviewed.id.clone()), json!({}), ran.call.message);
            offer_draft(setup, &mut next.change, revise, (ran.terms.output, draft), Ask::new(PauseKind::Review, ""))
        }
        (Ending::Output(result), None) => finish::with_result(setup, next, ran.terms.output, result),
        (Ending::Later(onward, until), _) => go_on_later(setup, next, &ran, *onward, until),
        (Ending::Failed { failure, rejected }, _) => {
            next.change.add_stage_evidence(Outcome::Failed);
            finish::with_failure(setup, next, if rejected { TaskState::Rejected } else { TaskState::Failed }, failure);
            Ok(())
        }
        (Ending::Internal(cause), _) => {
            let failure = next.internal(cause);
            retry(setup, next, ran, failure)
        }
        (Ending::Reply(_), _) => Err(next.internal("a step of a task returned a `Reply`")),
    }
}

/// Has the step run again later under the same effect id, or gives the failure back if it has no tries left.
fn retry(setup: &Setup, next: &mut Transition, Ran { call, terms, .. }: Ran, failure: Failure) -> Result<(), Failure> {
    let (change, mut call) = (&mut next.change, Arc::unwrap_or_clone(call));
    let time = terms.retry_for.and_then(|retry_for| next_try(&mut call.retries, retry_for, change.now.time));
    let time = time.ok_or(failure)?;
    call.own_effect = change.record.running().map(|running| running.effect);
    change.add_stage_evidence(Outcome::Failed);
    wait_for_retry(setup, change, call, time);
    Ok(())
}
