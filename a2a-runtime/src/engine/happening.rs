//! What the host can follow in process.

use super::Engine;
use super::record::{Entry, Record};
use crate::agent::caller::{Caller, Who};
use crate::protocol::{Evidence, Pause};
use std::sync::Arc;

/// Something that this server has just committed, from [`Handle::follow`](crate::Handle::follow).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Happening {
    /// A task paused.
    Paused {
        /// What it waits for.
        pause: Pause,
        /// Whose task it is.
        owner: Caller,
        /// Who may answer.
        who: Who,
    },
    /// A task's evidence grew.
    Evidence {
        /// The task.
        task_id: String,
        /// The new item.
        evidence: Evidence,
    },
    /// The follower lagged and lost this many. [`Handle::list`](crate::Handle::list) finds the pauses among them.
    Missed(u64),
}

impl Engine {
    pub(super) fn tell_host(&self, record: &Record, news: &[Arc<Entry>]) {
        if self.happenings.receiver_count() == 0 {
            return;
        }
        let happening = |entry: &Arc<Entry>| match &**entry {
            Entry::Evidence(evidence) => {
                Some(Happening::Evidence { task_id: record.id.to_string(), evidence: evidence.clone() })
            }
            Entry::Status { message: Some(message), .. } => Some(Happening::Paused {
                pause: Pause::of(message.message())?,
                owner: record.owner.clone(),
                who: record.paused()?.who.clone(),
            }),
            _ => None,
        };
        news.iter().filter_map(happening).for_each(|happening| _ = self.happenings.send(happening));
    }
}
