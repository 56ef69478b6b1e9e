//! Keeps `a2a_counts` exact. The changes of a whole transaction are added up first.

use crate::protocol::TaskState;
use crate::store::Head;
use rusqlite::{Connection, Result, Row, params};
use std::collections::BTreeMap;

/// The tasks that one row counts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    owner: Vec<u8>,
    /// Empty for none, and for a working task.
    waits_for: Vec<u8>,
    state: i64,
}

impl Group {
    /// `None` for a task that `a2a_counts` leaves out.
    fn new(owner: &[u8], waits_for: Option<&[u8]>, state: i64, is_running: bool) -> Option<Self> {
        let is_counted = !is_running || waits_for.is_some();
        let waits_for = waits_for.filter(|_| state != TaskState::Working as i64);
        is_counted.then(|| Self { owner: owner.into(), waits_for: waits_for.unwrap_or_default().into(), state })
    }

    pub fn of_head(head: &Head) -> Option<Self> {
        Self::new(&head.owner, head.waits_for.as_deref(), head.state as i64, head.is_running)
    }

    /// From the first four columns: `owner`, `waits_for`, `state` and `is_running`.
    pub fn of_row(row: &Row) -> Result<Option<Self>> {
        let (owner, waits_for): (Vec<u8>, Option<Vec<u8>>) = (row.get(0)?, row.get(1)?);
        Ok(Self::new(&owner, waits_for.as_deref(), row.get(2)?, row.get(3)?))
    }
}

#[derive(Default)]
pub struct CountChanges(BTreeMap<Group, i64>);

impl CountChanges {
    pub fn add(&mut self, group: Option<Group>, tasks: i64) {
        if let Some(group) = group {
            *self.0.entry(group).or_default() += tasks;
        }
    }

    pub fn store(self, connection: &Connection) -> Result<()> {
        const ADD: &str = "
            INSERT INTO a2a_counts (owner, waits_for, state, tasks) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET tasks = tasks + ?4";
        const DELETE_IF_ZERO: &str =
            "DELETE FROM a2a_counts WHERE owner = ?1 AND waits_for = ?2 AND state = ?3 AND tasks = 0";
        for (Group { owner, waits_for, state }, tasks) in self.0 {
            if tasks != 0 {
                connection.prepare_cached(ADD)?.execute(params![owner, waits_for, state, tasks])?;
            }
            if tasks < 0 {
                connection.prepare_cached(DELETE_IF_ZERO)?.execute(params![owner, waits_for, state])?;
            }
        }
        Ok(())
    }
}
