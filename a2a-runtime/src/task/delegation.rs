//! What is stored of calls to other agents.
//!
//! A [`Delegation`] is part of the call that waits for it. That call's `answer` is a list with a slot for each leg, so that
//! the files in those are stored as all others are. What a slot holds depends on its leg's [`LegState`].

use super::{field, format};
use crate::agent::caller::Who;
use crate::protocol::Timestamp;
use crate::store::{Item, ItemKind};
use minicbor::{Decode, Encode};
use uuid::Uuid;

/// The key in a message's metadata that says how many delegations have led to it.
pub const DEPTH: &str = "delegationDepth";

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Delegation {
    #[n(0)]
    pub legs: Vec<Leg>,
    /// Who may answer the peers' questions, if those are passed on.
    #[cbor(n(1), with = "field")]
    pub relay: Option<Who>,
    #[cbor(n(2), with = "field")]
    pub expires: Timestamp,
    /// What the task's status says meanwhile.
    #[n(3)]
    pub status: String,
}

/// One call of one peer.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Leg {
    /// The host's name for the peer.
    #[n(0)]
    pub peer: String,
    /// The id of its first message, and of its context at the peer.
    #[cbor(n(1), with = "field")]
    pub id: Uuid,
    #[n(2)]
    pub state: LegState,
    /// The peer's task and its context, once they are known.
    #[n(3)]
    pub task: Option<(String, String)>,
    #[n(4)]
    pub may_repeat: bool,
    /// When it came to its state. The longer ago that is, the less often the peer is asked.
    #[cbor(n(5), with = "field")]
    pub since: Timestamp,
    #[cbor(n(6), with = "field")]
    pub next_visit: Timestamp,
    /// The mark of the pause that it last answered, which a peer may still show for a moment.
    #[n(7)]
    pub answered: Option<String>,
    /// What the peer said to that answer, if it replied with no task. It is shown before the next question.
    #[n(8)]
    pub remark: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum LegState {
    /// Its slot is a message, which has not reached the peer.
    #[n(0)]
    Unsent,
    /// Its slot is a message, which may have.
    #[n(1)]
    InDoubt,
    /// The peer has the task.
    #[n(2)]
    Working,
    /// Its slot is the peer's paused task.
    #[n(3)]
    Asking,
    /// Its slot is how it ended.
    #[n(4)]
    Ended,
}

impl Leg {
    pub fn has_message(&self) -> bool {
        matches!(self.state, LegState::Unsent | LegState::InDoubt)
    }

    /// When its peer must next be called, if at all.
    pub fn visit_at(&self) -> Option<Timestamp> {
        (self.has_message() || self.state == LegState::Working).then_some(self.next_visit)
    }

    pub fn task_id(&self) -> Option<&str> {
        self.task.as_ref().map(|(id, _)| &**id)
    }

    /// The item that has its peer's task canceled. `None` if there can be no such task, or that has ended.
    pub fn cancel_item(&self, task: Uuid, now: Timestamp) -> Option<Item> {
        let may_be_open = self.state != LegState::Ended && (self.task.is_some() || self.state == LegState::InDoubt);
        let peer_task = self.task_id().map(Into::into);
        let cancel = PeerCancel { peer: self.peer.clone(), context: self.id, task: peer_task, since: now };
        // A visit that was under way may learn the task's id after a cancel has been stored without it.
        let key = [task.as_bytes(), &self.id.as_bytes()[..], &[self.task.is_some().into()]].concat();
        let (kind, body) = (ItemKind::PEER_CANCEL, format::encode(&cancel));
        may_be_open.then_some(Item { kind, key, task: Some(task), revision: 1, due: Some(now), body })
    }
}

impl Delegation {
    /// The place of the leg whose question is put next.
    pub fn asking(&self) -> Option<usize> {
        self.legs.iter().position(|leg| leg.state == LegState::Asking)
    }

    /// Whether all that it can do next is to ask peers how their tasks stand. That needs none of the call's files.
    pub fn only_polls(&self) -> bool {
        self.legs.iter().any(|leg| leg.state == LegState::Working)
            && !self.legs.iter().any(|leg| leg.has_message() || leg.state == LegState::Asking)
    }
}

/// A peer's task that nobody waits for any more.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct PeerCancel {
    #[n(0)]
    pub peer: String,
    #[cbor(n(1), with = "field")]
    pub context: Uuid,
    /// If its id is not known, it is looked for in the context.
    #[n(2)]
    pub task: Option<String>,
    #[cbor(n(3), with = "field")]
    pub since: Timestamp,
}
