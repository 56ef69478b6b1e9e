//! The memory that requests, replies and their steps may hold, in all and for each caller.
//!
//! Work reserves an estimate of its memory before it takes that, and keeps the reservation until the memory is free.
//!
//! - Small work reserves nothing, so it is served however full the budget is.
//! - No work reserves more than three quarters of a caller's share, so the largest can still be done, one at a time.
//! - Every wait has an end, so work that waits while it holds memory cannot wait for ever.

use super::fault::Fault;
use crate::agent::caller::Caller;
use crate::limits::Limits;
use crate::lock;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Notify;

/// About what a connection takes anyway.
const SMALL: u64 = 128 << 10;
/// How long a request that has changed nothing waits for memory.
const BRIEF_WAIT: Duration = Duration::from_secs(2);

pub struct Memory(Arc<Pool>);

struct Pool {
    total: u64,
    share: u64,
    long_wait: Duration,
    hasher: std::hash::RandomState,
    held: Mutex<Held>,
    freed: Notify,
}

#[derive(Default)]
struct Held {
    in_all: u64,
    /// By a hash of the caller's id, which a request can carry without an allocation.
    by_caller: HashMap<u64, u64>,
}

impl Memory {
    pub(super) fn new(limits: &Limits) -> Self {
        Self(Arc::new(Pool {
            total: limits.memory_bytes,
            share: limits.memory_bytes_per_caller.min(limits.memory_bytes),
            long_wait: limits.reader_stall,
            hasher: Default::default(),
            held: Mutex::default(),
            freed: Notify::new(),
        }))
    }

    /// An empty reservation. Anonymous callers cannot be told apart, so only the total holds them.
    pub fn reservation(&self, caller: &Caller) -> Reservation {
        let caller = caller.id().map(|id| self.0.hasher.hash_one(id));
        Reservation { pool: Some(self.0.clone()), caller, bytes: 0, most: self.0.share / 4 * 3 }
    }

    pub(super) fn share(&self) -> u64 {
        self.0.share
    }
}

/// Memory that is set aside until this is dropped. The default is the host's, which is never refused.
#[derive(Default)]
pub struct Reservation {
    pool: Option<Arc<Pool>>,
    caller: Option<u64>,
    bytes: u64,
    most: u64,
}

impl Reservation {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Makes it at least this large, if there is room now.
    pub fn try_grow(&mut self, bytes: u64) -> Result<(), Fault> {
        let Some(pool) = self.pool.as_ref().filter(|_| bytes > SMALL) else { return Ok(()) };
        let Some(more) = bytes.min(self.most).checked_sub(self.bytes).filter(|more| *more > 0) else { return Ok(()) };
        let mut held = lock(&pool.held);
        let by_caller = self.caller.and_then(|caller| held.by_caller.get(&caller)).map_or(0, |bytes| *bytes);
        if more > pool.share - by_caller {
            return Err(Fault::OverShare);
        }
        if more > pool.total - held.in_all {
            return Err(Fault::OutOfMemory);
        }
        held.in_all += more;
        held.by_caller.extend(self.caller.map(|caller| (caller, by_caller + more)));
        self.bytes += more;
        Ok(())
    }

    /// Makes it at least this large, after a brief wait at most.
    pub async fn grow(&mut self, bytes: u64) -> Result<(), Fault> {
        self.grow_within(bytes, |_| BRIEF_WAIT).await
    }

    /// The same for a reply or an event whose work is done. It waits for as long as a stalled reader can be in its way.
    pub async fn grow_patiently(&mut self, bytes: u64) -> Result<(), Fault> {
        self.grow_within(bytes, |pool| pool.long_wait).await
    }

    async fn grow_within(&mut self, bytes: u64, longest_wait: fn(&Pool) -> Duration) -> Result<(), Fault> {
        let (Err(_), Some(pool)) = (self.try_grow(bytes), &self.pool) else { return Ok(()) };
        let pool = pool.clone();
        let until_there_is_room = async {
            loop {
                let freed = pool.freed.notified();
                if self.try_grow(bytes).is_ok() {
                    return;
                }
                freed.await;
            }
        };
        // Boxed, so that the futures of all the calls that do not wait stay small.
        _ = Box::pin(tokio::time::timeout(longest_wait(&pool), until_there_is_room)).await;
        self.try_grow(bytes)
    }

    /// Makes it at most this large.
    pub fn shrink(&mut self, bytes: u64) {
        let freed = self.bytes.saturating_sub(bytes);
        let Some(pool) = self.pool.as_ref().filter(|_| freed > 0) else { return };
        let mut held = lock(&pool.held);
        (held.in_all, self.bytes) = (held.in_all - freed, bytes);
        if let Some((caller, by_caller)) = self.caller.and_then(|caller| held.by_caller.remove_entry(&caller))
            && by_caller > freed
        {
            held.by_caller.insert(caller, by_caller - freed);
        }
        drop(held);
        pool.freed.notify_waiters();
    }

    /// Moves up to this much into a reservation of its own, for the same caller.
    pub fn split_off(&mut self, bytes: u64) -> Self {
        let bytes = bytes.min(self.bytes);
        let most = self.most;
        // This one grows only to what the share has left, so that a request does not wait for what it has given away.
        self.most = most.min(self.pool.as_ref().map_or(0, |pool| pool.share - bytes));
        self.bytes -= bytes;
        Self { pool: self.pool.clone(), caller: self.caller, bytes, most }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn reserve(memory: &Memory, caller: &Caller, bytes: u64) -> Result<Reservation, Fault> {
        let mut reservation = memory.reservation(caller);
        reservation.try_grow(bytes).map(|()| reservation)
    }

    #[test]
    fn a_caller_is_held_to_its_share_and_all_callers_to_the_total() {
        let memory =
            Memory::new(&Limits { memory_bytes: 5 * MIB, memory_bytes_per_caller: 4 * MIB, ..Limits::default() });
        let (a, b) = (Caller::new("a"), Caller::new("b"));
        let mut huge = reserve(&memory, &a, 100 * MIB).unwrap();
        assert_eq!(huge.bytes(), 3 * MIB);
        assert_eq!(reserve(&memory, &a, 2 * MIB).err(), Some(Fault::OverShare));
        assert_eq!(reserve(&memory, &b, 3 * MIB).err(), Some(Fault::OutOfMemory));
        let rest = reserve(&memory, &b, 2 * MIB).unwrap();
        assert_eq!(reserve(&memory, &a, SMALL).unwrap().bytes(), 0);
        drop(rest);

        let step = huge.split_off(2 * MIB);
        assert_eq!((huge.try_grow(100 * MIB), huge.bytes()), (Ok(()), 2 * MIB));
        drop((huge, step));
        let held = lock(&memory.0.held);
        assert_eq!((held.in_all, held.by_caller.len()), (0, 0));
    }
}
