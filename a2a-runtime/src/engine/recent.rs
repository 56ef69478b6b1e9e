//! The latest pauses, so that a prompt answer needs no read from the store.

use super::change::Sealed;
use super::record::Record;
use crate::lock;
use crate::store::Uuid;
use std::sync::{Arc, Mutex};

const SLOTS: usize = 1024;
/// Of a record without its tail, which has its own bound. Decoded, JSON can take ninety times its length.
const LARGEST_RECORD: usize = 1 << 10;

/// What it gives may be stale, so it is good only as the base of a change, which the store checks.
pub struct Recent(Vec<Mutex<Option<Arc<Record>>>>);

impl Recent {
    pub fn new() -> Self {
        Self((0..SLOTS).map(|_| Mutex::default()).collect())
    }

    /// The end of an id is random.
    fn slot(&self, task: Uuid) -> &Mutex<Option<Arc<Record>>> {
        &self.0[task.as_u128() as usize % SLOTS]
    }

    /// Keeps a pause, and forgets one that is over.
    pub fn note(&self, Sealed { record, write, .. }: &Sealed) {
        if record.paused().is_some() && write.body.len() - record.tail.bytes().len() <= LARGEST_RECORD {
            *lock(self.slot(record.id)) = Some(record.clone());
        } else {
            self.take(record.id);
        }
    }

    pub fn take(&self, task: Uuid) -> Option<Arc<Record>> {
        lock(self.slot(task)).take_if(|record| record.id == task)
    }
}
