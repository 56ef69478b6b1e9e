//! What the machine is given beside a task: the server's setup, and a caller's message.

use crate::agent::caller::Caller;
use crate::agent::contract::Skill;
use crate::input::Losses;
use crate::input::answer::Question;
use crate::input::catalog::Catalog;
use crate::input::choice::{Chooser, Rules};
use crate::input::relayed::Relayed;
use crate::limits::Limits;
use crate::protocol::{Message, Metadata};
use crate::task::phase::Paused;
use crate::task::record::Record;
use std::collections::BTreeSet;
use std::time::Duration;

/// All that decides a transition and is the same for every task.
pub struct Setup {
    pub catalog: Catalog,
    pub limits: Limits,
    pub pause_ttl: Duration,
    pub has_budget: bool,
    pub model: Option<ModelTerms>,
    pub chooser: Option<Chooser>,
    /// The names of the agents that tasks may delegate to.
    pub peers: BTreeSet<String>,
    /// Signs the context ids that the server issues.
    pub secret: [u8; 32],
    /// Whether anonymous callers may be strangers to each other.
    pub is_public: bool,
    /// The scope whose holders may read and cancel every task.
    pub operators: Option<String>,
}

#[derive(Clone, Copy)]
pub struct ModelTerms {
    pub max_turns: u32,
    pub turn_cost: u64,
}

/// A message that is well formed, with what its request says beside it.
#[derive(Default)]
pub struct Sending {
    pub message: Message,
    pub metadata: Metadata,
    pub output_modes: Vec<String>,
    /// Whether the request activates the structured-input extension.
    pub structured_input: bool,
    /// What was lost as the request's JSON was parsed.
    pub losses: Losses,
}

impl Setup {
    pub fn skill_of(&self, record: &Record) -> Option<&Skill> {
        self.catalog.skill(record.skill.as_ref()?)
    }

    pub fn is_operator(&self, caller: &Caller) -> bool {
        self.operators.as_ref().is_some_and(|scope| caller.may_approve(scope))
    }

    pub fn has_room_for_messages(&self, record: &Record) -> bool {
        record.counts.messages < self.limits.messages_per_task
            && record.counts.history_bytes.saturating_sub(record.counts.attached_bytes) <= self.limits.history_bytes
    }

    /// The rules by which a message chooses its skill.
    pub fn rules<'a>(&'a self, caller: &'a Caller, sending: &'a Sending) -> Rules<'a> {
        Rules {
            catalog: &self.catalog,
            caller,
            chooser: self.chooser.as_ref(),
            has_model: self.model.is_some(),
            limits: &self.limits,
            losses: &sending.losses,
        }
    }

    /// The rules by which a message answers a pause.
    pub fn question<'a>(&'a self, paused: &Paused, relayed: Option<&'a Relayed>, sending: &'a Sending) -> Question<'a> {
        Question {
            kind: paused.kind,
            callable: relayed.map(|relayed| &relayed.callable).or_else(|| self.catalog.callable(&paused.call.target)),
            has_draft: paused.holds_up_review(),
            needs_replay: paused.needs_replay(),
            limits: &self.limits,
            losses: &sending.losses,
        }
    }
}
