//! How a task stands, for those who operate the agent.

use super::delegation::LegState;
use super::phase::{Phase, Trigger};
use super::record::Record;
use crate::agent::caller::Who;
use crate::protocol::{PauseKind, TaskState, Timestamp};
use serde::Serialize;
use std::collections::BTreeSet;

/// How a task stands, without any of its messages. An operator finds it in the task's metadata, as `overview`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Overview {
    /// The task.
    #[serde(skip)]
    pub task_id: String,
    /// Its state.
    #[serde(skip)]
    pub state: TaskState,
    /// The id of its owner, unless that is anonymous.
    pub owner: Option<String>,
    /// Its skill, if it has one.
    pub skill: Option<String>,
    /// When its status last changed. If it waits, that is when the wait began.
    pub since: Timestamp,
    /// What it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<WaitsFor>,
    /// For each call that has been abandoned, the clean-ups that have still to run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owed_clean_ups: Vec<OwedCleanUps>,
}

/// A pause or a wait. A signal's key is left out, since whoever knows it may be able to have it set.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WaitsFor {
    /// What lets the task go on.
    pub kind: WaitKind,
    /// The method that then runs.
    pub method: String,
    /// Who may answer, if it is a pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub who: Option<Who>,
    /// The other agents that have not finished.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<String>,
    /// When it ends at the latest.
    pub until: Timestamp,
}

/// What lets a task go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WaitKind {
    /// A time.
    Time,
    /// A signal.
    Signal,
    /// The next try of a step that has failed.
    Retry,
    /// The results of other agents.
    Delegation,
    /// An answer to a pause of this kind.
    #[serde(untagged)]
    Pause(PauseKind),
}

/// The clean-ups that one abandoned call has still to run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OwedCleanUps {
    /// How many they are.
    pub count: usize,
    /// The method of the next, unless what is stored of that cannot be read.
    pub next_method: Option<String>,
    /// How often that one has failed.
    pub failures: u32,
    /// When the call was abandoned.
    pub since: Timestamp,
}

impl WaitKind {
    pub(crate) const ALL: [Self; 10] = {
        use {PauseKind::*, WaitKind::*};
        [
            Time,
            Signal,
            Retry,
            Delegation,
            Pause(Input),
            Pause(Approval),
            Pause(Review),
            Pause(Auth),
            Pause(Budget),
            Pause(Model),
        ]
    };

    pub(crate) fn of(phase: &Phase) -> Option<Self> {
        match phase {
            Phase::Paused(paused) => Some(Self::Pause(paused.kind)),
            _ if phase.delegation().is_some() => Some(Self::Delegation),
            Phase::Waiting(waiting) => Some(match waiting.trigger {
                Trigger::Signal { .. } => Self::Signal,
                Trigger::Time(_) if waiting.call.retries.is_some() => Self::Retry,
                Trigger::Time(_) => Self::Time,
            }),
            Phase::Running(_) | Phase::Ended => None,
        }
    }

    /// As it is in JSON.
    pub(crate) fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }
}

impl Overview {
    pub(crate) fn of(record: &Record, owed_clean_ups: Vec<OwedCleanUps>) -> Self {
        Self {
            task_id: record.id.into(),
            state: record.state,
            owner: record.owner.id().map(Into::into),
            skill: record.skill.clone(),
            since: record.updated,
            waits_for: WaitsFor::of(record),
            owed_clean_ups,
        }
    }
}

impl WaitsFor {
    fn of(record: &Record) -> Option<Self> {
        let (phase, delegation) = (&record.phase, record.phase.delegation());
        let until = delegation.map(|delegation| delegation.expires).or(phase.timer())?;
        let legs = delegation.into_iter().flat_map(|delegation| &delegation.legs);
        let peers: BTreeSet<_> = legs.filter(|leg| leg.state != LegState::Ended).map(|leg| leg.peer.clone()).collect();
        Some(Self {
            kind: WaitKind::of(phase)?,
            method: phase.calls().next()?.target.name().into(),
            who: record.paused().map(|paused| paused.who.clone()),
            peers: peers.into_iter().collect(),
            until,
        })
    }
}
