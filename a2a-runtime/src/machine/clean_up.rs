//! A step registers a clean-up, and an owed one is started or ends.

use super::onward::stored_call;
use super::retry::next_try;
use super::step::{Ended, timed_out};
use super::{Job, Setup, Transition};
use crate::agent::contract::Takes;
use crate::agent::step::{Ending, Resumption};
use crate::protocol::{Failure, Timestamp};
use crate::store::Edit;
use crate::task::call::Call;
use crate::task::clean_up::{self, CleanUp, Owed};
use crate::task::format;
use crate::task::ids::clean_up_id;
use std::time::Duration;

/// For a clean-up whose method has no `retry_for`.
const RETRY_FOR: Duration = Duration::from_secs(24 * 60 * 60);
/// How often a clean-up that is past its retries may be cut off, so that one which kills the server cannot do so for ever.
const MOST_UNFINISHED_RUNS: u32 = 3;

/// `running` is the call of the step that registers it.
pub(super) fn register(
    setup: &Setup,
    next: &mut Transition,
    running: &Call,
    (clean_up, repeats): (Resumption, usize),
) -> Result<(), Failure> {
    let call = stored_call(setup, clean_up, Takes::Nothing, running).map_err(|cause| next.internal(cause))?;
    let (record, limits) = (&mut next.change.record, &setup.limits);
    let step = record.running().map(|running| running.effect).unwrap_or_default();
    let effect = clean_up_id(step, call.target.name(), &call.fields, repeats);
    if record.clean_ups.contains(&effect) {
        return Ok(());
    }
    let body = format::encode(&CleanUp { call, step, place: record.clean_ups.len() as u32 });
    let (most, bytes) = (limits.clean_ups_per_call, limits.body_bytes);
    if record.clean_ups.len() >= most || body.len() > bytes {
        let limit = format!("The step passed the limit of {most} clean-ups, of {bytes} bytes each.");
        return Err(Failure::new("too_large", limit));
    }
    record.clean_ups.push(effect);
    let item = clean_up::item(record.id, effect, body);
    next.change.edit(Edit::Insert(item));
    Ok(())
}

/// What to do about the next clean-up that is owed.
pub enum Plan {
    Run(Box<Job>),
    /// This build cannot run it, but another may.
    Leave,
    GiveUp(&'static str),
}

/// `call` is `None` if a newer build has stored it in a form that this one cannot read.
pub fn plan(setup: &Setup, owed: &Owed, call: Option<Call>, now: Timestamp) -> Plan {
    match call.and_then(|call| Job::of_stored_method(setup, call)?.ok()) {
        Some(job) if owed.unfinished_runs >= MOST_UNFINISHED_RUNS && owed.since + retry_for(&job) <= now => {
            Plan::GiveUp("it was cut off each time")
        }
        Some(job) => Plan::Run(job.into()),
        None if now < owed.since + setup.pause_ttl => Plan::Leave,
        None => Plan::GiveUp("its method is gone, or its state has changed"),
    }
}

pub fn retry_for(job: &Job) -> Duration {
    job.terms.retry_for.unwrap_or(RETRY_FOR)
}

/// How one run of a clean-up went. The causes are for the log.
#[derive(Debug, PartialEq)]
pub enum Run {
    Done,
    Failed { cause: String, next_try: Option<Timestamp> },
}

pub fn ended(owed: &mut Owed, retry_for: Duration, ended: Ended, now: Timestamp) -> Run {
    owed.unfinished_runs = 0;
    let cause = match ended {
        Ended::Method(Ending::Failed { failure, .. }) => return Run::Failed { cause: failure.message, next_try: None },
        Ended::Method(Ending::Internal(cause)) => cause,
        Ended::TimedOut(limit) => timed_out(limit).message,
        _ => return Run::Done,
    };
    Run::Failed { cause, next_try: next_try(&mut owed.retries, retry_for, now) }
}
