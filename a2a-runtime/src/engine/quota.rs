//! How much each caller holds at once.

use super::fault::Fault;
use super::tally::{Hold, Tally};
use crate::agent::caller::Caller;
use crate::limits::Limits;
use crate::lock;
use crate::machine::access::Actor;
use crate::protocol::{ErrorKind, Result, TaskState};
use crate::store::{Filter, Store, Whose};
use std::collections::HashMap;
use std::sync::Mutex;

/// The most callers whose headroom is remembered, and the most starts between two counts.
const REMEMBERED: usize = 10_000;
const LARGEST_CREDIT: u64 = 1000;

#[derive(Default)]
pub struct Quotas {
    streams: Tally,
    /// Starts that are not committed yet, which a count would miss.
    starting: Tally,
    /// How many starts each caller may make before its tasks are counted again.
    credit: Mutex<HashMap<String, u64>>,
}

impl Quotas {
    pub(super) fn admit_stream(&self, actor: &Actor, limits: &Limits) -> Result<Option<Hold>> {
        let (Actor::Caller(caller), limit) = (actor, limits.streams_per_caller) else { return Ok(None) };
        match caller.id().map(|id| self.streams.hold(id)) {
            Some((_, count)) if count > limit => {
                Err(ErrorKind::OverQuota
                    .because(format!("You hold the limit of {limit} open streams. Close one first.")))
            }
            held => Ok(held.map(|(held, _)| held)),
        }
    }

    /// Admits a task that can pause. Keep the result until the task is committed.
    pub(super) async fn admit_pausing(
        &self,
        caller: &Caller,
        limits: &Limits,
        store: &dyn Store,
    ) -> Result<Option<Hold>> {
        let Some(id) = caller.id() else { return Ok(None) };
        let (held, starting) = self.starting.hold(id);
        if let Some(credit) = lock(&self.credit).get_mut(id).filter(|credit| **credit > 0) {
            *credit -= 1;
            return Ok(Some(held));
        }
        let (mut unfinished, limit) = (starting as u64, limits.paused_per_caller);
        for state in [TaskState::Working, TaskState::InputRequired, TaskState::AuthRequired] {
            let filter = Filter { whose: Whose::Owner(id.into()), context: None, state: Some(state), since: None };
            unfinished += store.count(&filter).await.map_err(Fault::store)?;
        }
        let refusal = || {
            ErrorKind::OverQuota
                .because(format!("You hold the limit of {limit} unfinished tasks. Answer or cancel some first."))
        };
        let room = limit.checked_sub(unfinished).ok_or_else(refusal)?;
        let mut credit = lock(&self.credit);
        if credit.len() >= REMEMBERED {
            credit.clear();
        }
        // Only a part of the room, since other replicas and requests are counting too.
        credit.insert(id.into(), (room / 16).min(LARGEST_CREDIT));
        Ok(Some(held))
    }
}
