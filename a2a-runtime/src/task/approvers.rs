//! What is stored so that each approver sees no more and no less of a task than it may.

use super::{field, format};
use crate::protocol::{TaskState, Timestamp};
use crate::store::{Filter, Item, ItemKind, Whose};
use minicbor::{Decode, Encode};
use sha2::{Digest, Sha256};
use std::ops::RangeInclusive;
use uuid::Uuid;

/// An approver's answer, which that approver can still see.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct PastAnswer {
    #[n(0)]
    pub by: String,
    /// The effect id of the pause.
    #[cbor(n(1), with = "field")]
    pub effect: Uuid,
    /// When the message was accepted, as its receipt says.
    #[cbor(n(2), with = "field")]
    pub at: Timestamp,
    /// `None` if the pause was no approval.
    #[n(3)]
    pub granted: Option<bool>,
    /// The state in which it left the task.
    #[cbor(n(4), with = "field")]
    pub state: TaskState,
}

/// A pause that a caller is shut out of. A store finds pauses by their scope alone, so lists leave these out by hand.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct ShutOut {
    #[cbor(n(0), with = "minicbor::bytes")]
    pub waits_for: Vec<u8>,
    #[n(1)]
    pub context: String,
    #[cbor(n(2), with = "field")]
    pub since: Timestamp,
}

impl ShutOut {
    /// `pause` is the pause's effect id.
    pub fn item(&self, caller: &str, task: Uuid, pause: Uuid) -> Item {
        let body = format::encode(self);
        Item { kind: ItemKind::SHUT_OUT, key: key(caller, pause), task: Some(task), revision: 1, due: None, body }
    }

    /// All keys of one caller.
    pub fn keys(caller: &str) -> RangeInclusive<Vec<u8>> {
        key(caller, Uuid::nil())..=key(caller, Uuid::max())
    }

    /// Whether a store finds the pause's task by this filter.
    pub fn is_found_by(&self, filter: &Filter) -> bool {
        matches!(&filter.whose, Whose::Waiting { key, .. } if *key == self.waits_for)
            && filter.context.as_ref().is_none_or(|context| context == self.context.as_bytes())
            && filter.since.is_none_or(|since| since <= self.since)
    }
}

/// The key of an item that is about one caller and one pause.
pub fn key(caller: &str, pause: Uuid) -> Vec<u8> {
    [&Sha256::digest(caller)[..], pause.as_bytes()].concat()
}
