//! A task waits for other agents.
//!
//! Each exchange with them is a *visit*: a short step of the runtime's own, which is on record before it starts like any
//! other. Between visits the task waits for a time, or is paused at a peer's question. A visit adds nothing to the log
//! unless it brings news, so a delegation can last for weeks.

use super::begin::begin_step;
use super::onward::Expiry;
use super::pause::{Ask, pause};
use super::{Job, Setup, Transition, wait};
use crate::agent::caller::Who;
use crate::agent::peer_call::UntypedCall;
use crate::agent::peer_result::{PeerEnding, PeerError, PeerErrorKind};
use crate::input::relayed::Relayed;
use crate::protocol::{Failure, Message, Outcome, Part, Role, Stage, Task, Timestamp};
use crate::task::call::Call;
use crate::task::change::Change;
use crate::task::delegation::{DEPTH, Delegation, Leg, LegState};
use crate::task::ids::leg_id;
use crate::task::phase::{Phase, Running, Trigger, Waiting};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

/// No peer is called while a question is open, so a question waits this long for the other legs' messages to go out.
const MESSAGES_FIRST: Duration = Duration::from_secs(10);

/// What a step has asked to delegate.
pub struct Request {
    pub calls: Vec<UntypedCall>,
    pub deadline: Option<Expiry>,
    pub status: Option<String>,
}

/// `call` takes the results, and its `who` may answer the peers' questions.
pub(super) fn start(
    setup: &Setup,
    next: &mut Transition,
    mut call: Call,
    request: Request,
    may_begin: bool,
) -> Result<(), Failure> {
    let most = setup.limits.calls_per_delegation;
    if request.calls.len() > most {
        return Err(Failure::new("too_large", format!("The step passed the limit of {most} calls in one delegation.")));
    }
    let legs =
        request.calls.into_iter().enumerate().map(|(place, peer_call)| leg(setup, &next.change, place, peer_call));
    let (legs, slots): (Vec<_>, Vec<_>) = legs.collect::<Result<_, _>>().map_err(|cause| next.internal(cause))?;
    let expiry = request.deadline.unwrap_or_else(|| Expiry::by_default(setup, next.change.now.time));
    let status = request.status.unwrap_or_else(|| "Waiting for another agent.".into());
    let delegation = Delegation { legs, relay: call.who.take(), expires: expiry.at, status };
    next.change.add_stage_evidence(Outcome::Ok);
    for leg in delegation.legs.iter().filter(|leg| leg.state == LegState::Ended) {
        next.change.add_leg_evidence(call.target.name(), leg, Outcome::Failed);
    }
    next.change.record.progress = None;
    (call.delegation, call.answer) = (Some(delegation.into()), slots.into());
    advance(setup, next, call, expiry.call, may_begin);
    Ok(())
}

/// A leg, and its slot.
fn leg(setup: &Setup, change: &Change, place: usize, call: UntypedCall) -> Result<(Leg, Value), String> {
    let (UntypedCall { peer, message, may_repeat }, now) = (call, change.now.time);
    if !setup.peers.contains(&peer) {
        return Err(format!("there is no peer {peer:?}: name one with `.to(…)`, and add it with `Server::peer`"));
    }
    let mut message =
        message.map_err(|cause| format!("the arguments for `{peer}` cannot be written as JSON: {cause}"))?;
    let id = leg_id(change.record.running().map(|running| running.effect).unwrap_or_default(), place);
    let leg = Leg {
        peer,
        id,
        state: LegState::Unsent,
        task: None,
        may_repeat,
        since: now,
        next_visit: now,
        answered: None,
        remark: None,
    };
    let (depth, most) = (change.record.counts.depth.saturating_add(1), setup.limits.delegation_depth);
    if depth > most {
        let problem = format!(
            "The chain of delegations has reached its limit of {most}, so agents may be calling each other in a loop."
        );
        return Ok((
            Leg { state: LegState::Ended, ..leg },
            json!(PeerEnding::Error(PeerError::new(PeerErrorKind::TooDeep, problem))),
        ));
    }
    message.metadata.insert(DEPTH.into(), depth.into());
    Ok((leg, json!(Message { message_id: id.into(), context_id: Some(id.into()), role: Role::User, ..message })))
}

/// Says that the task waits, unless it has said so. A peer that replies at once makes no wait.
fn report(change: &mut Change, call: &Call) {
    if let (None, Some(delegation)) = (&change.record.progress, &call.delegation) {
        wait::report(change, delegation.status.clone(), json!({"kind": "delegation"}), Some(delegation.expires));
    }
}

/// Takes a call that waits for a delegation to whatever is next: its method, a visit, a question or a wait.
pub(super) fn advance(setup: &Setup, next: &mut Transition, mut call: Call, on_expiry: Option<Call>, may_begin: bool) {
    let (now, Some(delegation)) = (next.change.now.time, &call.delegation) else { return };
    let (expires, next_visit) = (delegation.expires, delegation.legs.iter().filter_map(Leg::visit_at).min());
    // A call that lacks its files gets them back when it is woken.
    let may_go_on = may_begin && (call.files.is_empty() || delegation.only_polls());
    let is_over = delegation.legs.iter().all(|leg| leg.state == LegState::Ended);
    let is_sending = |leg: &Leg| leg.has_message() && (leg.next_visit <= now || now < leg.since + MESSAGES_FIRST);
    let asking = delegation.asking().filter(|_| !delegation.legs.iter().any(is_sending));
    let wake = match (asking, next_visit) {
        _ if is_over => {
            call.delegation = None;
            if let Some(Ok(job)) = may_go_on.then(|| Job::of_stored_method(setup, call.clone())).flatten() {
                return begin_step(setup, next, job, call.effect(next.change.now), None);
            }
            // The results came first, so they go on even if the deadline passes before the task is woken.
            now.min(expires)
        }
        _ if expires <= now => Timestamp::from_micros(i64::MAX),
        (Some(place), _) if may_go_on => return ask(setup, &mut next.change, call, place, on_expiry),
        (_, Some(time)) if may_go_on && time <= now => {
            if delegation.only_polls() {
                report(&mut next.change, &call);
            }
            return begin_visit(next, call, on_expiry);
        }
        (None, Some(time)) => time,
        _ => now,
    };
    report(&mut next.change, &call);
    next.change.record.phase =
        Phase::Waiting(Arc::new(Waiting { call, trigger: Trigger::Time(wake), expires, on_expiry }));
}

fn begin_visit(next: &mut Transition, call: Call, on_expiry: Option<Call>) {
    // If the visit is cut off, nobody knows whether its messages have gone out.
    let (mut if_cut_off, now) = (call.clone(), next.change.now.time);
    let legs = if_cut_off.delegation.iter_mut().flat_map(|delegation| &mut delegation.legs);
    legs.filter(|leg| leg.has_message() && leg.next_visit <= now).for_each(|leg| leg.state = LegState::InDoubt);
    next.change.record.phase = Phase::Running(Running {
        step: call.target.name().into(),
        stage: Stage::Delegate,
        effect: next.change.now.new_id(),
        runs: 1,
        is_repeatable: true,
        call: Some(if_cut_off.into()),
        on_expiry: on_expiry.map(Arc::new),
    });
    next.job = Some(Job::of_visit(call, now).into());
}

/// The question of a call's leg that is asking.
pub(super) fn question_of(call: &Call) -> Option<Relayed> {
    Relayed::of(&Task::deserialize(&call.answer[call.delegation.as_ref()?.asking()?]).ok()?)
}

/// Pauses at the question of the leg in this place.
fn ask(setup: &Setup, change: &mut Change, mut call: Call, place: usize, on_expiry: Option<Call>) {
    let (Some(relayed), Some(delegation)) = (question_of(&call), &call.delegation) else {
        return change.fail_step(Failure::new("internal", "What is stored of a peer's question cannot be read."));
    };
    let (peer, deadline) =
        (delegation.legs[place].peer.clone(), Some(Expiry { at: delegation.expires, call: on_expiry }));
    let question = match &delegation.legs[place].remark {
        Some(remark) => format!("{remark}\n\n{}", relayed.question()),
        None => relayed.question().into(),
    };
    call.who = match &delegation.relay {
        Some(Who::Caller) if relayed.pause.is_for_person => Some(Who::Person),
        relay => relay.clone(),
    };
    let shown = relayed.pause.shown.iter().map(|data| Part::data(data.clone()).typed("application/json"));
    let shown = shown.chain(relayed.pause.files.iter().cloned().map(Part::from)).collect();
    let ask = Ask { deadline, shown, peer: Some((&peer, &relayed.callable)), ..Ask::new(relayed.kind, &question) };
    pause(setup, change, call, ask);
}
