//! What the host can follow in process.

use crate::agent::caller::{Caller, Who};
use crate::protocol::{Evidence, Failure, Pause, TaskState};
use crate::task::change::NextVersion;
use crate::task::entry::Entry;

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
    /// A task ended, in any way.
    #[non_exhaustive]
    Ended {
        /// The task.
        task_id: String,
        /// Whose task it is.
        owner: Caller,
        /// The state that it ended in.
        state: TaskState,
        /// Why, if it failed or was rejected.
        failure: Option<Failure>,
    },
    /// A clean-up failed for good, so what it was to undo needs a person. The log has the cause.
    #[non_exhaustive]
    CleanUpGivenUp {
        /// The task.
        task_id: String,
        /// The resume method, unless what was stored cannot be read.
        method: Option<String>,
        /// The clean-up's effect id, with the same exception.
        effect_id: Option<String>,
    },
    /// The follower lagged and lost this many. [`Handle::list`](crate::Handle::list) finds the pauses and endings among them.
    Missed(u64),
}

/// What a version that has been committed tells the host.
pub(super) fn all_in(NextVersion { record, added, .. }: &NextVersion) -> impl Iterator<Item = Happening> {
    added.entries().flatten().filter_map(|entry| match entry {
        Entry::Evidence(evidence) => {
            Some(Happening::Evidence { task_id: record.id.into(), evidence: (&evidence).into() })
        }
        Entry::Status { state, failure, .. } if state.is_terminal() => Some(Happening::Ended {
            task_id: record.id.into(),
            owner: record.owner.clone(),
            failure: failure.and_then(|failure| failure.read().ok()),
            state,
        }),
        Entry::Status { message: Some(message), .. } => Some(Happening::Paused {
            who: record.paused()?.who.clone(),
            pause: Pause::of(&message.read().ok()?)?,
            owner: record.owner.clone(),
        }),
        _ => None,
    })
}
