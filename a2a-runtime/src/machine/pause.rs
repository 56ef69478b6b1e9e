//! A task stops to wait for an answer.

use super::onward::Expiry;
use super::{Setup, question};
use crate::agent::caller::Who;
use crate::input::catalog::Callable;
use crate::protocol::{Outcome, Part, PauseKind, Stage, TaskState};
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
    pub deadline: Option<Expiry>,
    /// What takes the answer, if that is a peer and not the call's own method.
    pub peer: Option<(&'a str, &'a Callable)>,
    /// Data and files that come with the question.
    pub shown: Vec<Part>,
}

impl<'a> Ask<'a> {
    pub fn new(kind: PauseKind, question: &'a str) -> Self {
        Self { kind, question, reason: None, deadline: None, peer: None, shown: Vec::new() }
    }
}

/// Stores a call, which goes on once the pause is answered.
pub fn pause(
    setup: &Setup,
    change: &mut Change,
    call: Call,
    Ask { kind, question, reason, deadline, peer, shown }: Ask,
) {
    change.end_row();
    let callable = peer.map(|(_, callable)| callable).or_else(|| setup.catalog.callable(&call.target));
    let who = match (kind, callable) {
        (PauseKind::Input | PauseKind::Approval | PauseKind::Review, Some(callable)) => {
            call.who.as_ref().unwrap_or(&callable.who).clone()
        }
        _ => Who::Caller,
    };
    let is_for_approver = who.is_approver();
    let counts = &mut change.record.counts;
    let must_be_named = counts.has_missed_deadline || (is_for_approver && counts.scoped_pauses > 0);
    counts.scoped_pauses += u32::from(is_for_approver);
    let Expiry { at: expires, call: on_expiry } =
        deadline.unwrap_or_else(|| Expiry::by_default(setup, change.now.time));
    let effect = change.now.new_id();
    if kind == PauseKind::Approval {
        change.add_evidence(call.target.name(), Stage::Approval, Outcome::Paused, effect, None);
    }
    let paused = Paused { kind, effect, expires, who, call, must_be_named, on_expiry };
    let mut message = question::message(change, &paused, callable, question, reason);
    message.parts.splice(1..1, shown);
    message.metadata.extend(peer.map(|(name, _)| ("peer".into(), name.into())));
    let state = if kind == PauseKind::Auth { TaskState::AuthRequired } else { TaskState::InputRequired };
    change.enter(state, Phase::Paused(Arc::new(paused)), Some(message), None);
}
