//! A task changes with no message and no step: its wait is over, it expires, its step was cut off, or it is canceled.

use super::access::Actor;
use super::begin::begin_step;
use super::delegation::advance;
use super::job::has_peers;
use super::pause::{Ask, pause};
use super::{Job, Setup, Transition};
use crate::agent::abandoned::Why;
use crate::protocol::{ErrorKind, Failure, Outcome, PauseKind, Result, Stage, TaskState, Timestamp};
use crate::task::call::Call;
use crate::task::change::Change;
use crate::task::ids::Now;
use crate::task::phase::{Phase, Trigger, Waiting};
use crate::task::record::Record;
use crate::task::signal::SetSignal;
use serde_json::json;
use std::sync::Arc;

/// How often an `idempotent` step is started in all, so that one which kills the server cannot do so for ever.
const MOST_RUNS: u32 = 3;

/// What the time means for a task.
pub enum Due {
    NotYet,
    Now(Transition),
    /// This build cannot run the call that is due. It is left for one that can, until the pause TTL has passed.
    Stranded,
}

/// `signal` is the one that the task waits for, if that has been set.
pub fn due(setup: &Setup, record: &Record, signal: Option<SetSignal>, now: Now) -> Due {
    match &record.phase {
        Phase::Paused(paused) if paused.expires <= now.time => {
            // Each pause adds a message, so a loop of reminders ends at the limit on those.
            let on_expiry = paused.on_expiry.as_ref().filter(|_| setup.has_room_for_messages(record));
            expire(setup, record, (paused.expires, on_expiry), now)
        }
        Phase::Waiting(waiting) => wait_is_due(setup, record, waiting, signal, now),
        _ => Due::NotYet,
    }
}

/// Whichever came first goes on, however late the server looks.
fn wait_is_due(setup: &Setup, record: &Record, waiting: &Waiting, signal: Option<SetSignal>, now: Now) -> Due {
    let has_expired = waiting.expires <= now.time;
    let expired = || expire(setup, record, (waiting.expires, waiting.on_expiry.as_ref()), now);
    let wait_on = |waiting| {
        let mut change = Change::after(record, now);
        change.record.phase = Phase::Waiting(Arc::new(waiting));
        Due::Now(change.into())
    };
    match (&waiting.trigger, signal.filter(|signal| signal.at <= waiting.expires)) {
        (Trigger::Time(time), _) if *time <= now.time.min(waiting.expires) => {
            go_on(setup, record, waiting.call.clone(), now)
                .map_or_else(|| if has_expired { expired() } else { Due::Stranded }, Due::Now)
        }
        (Trigger::Signal { .. }, Some(SetSignal { value, at, .. })) => {
            let call = Call { answer: json!({"signal": value}), ..waiting.call.clone() };
            // A stranded call keeps the value, so that the signal need not be kept for it.
            let keep =
                || wait_on(Waiting { call: call.clone(), trigger: Trigger::Time(at.min(now.time)), ..waiting.clone() });
            go_on(setup, record, call.clone(), now).map_or_else(keep, Due::Now)
        }
        _ if has_expired => expired(),
        (Trigger::Signal { key, unchecked_since: Some(_) }, None) => {
            wait_on(Waiting { trigger: Trigger::Signal { key: key.clone(), unchecked_since: None }, ..waiting.clone() })
        }
        _ => Due::NotYet,
    }
}

fn go_on(setup: &Setup, record: &Record, call: Call, now: Now) -> Option<Transition> {
    if let Some(delegation) = &call.delegation {
        let has_files = call.files.is_empty() || delegation.only_polls();
        (has_files && has_peers(setup, &call) && now.time < delegation.expires).then_some(())?;
        let mut next = Transition::from(Change::after(record, now));
        advance(setup, &mut next, call, record.phase.on_expiry().cloned(), true);
        return Some(next);
    }
    let (job, mut next) = (Job::of_stored(setup, record, call)?.ok()?, Transition::from(Change::after(record, now)));
    // If the task has a delegation, this call is that of its deadline.
    next.change.cancel_peers();
    let effect = job.call.effect(now);
    begin_step(setup, &mut next, job, effect, None);
    Some(next)
}

fn expire(setup: &Setup, record: &Record, (expires, on_expiry): (Timestamp, Option<&Call>), now: Now) -> Due {
    let is_pause = record.paused().is_some();
    match on_expiry.map(|call| go_on(setup, record, call.clone(), now)) {
        Some(Some(mut next)) => {
            if is_pause {
                (next.change.record.counts.has_missed_deadline, next.change.record.answered_by) = (true, None);
            }
            Due::Now(next)
        }
        Some(None) if now.time < expires + setup.pause_ttl => Due::Stranded,
        _ => {
            let mut change = Change::after(record, now);
            let cause = if is_pause { "its pause got no answer in time" } else { "its wait did not end in time" };
            change.cancel(Why::Expired, Some(&format!("The task was canceled because {cause}.")));
            Due::Now(change.into())
        }
    }
}

/// Settles a step that no server is running any more. `last_call` is the last in the task's log.
pub fn cut_off(setup: &Setup, record: &Record, last_call: Option<Call>, now: Now) -> Option<Transition> {
    let running = record.running()?;
    let mut next = Transition::from(Change::after(record, now));
    if let Some(call) = running.call.as_deref().filter(|_| running.stage == Stage::Delegate) {
        advance(setup, &mut next, call.clone(), record.phase.on_expiry().cloned(), false);
        return Some(next);
    }
    next.change.add_stage_evidence(Outcome::Failed);
    let mut call =
        running.call.as_deref().cloned().or(last_call).filter(|_| running.is_repeatable && running.runs < MOST_RUNS);
    if let Some(mut call) = call.take_if(|call| call.arguments_digest.is_some() && running.stage == Stage::Budget) {
        call.unsettled_charge.get_or_insert(running.effect);
        pause(setup, &mut next.change, call, Ask::new(PauseKind::Budget, "The server stopped before the step began."));
        return Some(next);
    }
    let job = call.and_then(|call| Job::of_stored(setup, record, call)?.ok());
    // A step that was still being charged has not begun.
    match job.filter(|job| job.terms.idempotent || running.stage == Stage::Budget) {
        Some(job) => begin_step(setup, &mut next, job, running.effect, None),
        None => {
            next.change.abandon_while(Why::Interrupted, false);
            let message = "The step was cut off before it finished. It may or may not have had its effect.";
            next.change.fail(TaskState::Failed, Failure::new("interrupted", message));
        }
    }
    Some(next)
}

pub fn cancel(record: &Record, actor: &Actor, now: Now) -> Result<Transition> {
    if record.state.is_terminal() {
        return Err(
            ErrorKind::TaskNotCancelable.because(format!("The task has already ended in {}.", record.state.as_str()))
        );
    }
    let mut change = Change::after(record, now);
    change.cancel_by(canceler(record, actor).as_deref(), Why::Canceled, None);
    Ok(change.into())
}

/// `stand_in` takes the place of a record that cannot be read.
pub fn cancel_damaged(stand_in: &Record, actor: &Actor, is_running: bool, now: Now) -> Transition {
    let mut change = Change::after(stand_in, now);
    change.abandon_while(Why::Canceled, is_running);
    let reason = "The task was canceled. What was stored of it is damaged, so a step of it may have run.";
    change.cancel_by(canceler(stand_in, actor).as_deref(), Why::Canceled, Some(reason));
    change.into()
}

/// The actor as evidence names it, unless it is the task's owner.
fn canceler(record: &Record, actor: &Actor) -> Option<String> {
    let is_owner =
        matches!(actor, Actor::Caller(caller) | Actor::Operator(caller) if caller.key() == record.owner.key());
    (!is_owner).then(|| actor.as_answerer().to_string())
}
