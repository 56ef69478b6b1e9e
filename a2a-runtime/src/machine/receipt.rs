//! How a message is known when it is sent again.
//!
//! A task that accepts a message stores the message's receipt in the same commit. A copy then cannot be committed, and
//! its receipt leads to that task.

use super::Setup;
use super::access::{Actor, may_list};
use crate::protocol::{ErrorKind, Message, Result, Timestamp};
use crate::store::{Bytes, Edit, Item, ItemKind};
use crate::task::ids::{message_digest, receipt_key};
use std::time::Duration;
use uuid::Uuid;

const COPIES_REFUSED_FOR: Duration = Duration::from_secs(10 * 60);
/// The receipt of a message that names its task is made from this much of its digest, which is all that format 1 kept.
const ANSWER_DIGEST_LENGTH: usize = 16;

pub struct Receipt {
    pub key: Vec<u8>,
    /// Whether a stranger may have copied the message from an example, and so must not be shown its task.
    may_be_copied: bool,
    /// The revision of a stored receipt that has lapsed, and that this one takes the place of.
    replaces: Option<i64>,
}

impl Receipt {
    /// `None` if the message cannot be told from another caller's.
    pub fn of(setup: &Setup, actor: &Actor, message: &Message) -> Option<Self> {
        let Actor::Caller(caller) = actor else { return None };
        let receipt = |digest: &[u8], may_be_copied| {
            Some(Self { key: receipt_key(&setup.secret, digest), may_be_copied, replaces: None })
        };
        if message.task_id.is_some() {
            return receipt(
                &message_digest(caller.id().unwrap_or("anonymous"), message, &[])[..ANSWER_DIGEST_LENGTH],
                false,
            );
        }
        if may_list(setup, caller, message.context_id.as_deref()) {
            return receipt(&message_digest(caller.key(), message, &[]), false);
        }
        // Anonymous callers copy ids such as `1` from examples. A UUID tells them apart, and so does a task's id.
        let mut ids = [&message.message_id].into_iter().chain(&message.reference_task_ids);
        ids.find_map(|id| Uuid::try_parse(id.trim()).ok())?;
        receipt(&message_digest(caller.key(), message, &message.reference_task_ids), setup.is_public)
    }

    /// Stores the receipt with a task. Its revision is the time at which the message was accepted.
    pub fn edit(&self, task: Uuid, now: Timestamp) -> Edit {
        let (kind, key, revision) = (ItemKind::RECEIPT, self.key.clone(), now.as_micros());
        let item = Item { kind, key, task: Some(task), revision, due: None, body: Bytes::new() };
        match self.replaces {
            Some(lapsed) => Edit::Replace(item, lapsed),
            None => Edit::Insert(item),
        }
    }

    /// The task that accepted an earlier copy of the message, given what is stored under the receipt's key.
    pub fn earlier_task(&mut self, stored: Option<&Item>, message: &Message, now: Timestamp) -> Result<Option<Uuid>> {
        self.replaces = None;
        let Some((task, accepted)) = stored.and_then(|item| Some((item.task?, item.revision))) else { return Ok(None) };
        let knows_task = message.reference_task_ids.iter().any(|id| Uuid::try_parse(id.trim()) == Ok(task));
        if !self.may_be_copied || knows_task {
            return Ok(Some(task));
        }
        if now < Timestamp::from_micros(accepted) + COPIES_REFUSED_FOR {
            return Err(ErrorKind::Repeated.because(
                "This very message came in the last ten minutes, so nothing ran again. This server cannot tell its \
                 callers apart, so it does not show that task. For a task of your own, send a new `messageId`.",
            ));
        }
        self.replaces = Some(accepted);
        Ok(None)
    }
}
