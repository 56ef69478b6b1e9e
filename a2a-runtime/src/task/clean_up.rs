//! What is stored of clean-ups. They are items beside their task, so they can go on after it has ended.
//!
//! A [`CleanUp`] is stored when a step registers it. If the skill's call is abandoned, the same commit adds one [`Owed`],
//! which lists all of them and is due until they have run.

use super::call::{Call, Retries};
use super::{field, format};
use crate::agent::abandoned::Why;
use crate::protocol::Timestamp;
use crate::store::{Bytes, Item, ItemKind};
use minicbor::{Decode, Encode};
use std::ops::RangeInclusive;
use std::time::Duration;
use uuid::Uuid;

/// How long other servers leave owed clean-ups alone. A server renews it while it runs one, or while the step is stopping.
pub const LEASE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct CleanUp {
    #[n(0)]
    pub call: Call,
    /// The effect id of the step that registered it.
    #[cbor(n(1), with = "field")]
    pub step: Uuid,
    /// Its place in the record's list, for when that record cannot be read.
    #[n(2)]
    pub place: u32,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Owed {
    /// The effect ids of those that are left. The last one runs next.
    #[cbor(n(0), with = "field")]
    pub left: Vec<Uuid>,
    #[cbor(n(1), with = "field")]
    pub why: Why,
    #[cbor(n(2), with = "field")]
    pub since: Timestamp,
    /// Whether the call's last step may still be running. Its server makes the item due once it has stopped.
    #[n(3)]
    pub waits_for_step: bool,
    /// Those of the next clean-up.
    #[n(4)]
    pub retries: Option<Retries>,
    /// How often in a row the next clean-up was started, and then not heard of.
    #[n(5)]
    pub unfinished_runs: u32,
}

/// The key of a clean-up with this effect id. An [`Owed`] has the key of its oldest clean-up.
pub fn key(task: Uuid, effect: Uuid) -> Vec<u8> {
    [*task.as_bytes(), *effect.as_bytes()].concat()
}

pub fn effect_in(key: &[u8]) -> Option<Uuid> {
    key.last_chunk().copied().map(Uuid::from_bytes)
}

/// All keys of one task.
pub fn keys(task: Uuid) -> RangeInclusive<Vec<u8>> {
    key(task, Uuid::nil())..=key(task, Uuid::max())
}

/// The item of a clean-up. It never changes, so it can be deleted without its body.
pub fn item(task: Uuid, effect: Uuid, body: Bytes) -> Item {
    Item { kind: ItemKind::CLEAN_UP, key: key(task, effect), task: Some(task), revision: 1, due: None, body }
}

impl Owed {
    /// `None` if there are no clean-ups.
    pub fn first_item(task: Uuid, left: Vec<Uuid>, why: Why, since: Timestamp, waits_for_step: bool) -> Option<Item> {
        let (key, due) = (key(task, *left.first()?), Some(if waits_for_step { since + LEASE } else { since }));
        let body = format::encode(&Self { left, why, since, waits_for_step, retries: None, unfinished_runs: 0 });
        Some(Item { kind: ItemKind::OWED_CLEAN_UPS, key, task: Some(task), revision: 1, due, body })
    }
}
