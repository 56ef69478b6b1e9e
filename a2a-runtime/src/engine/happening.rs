//! What the host can follow in process.

use super::Engine;
use super::change::Sealed;
use super::entry::Entry;
use crate::agent::caller::{Caller, Who};
use crate::protocol::{Evidence, Pause};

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
    pub(super) fn tell_host(&self, sealed: &Sealed) {
        if self.happenings.receiver_count() == 0 {
            return;
        }
        let record = &sealed.record;
        let happening = |entry| match entry {
            Entry::Evidence(witness) => {
                Some(Happening::Evidence { task_id: record.id.to_string(), evidence: witness.evidence() })
            }
            Entry::Status { message: Some(message), .. } => Some(Happening::Paused {
                pause: Pause::of(&message.read())?,
                owner: record.owner.clone(),
                who: record.paused()?.who.clone(),
            }),
            _ => None,
        };
        sealed.news.iter().filter_map(happening).for_each(|happening| _ = self.happenings.send(happening));
    }
}
