//! What is stored of a signal that has been set.

use super::field;
use crate::protocol::Timestamp;
use minicbor::{Decode, Encode};
use serde_json::Value;

/// With the word before it in a task's head, the longest still fits a store's keys.
const LONGEST_KEY: usize = 1000;

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct SetSignal {
    #[cbor(n(0), with = "field")]
    pub value: Value,
    #[cbor(n(1), with = "field")]
    pub at: Timestamp,
    /// Whether all tasks that were waiting for it have been woken. Its item is due until then, and again to be deleted.
    #[n(2)]
    pub has_woken_all: bool,
}

pub fn check_key(key: &str) -> Result<(), String> {
    let problem = || format!("has {} bytes, but must have from 1 to {LONGEST_KEY}", key.len());
    (1..=LONGEST_KEY).contains(&key.len()).then_some(()).ok_or_else(problem)
}
