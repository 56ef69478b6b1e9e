//! A step has ended with a continuation, so its task pauses or waits.

use super::job::Ran;
use super::onward::{Expiry, stored_call};
use super::output::{check_artifact_room, count_attached, deliver, described, pass_on_files};
use super::pause::{Ask, pause};
use super::wait::{Request, wait};
use super::{Setup, Transition, delegation};
use crate::agent::caller::Who;
use crate::agent::contract::{OutputKind, Takes};
use crate::agent::keys::AnswerType;
use crate::agent::step::{Onward, Until, Wait};
use crate::protocol::{Failure, File, Metadata, Outcome, PauseKind};
use crate::task::call::Call;
use crate::task::change::Change;
use crate::task::ids::following_id;
use serde_json::Value;

/// With the word before it in a task's head, the longest scope or id still fits a store's index.
const LONGEST_NAME: usize = 1024;

pub fn go_on_later(
    setup: &Setup,
    next: &mut Transition,
    ran: &Ran,
    mut onward: Onward,
    until: Until<Value>,
) -> Result<(), Failure> {
    // The files of stored calls count as they are committed, so a loop that makes new ones is stopped here.
    if !next.change.record.files.is_empty() {
        check_artifact_room(setup, &next.change, 0)?;
    }
    let (shown, status) = (onward.shown.drain(..).collect::<Result<Vec<_>, _>>(), onward.status.take());
    let (call, deadline) =
        stored_calls(setup, ran, &until, onward, &next.change).map_err(|cause| next.internal(cause))?;
    let shown = shown.map_err(|cause| next.internal(format!("a value cannot be shown as JSON: {cause}")))?;
    count_attached(setup, &mut next.change, &shown)?;
    let answer_type = setup.catalog.callable(&call.target).map(|resume| resume.method.answer_type);
    let takes_decision = matches!(answer_type, Some(AnswerType::Approval | AnswerType::Decision));
    let (kind, question) = match until {
        Until::Wait(what) => {
            next.change.add_stage_evidence(Outcome::Ok);
            return wait(setup, next, call, Request { wait: what, deadline, status }, ran.may_go_on);
        }
        Until::Delegation(calls, _) => {
            return delegation::start(
                setup,
                next,
                call,
                delegation::Request { calls, deadline, status },
                ran.may_go_on,
            );
        }
        Until::Review(_) if takes_decision => {
            return Err(next.internal("`.review` passes on feedback, but the resume method takes an approval"));
        }
        Until::Review(draft) => {
            let ask = Ask { deadline, shown, ..Ask::new(PauseKind::Review, "") };
            return offer_draft(setup, &mut next.change, call, (ran.terms.output, draft), ask);
        }
        Until::Answer(question) => (if takes_decision { PauseKind::Approval } else { PauseKind::Input }, question),
        Until::Authorization(instructions) => (PauseKind::Auth, instructions),
    };
    next.change.add_stage_evidence(Outcome::Paused);
    pause(setup, &mut next.change, call, Ask { deadline, shown, ..Ask::new(kind, &question) });
    Ok(())
}

/// The call that goes on, and that of its deadline.
fn stored_calls(
    setup: &Setup,
    ran: &Ran,
    until: &Until<Value>,
    onward: Onward,
    change: &Change,
) -> Result<(Call, Option<Expiry>), String> {
    let takes = match until {
        Until::Wait(Wait::Signal(_)) => Takes::Signal,
        Until::Wait(_) => Takes::Nothing,
        Until::Delegation(_, false) => Takes::PeerResult,
        Until::Delegation(_, true) => Takes::PeerResults,
        _ => Takes::Answer,
    };
    let store = |to, takes| {
        let call = stored_call(setup, to, takes, &ran.call)?;
        let step = change.record.running().filter(|_| takes != Takes::Answer);
        let planned_effect = step.map(|step| following_id(&setup.secret, step.effect, call.target.name()));
        Ok::<_, String>(Call { planned_effect, ..call })
    };
    let mut call = store(onward.to, takes)?;
    (call.who, call.except) = (onward.who.or(onward.relay), onward.except);
    call.except.sort_unstable();
    call.except.dedup();
    let is_guarded = || setup.catalog.callable(&call.target).is_some_and(|resume| resume.who != Who::Caller);
    match (until, &call.who) {
        (_, Some(Who::Scope(name) | Who::Id(name))) if !(1..=LONGEST_NAME).contains(&name.len()) => {
            return Err(format!("the scope or id of whoever may answer must have from 1 to {LONGEST_NAME} bytes"));
        }
        (Until::Authorization(_), who) if is_guarded() || who.is_some() || !call.except.is_empty() => {
            return Err("`.authorize` waits for the task's owner, so it allows no `answered_by` or `.except`".into());
        }
        // An answer brings metadata of its own. The message that ends an `.authorize` is not passed on.
        (Until::Answer(_) | Until::Review(_), _) => call.metadata = Metadata::new(),
        _ => {}
    }
    let expiry =
        |(after, to)| store(to, Takes::Nothing).map(|call| Expiry { at: change.now.time + after, call: Some(call) });
    let deadline = onward.deadline.map(expiry);
    Ok((call, deadline.transpose()?))
}

/// Delivers a draft, and waits for its review. Feedback goes to `revise`. The draft is the question of `ask`.
pub fn offer_draft(
    setup: &Setup,
    change: &mut Change,
    revise: Call,
    (output, draft): (OutputKind, Value),
    mut ask: Ask,
) -> Result<(), Failure> {
    deliver(setup, change, output, &draft)?;
    // An approver sees the question alone, and not the task's artifacts.
    let reviewer = revise.who.as_ref().or(setup.catalog.callable(&revise.target).map(|callable| &callable.who));
    if output == OutputKind::Files && reviewer.is_some_and(Who::is_approver) {
        let files = File::parts_of(&draft).unwrap_or_default();
        count_attached(setup, change, &files)?;
        ask.shown.extend(files);
    }
    let described = described(setup, change, draft.clone());
    let question =
        format!("Please review this draft:\n\n{}", draft.as_str().map_or_else(|| described.to_string(), Into::into));
    if change.record.model.is_some() {
        if output == OutputKind::Files {
            pass_on_files(setup, change, &draft)?;
        }
        change.loop_state().draft = Some(described);
    }
    change.record.counts.drafts += 1;
    change.add_stage_evidence(Outcome::Paused);
    pause(setup, change, revise, Ask { question: &question, ..ask });
    Ok(())
}
