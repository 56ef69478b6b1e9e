//! The latest pauses, so that a prompt answer needs no read of the file, which is a trip to another thread.
//!
//! It is never stale, since the file has no other writer, and only finished tasks are deleted.

use crate::lock;
use crate::store::{Uuid, Write};
use std::sync::{Arc, Mutex};

const SLOTS: usize = 1024;
const LARGEST_BODY: usize = 16 << 10;

pub struct Recent([Mutex<Option<Kept>>; SLOTS]);

struct Kept {
    write: Arc<Write>,
    is_committed: bool,
}

impl Recent {
    pub fn new() -> Self {
        Self([const { Mutex::new(None) }; SLOTS])
    }

    /// The end of an id is random.
    fn slot(&self, task: Uuid) -> &Mutex<Option<Kept>> {
        &self.0[task.as_u128() as usize % SLOTS]
    }

    /// Call this inside the transaction of every write that is applied, so that slots change in the file's order.
    pub fn stage(&self, write: &Arc<Write>) {
        let mut slot = lock(self.slot(write.head.id));
        if write.head.state.is_paused() && write.pages.is_empty() && write.body.len() <= LARGEST_BODY {
            *slot = Some(Kept { write: write.clone(), is_committed: false });
        } else {
            slot.take_if(|kept| kept.write.head.id == write.head.id);
        }
    }

    pub fn confirm(&self, write: &Arc<Write>) {
        if let Some(kept) = &mut *lock(self.slot(write.head.id)) {
            kept.is_committed |= Arc::ptr_eq(&kept.write, write);
        }
    }

    pub fn body(&self, task: Uuid) -> Option<Vec<u8>> {
        let slot = lock(self.slot(task));
        slot.as_ref().filter(|kept| kept.is_committed && kept.write.head.id == task).map(|kept| kept.write.body.clone())
    }
}
