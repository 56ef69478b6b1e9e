//! What a task is doing. One that is neither running nor ended is a stored call, and something that lets that go on.

use super::call::{Call, Target};
use super::delegation::Delegation;
use super::field;
use crate::agent::caller::{Caller, Who};
use crate::protocol::{PauseKind, Stage, Timestamp};
use minicbor::{Decode, Encode};
use serde_json::Value;
use std::sync::Arc;
use uuid::Uuid;

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Phase {
    #[n(0)]
    Ended,
    #[n(1)]
    Running(#[n(0)] Running),
    #[n(2)]
    Paused(#[cbor(n(0), with = "field")] Arc<Paused>),
    #[n(3)]
    Waiting(#[cbor(n(0), with = "field")] Arc<Waiting>),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Running {
    #[n(0)]
    pub step: String,
    #[cbor(n(1), with = "field")]
    pub stage: Stage,
    #[cbor(n(2), with = "field")]
    pub effect: Uuid,
    /// How often it was started.
    #[n(3)]
    pub runs: u32,
    /// Whether its call is stored, so that it can start again after a crash.
    #[n(4)]
    pub is_repeatable: bool,
    /// That call, unless it is the last in the log. It is here if it has files, or follows another step, so that the log does not grow.
    #[cbor(n(5), with = "field")]
    pub call: Option<Arc<Call>>,
    /// During a visit to peers, the call of the delegation's deadline.
    #[cbor(n(6), with = "field")]
    pub on_expiry: Option<Arc<Call>>,
}

/// Every kind of pause is a stored call, and a rule for who may let it go on.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Paused {
    #[cbor(n(0), with = "field")]
    pub kind: PauseKind,
    #[cbor(n(1), with = "field")]
    pub effect: Uuid,
    #[cbor(n(2), with = "field")]
    pub expires: Timestamp,
    #[cbor(n(3), with = "field")]
    pub who: Who,
    #[n(4)]
    pub call: Call,
    /// Whether a grant must name this pause, because a late one for an earlier pause could land on it.
    #[n(5)]
    pub must_be_named: bool,
    /// The call of its deadline. With none, the task is canceled when it expires.
    #[n(6)]
    pub on_expiry: Option<Call>,
}

impl Paused {
    pub fn shuts_out(&self, caller: &Caller) -> bool {
        self.call.except.iter().any(|id| caller.id() == Some(id))
    }

    /// Whether a caller who does not own the task may see the pause, and answer it.
    pub fn waits_for(&self, caller: &Caller) -> bool {
        self.who.means_approver(caller) && !self.shuts_out(caller)
    }

    /// Whether the next round of a review waits for its budget, so that the last draft still stands.
    pub fn holds_up_review(&self) -> bool {
        self.kind == PauseKind::Budget && self.call.revises && self.call.own_effect.is_none()
    }

    /// Whether an answer that lets the call go on must bring its arguments again.
    pub fn needs_replay(&self) -> bool {
        self.call.arguments_digest.is_some()
    }

    /// Whether the answer takes the place of the call's fields, as feedback to a `review` skill does.
    pub fn answer_is_arguments(&self) -> bool {
        matches!((&self.call.target, self.kind), (Target::Skill(_), PauseKind::Review))
    }
}

/// A stored call that goes on without an answer. Callers see the task as working.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Waiting {
    #[n(0)]
    pub call: Call,
    #[n(1)]
    pub trigger: Trigger,
    /// With no deadline, a wait for a time gets this far only if no build can run its call.
    #[cbor(n(2), with = "field")]
    pub expires: Timestamp,
    /// The call of its deadline. With none, the task is canceled when it expires.
    #[n(3)]
    pub on_expiry: Option<Call>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Trigger {
    #[n(0)]
    Time(#[cbor(n(0), with = "field")] Timestamp),
    #[n(1)]
    Signal {
        #[n(0)]
        key: String,
        /// When the wait began, until a server has looked whether the signal was set before that.
        #[cbor(n(1), with = "field")]
        unchecked_since: Option<Timestamp>,
    },
}

impl Phase {
    /// When a server must next look at the task.
    pub fn wake(&self) -> Option<Timestamp> {
        match self {
            Self::Ended | Self::Running(_) => None,
            Self::Paused(paused) => Some(paused.expires),
            Self::Waiting(waiting) => Some(match waiting.trigger {
                Trigger::Time(time) | Trigger::Signal { unchecked_since: Some(time), .. } => time.min(waiting.expires),
                Trigger::Signal { unchecked_since: None, .. } => waiting.expires,
            }),
        }
    }

    /// When its timer or its deadline goes off.
    pub fn timer(&self) -> Option<Timestamp> {
        match self {
            Self::Waiting(waiting) if self.signal().is_some() => Some(waiting.expires),
            _ => self.wake(),
        }
    }

    /// The effect id of its step or its pause, or of the step that it will try again.
    pub fn effect(&self) -> Option<Uuid> {
        match self {
            Self::Ended => None,
            Self::Running(running) => Some(running.effect),
            Self::Paused(paused) => Some(paused.effect),
            Self::Waiting(waiting) => waiting.call.own_effect,
        }
    }

    /// The calls that it has stored.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let (call, on_expiry) = match self {
            Self::Ended => (None, None),
            Self::Running(running) => (running.call.as_deref(), running.on_expiry.as_deref()),
            Self::Paused(paused) => (Some(&paused.call), paused.on_expiry.as_ref()),
            Self::Waiting(waiting) => (Some(&waiting.call), waiting.on_expiry.as_ref()),
        };
        call.into_iter().chain(on_expiry)
    }

    pub fn delegation(&self) -> Option<&Delegation> {
        self.calls().next()?.delegation.as_deref()
    }

    /// The call of its deadline.
    pub fn on_expiry(&self) -> Option<&Call> {
        self.calls().nth(1)
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut Call> {
        let (call, on_expiry) = match self {
            Self::Ended => (None, None),
            Self::Running(running) => {
                (running.call.as_mut().map(Arc::make_mut), running.on_expiry.as_mut().map(Arc::make_mut))
            }
            Self::Paused(paused) => {
                let Paused { call, on_expiry, .. } = Arc::make_mut(paused);
                (Some(call), on_expiry.as_mut())
            }
            Self::Waiting(waiting) => {
                let Waiting { call, on_expiry, .. } = Arc::make_mut(waiting);
                (Some(call), on_expiry.as_mut())
            }
        };
        call.into_iter().chain(on_expiry)
    }

    /// The same phase, with calls that only name their methods.
    pub(super) fn without_contents(&self) -> Self {
        let empty = |call: &Call| Call::new(call.target.clone(), Value::Null, call.message);
        match self {
            Self::Ended => Self::Ended,
            Self::Running(running) => Self::Running(Running { call: None, on_expiry: None, ..running.clone() }),
            Self::Paused(paused) => Self::Paused(
                Paused { call: empty(&paused.call), who: paused.who.clone(), on_expiry: None, ..**paused }.into(),
            ),
            Self::Waiting(waiting) => {
                let (call, trigger) = (empty(&waiting.call), waiting.trigger.clone());
                Self::Waiting(Waiting { call, trigger, on_expiry: None, ..**waiting }.into())
            }
        }
    }

    /// The key of the signal that the task waits for.
    pub fn signal(&self) -> Option<&str> {
        let Self::Waiting(waiting) = self else { return None };
        if let Trigger::Signal { key, .. } = &waiting.trigger { Some(key) } else { None }
    }
}
