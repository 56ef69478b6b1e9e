//! A task stops to wait for a time or a signal.

use super::begin::begin_step;
use super::onward::Expiry;
use super::{Job, Setup, Transition};
use crate::agent::step::Wait;
use crate::protocol::{Failure, Part, Timestamp};
use crate::task::call::Call;
use crate::task::change::Change;
use crate::task::phase::{Phase, Trigger, Waiting};
use crate::task::signal::check_key;
use serde_json::{Value, json};
use std::sync::Arc;

/// What a step has asked to wait for.
pub struct Request {
    pub wait: Wait,
    pub deadline: Option<Expiry>,
    pub status: Option<String>,
}

/// Stores a call, which goes on once the wait is over. If it is over already and `may_begin`, the call begins at once.
pub fn wait(
    setup: &Setup,
    next: &mut Transition,
    call: Call,
    request: Request,
    may_begin: bool,
) -> Result<(), Failure> {
    let (Request { wait, deadline, status }, now) = (request, next.change.now.time);
    let trigger = match wait {
        Wait::After(duration) => Trigger::Time(now + duration),
        Wait::At(time) => Trigger::Time(now.max(time.into())),
        Wait::Signal(key) => {
            check_key(&key).map_err(|problem| next.internal(format!("the key of a signal {problem}")))?;
            Trigger::Signal { key, unchecked_since: Some(now) }
        }
    };
    if may_begin && trigger == Trigger::Time(now) {
        let job = Job::of_stored_method(setup, call).and_then(Result::ok);
        let job = job.ok_or_else(|| next.internal("a state that was just stored does not load"))?;
        let effect = job.call.effect(next.change.now);
        begin_step(setup, next, job, effect, None);
        return Ok(());
    }
    let (kind, from, default_status) = match trigger {
        Trigger::Time(time) => ("time", time, format!("Waiting until {time}.")),
        Trigger::Signal { .. } => ("signal", now, "Waiting for an event.".into()),
    };
    let Expiry { at: expires, call: on_expiry } = deadline.unwrap_or_else(|| Expiry::by_default(setup, from));
    enter(&mut next.change, Waiting { call, trigger, expires, on_expiry }, kind, status.unwrap_or(default_status));
    Ok(())
}

/// Stores a call that has failed, until its next try.
pub fn wait_for_retry(setup: &Setup, change: &mut Change, call: Call, time: Timestamp) {
    let waiting = Waiting { call, trigger: Trigger::Time(time), expires: time + setup.pause_ttl, on_expiry: None };
    enter(change, waiting, "retry", format!("The step failed, and will be tried again at {time}."));
}

/// A signal's key stays out of the status, since whoever knows it may be able to have it set.
fn enter(change: &mut Change, waiting: Waiting, kind: &str, status: String) {
    let (wait, can_expire) = match waiting.trigger {
        Trigger::Time(time) => (json!({"kind": kind, "until": time}), waiting.on_expiry.is_some()),
        Trigger::Signal { .. } => (json!({"kind": kind}), true),
    };
    report(change, status, wait, can_expire.then_some(waiting.expires));
    change.record.phase = Phase::Waiting(Arc::new(waiting));
}

/// Says in the task's status what it waits for.
pub fn report(change: &mut Change, status: String, wait: Value, expires: Option<Timestamp>) {
    let mut message = change.message(vec![Part::text(status)]);
    message.metadata.insert("wait".into(), wait);
    message.metadata.extend(expires.map(|expires| ("expiresAt".into(), json!(expires))));
    change.report_progress(&message);
}
