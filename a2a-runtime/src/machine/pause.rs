//! A task stops to wait for an answer.

use super::onward::Deadline;
use super::{Setup, question};
use crate::agent::caller::Who;
use crate::protocol::{Outcome, PauseKind, Stage, TaskState};
use crate::task::call::Call;
use crate::task::change::Change;
use crate::task::phase::{Paused, Phase};
use std::sync::Arc;

/// What a pause asks.
pub struct Ask<'a> {
    pub kind: PauseKind,
    pub question: &'a str,
    /// For where the kind alone does not say why.
    pub reason: Option<&'a str>,
    pub deadline: Option<Deadline>,
}

impl<'a> Ask<'a> {
    pub fn new(kind: PauseKind, question: &'a str) -> Self {
        Self { kind, question, reason: None, deadline: None }
    }
}

/// Stores a call, which goes on once the pause is answered.
pub fn pause(setup: &Setup, change: &mut Change, call: Call, Ask { kind, question, reason, deadline }: Ask) {
    change.end_row();
    let callable = setup.catalog.callable(&call.target);
    let who = match (kind, callable) {
        (PauseKind::Input | PauseKind::Approval | PauseKind::Review, Some(callable)) => callable.who.clone(),
        _ => Who::Caller,
    };
    let is_scoped = matches!(who, Who::Scope(_));
    let counts = &mut change.record.counts;
    let must_be_named = counts.has_missed_deadline || (is_scoped && counts.scoped_pauses > 0);
    counts.scoped_pauses += u32::from(is_scoped);
    let (lasts, on_expiry) = deadline.map_or((setup.pause_ttl, None), |deadline| (deadline.after, Some(deadline.call)));
    let (effect, expires) = (change.now.new_id(), change.now.time + lasts);
    if kind == PauseKind::Approval {
        change.add_evidence(call.target.name(), Stage::Approval, Outcome::Paused, effect, None);
    }
    let paused = Paused { kind, effect, expires, who, call, must_be_named, on_expiry };
    let message = question::message(change, &paused, callable, question, reason);
    let state = if kind == PauseKind::Auth { TaskState::AuthRequired } else { TaskState::InputRequired };
    change.enter(state, Phase::Paused(Arc::new(paused)), Some(message), None);
}
