//! One line for each pause, decision, retry, cancel and failure that has been committed.
//!
//! A line has ids and the names of methods. It never has a message, a context's id or a signal's key.

use crate::agent::caller::Who;
use crate::protocol::{Failure, Message, Outcome, Stage, TaskState};
use crate::task::change::NextVersion;
use crate::task::entry::{Entry, EvidenceEntry, Json, Lane};
use crate::task::overview::WaitKind;
use crate::task::phase::Phase;
use tracing::field::display;
use tracing::info;

pub fn committed(next: &NextVersion) {
    let (record, task, mut canceled_by) = (&next.record, next.record.id, None);
    for entry in next.names_someone.then(|| entries(next, Lane::Evidence)).into_iter().flatten() {
        match entry {
            Entry::Evidence(EvidenceEntry { stage: Stage::Cancel, by, .. }) => canceled_by = by,
            Entry::Evidence(EvidenceEntry { stage: Stage::Approval, by: Some(by), outcome, step, effect, .. }) => {
                let decision = if outcome == Outcome::Denied { "denied" } else { "granted" };
                info!(%task, %effect, method = step, decision, by, "a pause was decided");
            }
            _ => {}
        }
    }
    let (skill, effect) = (record.skill.as_deref(), next.effect_before.map(display));
    match (&record.phase, record.state) {
        (Phase::Paused(paused), _) => {
            let (method, kind) = (paused.call.target.name(), WaitKind::Pause(paused.kind));
            let scope = if let Who::Scope(scope) = &paused.who { Some(scope) } else { None };
            info!(%task, effect = %paused.effect, method, kind = kind.name(), scope, "the task paused");
        }
        (Phase::Waiting(waiting), _) => {
            if let (Some(retries), Some(at)) = (waiting.call.retries, record.phase.wake()) {
                let (method, failures) = (waiting.call.target.name(), retries.failures);
                info!(%task, effect, method, failures, %at, "the step will be tried again");
            }
        }
        (_, TaskState::Canceled) => {
            // Only the runtime gives a cancel a reason, as when a pause expires.
            let reason =
                status(next).and_then(|(message, _)| Some(message?.read::<Message>().ok()?.text()?.into_owned()));
            info!(%task, effect, skill, by = canceled_by, reason, "the task was canceled");
        }
        (_, TaskState::Failed | TaskState::Rejected) => {
            let code = status(next).and_then(|(_, failure)| Some(failure?.read::<Failure>().ok()?.code));
            info!(%task, effect, skill, code, "the task failed");
        }
        _ => {}
    }
}

/// The message and the failure of the last status.
fn status(next: &NextVersion) -> Option<(Option<Json<'_>>, Option<Json<'_>>)> {
    let Entry::Status { message, failure, .. } = entries(next, Lane::Messages).last()? else { return None };
    Some((message, failure))
}

fn entries(next: &NextVersion, lane: Lane) -> impl Iterator<Item = Entry<'_>> {
    next.added.frames().filter(move |frame| frame.lane == lane as u8).filter_map(|frame| frame.entry().ok()?)
}
