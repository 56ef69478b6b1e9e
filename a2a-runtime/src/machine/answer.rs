//! A message answers a pause.

use super::access::{Access, Actor};
use super::begin::begin_step;
use super::delegation::question_of;
use super::job::can_resume;
use super::permission::Attempt;
pub use super::permission::Refusal;
use super::relay::pass_on;
use super::start::keep_output_modes;
use super::{Job, Sending, Setup, Transition, finish, transient};
use crate::agent::abandoned::Why;
use crate::agent::approval::Decision;
use crate::agent::keys::AnswerType;
use crate::input::Problem;
use crate::input::answer::Meaning;
use crate::input::catalog::Callable;
use crate::input::statements::{Statements, replay_in};
use crate::protocol::{Error, ErrorKind, Failure, Metadata, Outcome, PauseKind, Stage, TaskState};
use crate::task::approvers::PastAnswer;
use crate::task::call::{Call, Target};
use crate::task::change::Change;
use crate::task::ids::Now;
use crate::task::record::Record;
use serde_json::{Map, Value, json};
use std::borrow::Cow;
use uuid::Uuid;

/// Every commit writes these again, so only so many are kept.
const MOST_PAST_ANSWERS: usize = 100;

/// `first_met` is the effect id of the pause at which the task stood when the message came. A message that loses a
/// race is held against the task again, and must not answer the next question.
pub fn answer(
    setup: &Setup,
    record: &Record,
    actor: &Actor,
    sending: &Sending,
    first_met: Option<Uuid>,
    now: Now,
) -> Result<Transition, Refusal> {
    let access = actor.access(record)?;
    if let Access::Answered(_) = access {
        return Err(ErrorKind::Unsupported
            .because("You have answered already, and the task does not wait for you.")
            .into());
    }
    if sending.message.context_id.as_ref().is_some_and(|context| *context != record.context) {
        let remedy = "is not the context of that task; leave it out, or send the task's own";
        return Err(Error::invalid("message.contextId", remedy).into());
    }
    let paused = record.paused().ok_or_else(|| takes_no_message(record))?;
    if first_met != Some(paused.effect) {
        return Err(Refusal::Late(Problem::new("another answer came first, and this is a new question")));
    }
    let relayed = question_of(&paused.call);
    let attempt = Attempt { setup, record, paused, actor, access, sending, relayed: relayed.as_ref() };
    let said = Statements::find(&sending.message, paused, sending.structured_input)?;
    let (meaning, reads_as_grant) = understand(&attempt, &said, now)?;

    let (mut next, mut call) = (Transition::from(Change::after(record, now)), paused.call.clone());
    next.change.record.last_grant = reads_as_grant.then_some(now.time);
    if is_kept(&attempt, &meaning) {
        let is_transient = setup.skill_of(record).is_some_and(|skill| skill.transient);
        let mut kept = match paused.needs_replay() || (is_transient && replay_in(&sending.message).is_some()) {
            true => Cow::Owned(transient::placeholder(&sending.message)),
            false => Cow::Borrowed(&sending.message),
        };
        // A step reads referenced tasks with its owner's rights.
        if access == Access::Approver && !kept.reference_task_ids.is_empty() {
            kept.to_mut().reference_task_ids.clear();
        }
        let place = next.change.receive(&kept);
        // A call that was only held up keeps the message that it was made from.
        let is_own_answer = matches!(call.target, Target::Resume(_)) && call.answer.is_null();
        if relayed.is_none() && (matches!(meaning, Meaning::Value(_)) || is_own_answer) {
            call.message = place;
            call.metadata = if access == Access::Owner { sending.metadata.clone() } else { Metadata::new() };
        }
    }
    if let (Actor::Caller(owner), Access::Owner) = (actor, access) {
        next.change.record.owner = owner.clone();
        keep_output_modes(setup, &mut next.change, sending);
    }
    if paused.kind != PauseKind::Budget || (record.answered_by.is_none() && !record.counts.has_missed_deadline) {
        next.change.record.answered_by = Some(actor.as_answerer());
    }
    let granted = if let Meaning::Decision(decision, _) = &meaning { Some(decision.granted) } else { None };
    match meaning {
        // The owner has refused what an approver was asked for, and the peer's question takes no denial.
        Meaning::Decision(..) if relayed.is_some() && paused.kind != PauseKind::Approval => {
            next.change.cancel(Why::Denied, None);
        }
        _ if call.delegation.is_some() && meaning != Meaning::Cancel => {
            // An acceptance or a denial may pass the limit, but not for ever, since a peer could always ask again.
            let has_last_word = record.counts.messages < setup.limits.messages_per_task.saturating_mul(2);
            if !(has_last_word && (meaning == Meaning::Accept || granted == Some(false))) {
                check_room(setup, record)?;
            }
            pass_on(&attempt, &mut next, call, meaning, said.by_person)?;
        }
        _ => apply(&attempt, &mut next, call, meaning)?,
    }
    if let (Actor::Caller(approver), Access::Approver) = (actor, access) {
        let Record { past_answers, state, .. } = &mut *next.change.record;
        past_answers.drain(..past_answers.len().saturating_sub(MOST_PAST_ANSWERS - 1));
        // A later pause is not for this approver to know of.
        let state = if state.is_paused() { TaskState::Working } else { *state };
        past_answers.push(PastAnswer {
            by: approver.key().into(),
            effect: paused.effect,
            at: now.time,
            granted,
            state,
        });
    }
    Ok(next)
}

fn takes_no_message(record: &Record) -> Error {
    ErrorKind::Unsupported.because(if record.state.is_terminal() {
        let advice = "Start a new task in its context, and name this one in `referenceTaskIds`.";
        format!("The task has ended in {} and takes no more messages. {advice}", record.state.as_str())
    } else {
        "The task is working, and takes a message only while it is paused.".into()
    })
}

/// What the message means, if its sender may say so, and whether it would read as a grant.
fn understand(attempt: &Attempt, said: &Statements, now: Now) -> Result<(Meaning, bool), Refusal> {
    let Attempt { setup, paused, access, sending, .. } = *attempt;
    attempt.check_is_no_call()?;
    let question = setup.question(paused, attempt.relayed, sending);
    let as_decision = question.as_decision(said);
    let reads_as_grant = as_decision.as_ref().is_some_and(|decision| decision.granted);
    let meaning = match (as_decision, paused.who.is_approver(), access) {
        // The owner can always refuse, whatever the approver is asked for.
        (Some(denial @ Decision { granted: false, .. }), true, Access::Owner) => Meaning::Decision(denial, Map::new()),
        _ => question.read(said)?.ok_or(Refusal::CannotResume)?,
    };
    if is_kept(attempt, &meaning) {
        attempt.check_file_types()?;
    }
    match meaning {
        Meaning::Cancel if access == Access::Approver => {
            return Err(Problem::new("it is neither an answer nor yours to cancel").into());
        }
        Meaning::Cancel | Meaning::Decision(Decision { granted: false, .. }, _) => {}
        _ => {
            attempt.check_right_to_answer(said, &meaning)?;
            attempt.check_was_read(said, &meaning, reads_as_grant, now.time)?;
        }
    }
    Ok((meaning, reads_as_grant))
}

/// What resumes an `.authorize` is not kept, since it may be a credential that was sent here by mistake.
fn is_kept(attempt: &Attempt, meaning: &Meaning) -> bool {
    attempt.paused.kind != PauseKind::Auth || *meaning == Meaning::Cancel
}

fn apply(attempt: &Attempt, next: &mut Transition, call: Call, meaning: Meaning) -> Result<(), Refusal> {
    let (step, effect, by) =
        (attempt.paused.call.target.name(), attempt.paused.effect, attempt.actor.as_answerer().to_string());
    let sees_denials = attempt.callable().is_some_and(|callable| callable.method.answer_type == AnswerType::Decision);
    let by_another = (attempt.access != Access::Owner).then_some((Outcome::Ok, &*by));
    match meaning {
        Meaning::Cancel => next.change.cancel(Why::Canceled, None),
        Meaning::Accept => {
            next.change.add_evidence(step, Stage::Approval, Outcome::Ok, effect, Some(&by));
            finish::with_draft(attempt.setup, next);
        }
        Meaning::Decision(Decision { granted: false, reason }, _) if !sees_denials => {
            next.change.add_evidence(step, Stage::Approval, Outcome::Denied, effect, Some(&by));
            let reason = reason.map(|reason| format!(" The reason: {reason}")).unwrap_or_default();
            let failure = Failure::new("denied", format!("The approval was denied, so `{step}` did not run.{reason}"));
            next.change.abandon(Why::Denied);
            finish::with_failure(attempt.setup, next, TaskState::Rejected, failure);
        }
        Meaning::Decision(decision, fields) => {
            let mut answer = json!(decision);
            fields.into_iter().for_each(|(name, value)| answer[name] = value);
            let outcome = if decision.granted { Outcome::Ok } else { Outcome::Denied };
            resume(attempt, next, call, Some(answer), Some((outcome, &by)))?;
        }
        Meaning::Value(value) => resume(attempt, next, call, Some(value), by_another)?,
        Meaning::GoOn => resume(attempt, next, call, None, by_another)?,
    }
    Ok(())
}

/// Begins the step that the pause leads to.
fn resume(
    attempt: &Attempt,
    next: &mut Transition,
    mut call: Call,
    answer: Option<Value>,
    answered: Option<(Outcome, &str)>,
) -> Result<(), Refusal> {
    let Attempt { setup, record, paused, .. } = *attempt;
    check_room(setup, record)?;
    match (answer, attempt.callable().filter(|_| matches!(call.target, Target::Resume(_)))) {
        (Some(feedback), _) if paused.answer_is_arguments() => call.fields = feedback,
        (answer, Some(resume)) if call.answer.is_null() => call.answer = resume.as_parameter(answer),
        _ => {}
    }
    call.revises |= paused.kind == PauseKind::Review;
    // A model that has used up its turns gets as many again.
    if let Some(model) =
        setup.model.filter(|_| call.target == Target::Model && next.change.loop_state().turns_left == 0)
    {
        next.change.loop_state().turns_left = model.max_turns;
    }
    let effect = call.own_effect.unwrap_or(paused.effect);
    if paused.needs_replay() {
        begin_step(setup, next, transient::replayed(attempt, call)?, effect, answered);
        return Ok(());
    }
    // A plain approval has a fixed shape, so a failure to decode one is this build's fault, not the caller's.
    let is_callers_value = matches!(paused.kind, PauseKind::Input | PauseKind::Review)
        || (paused.kind == PauseKind::Approval && attempt.callable().is_some_and(Callable::takes_grant_with_fields));
    match Job::of_stored(setup, record, call) {
        Some(Ok(job)) => begin_step(setup, next, job, effect, answered),
        Some(Err(problem)) if is_callers_value && can_resume(setup, record, paused) => return Err(problem.into()),
        _ => return Err(Refusal::CannotResume),
    }
    Ok(())
}

fn check_room(setup: &Setup, record: &Record) -> Result<(), Refusal> {
    if !setup.has_room_for_messages(record) {
        let (most, bytes) = (setup.limits.messages_per_task, setup.limits.history_bytes);
        let limit = format!("The task has reached its limit of {most} messages or {bytes} bytes of them.");
        return Err(ErrorKind::Unsupported.because(format!("{limit} It can only be accepted or canceled.")).into());
    }
    Ok(())
}
