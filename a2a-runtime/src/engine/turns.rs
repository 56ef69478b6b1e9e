//! Shares among callers the steps that no request starts: those that follow a wait, clean-ups, and cancels at peers.
//!
//! Each needs a *turn*. Work that finds none is queued by its caller, so that the pass which found it can walk on to
//! other callers' work. A turn that comes free goes to the next caller in line. The queue only saves time: all that is
//! in it is still due in the store.

use crate::agent::caller::Caller;
use crate::lock;
use crate::store::{Item, ItemKind, Uuid};
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use tokio::sync::Notify;

/// What does not fit is found again by a later pass.
const MOST_QUEUED: usize = 250_000;

/// Work that waits for a turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Waiter {
    Wake(Uuid),
    /// The kind and the key of an item that is due.
    Item(ItemKind, Box<[u8]>),
}

impl From<&Item> for Waiter {
    fn from(item: &Item) -> Self {
        Self::Item(item.kind, item.key.as_slice().into())
    }
}

#[derive(Clone)]
pub struct Turns(Arc<Shared>);

struct Shared {
    total: usize,
    /// The most that one authenticated caller may hold.
    share: usize,
    state: Mutex<State>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    held: usize,
    /// By [`Caller::key`], which is empty for the anonymous caller.
    callers: HashMap<Arc<str>, Account>,
    /// The callers who have work in their queues.
    line: VecDeque<Arc<str>>,
    queued: HashSet<Waiter>,
}

#[derive(Default)]
struct Account {
    held: usize,
    queue: VecDeque<Waiter>,
}

/// Leave to start a step that no request waits for.
pub struct Turn(Turns, Arc<str>);

impl Turns {
    pub fn new(total: usize, share: usize) -> Self {
        Self(Arc::new(Shared { total, share, state: Mutex::default(), freed: Notify::new() }))
    }

    /// With no turn to give, it queues the work for [`Self::next`].
    pub fn take_or_queue(&self, caller: &Caller, waiter: Waiter) -> Option<Turn> {
        let (state, caller) = (&mut *lock(&self.0.state), Arc::from(caller.key()));
        let has_queue = state.callers.get(&caller).is_some_and(|account| !account.queue.is_empty());
        if !has_queue && self.has_room(state, &caller) {
            return Some(self.give(state, caller));
        }
        if state.queued.len() < MOST_QUEUED && state.queued.insert(waiter.clone()) {
            state.line.extend((!has_queue).then(|| caller.clone()));
            state.callers.entry(caller).or_default().queue.push_back(waiter);
        }
        None
    }

    pub fn is_queued(&self, waiter: &Waiter) -> bool {
        lock(&self.0.state).queued.contains(waiter)
    }

    /// Whether no turn is held, and nothing waits for one.
    pub fn is_idle(&self) -> bool {
        lock(&self.0.state).callers.is_empty()
    }

    /// Waits until some queued work can have a turn.
    pub async fn next(&self) -> (Turn, Waiter) {
        loop {
            match self.try_next() {
                Some(next) => return next,
                None => self.0.freed.notified().await,
            }
        }
    }

    fn try_next(&self) -> Option<(Turn, Waiter)> {
        let state = &mut *lock(&self.0.state);
        let place = state.line.iter().position(|caller| self.has_room(state, caller))?;
        let caller = state.line.remove(place)?;
        let queue = &mut state.callers.get_mut(&caller)?.queue;
        let waiter = queue.pop_front()?;
        state.line.extend((!queue.is_empty()).then(|| caller.clone()));
        state.queued.remove(&waiter);
        Some((self.give(state, caller), waiter))
    }

    fn has_room(&self, state: &State, caller: &str) -> bool {
        let is_within_share = || state.callers.get(caller).is_none_or(|account| account.held < self.0.share);
        state.held < self.0.total && (caller.is_empty() || is_within_share())
    }

    fn give(&self, state: &mut State, caller: Arc<str>) -> Turn {
        state.held += 1;
        state.callers.entry(caller.clone()).or_default().held += 1;
        Turn(self.clone(), caller)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Self(Turns(shared), caller) = self;
        let state = &mut *lock(&shared.state);
        state.held -= 1;
        if let Some(account) = state.callers.get_mut(caller) {
            account.held -= 1;
            if account.held == 0 && account.queue.is_empty() {
                state.callers.remove(caller);
            }
        }
        if !state.line.is_empty() {
            shared.freed.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wake(number: u128) -> Waiter {
        Waiter::Wake(Uuid::from_u128(number))
    }

    #[test]
    fn a_caller_past_its_share_leaves_room_for_another() {
        let (turns, a, b) = (Turns::new(3, 2), Caller::new("a"), Caller::new("b"));
        let held: Vec<_> = (0..4).filter_map(|number| turns.take_or_queue(&a, wake(number))).collect();
        assert_eq!((held.len(), turns.is_queued(&wake(3))), (2, true));
        assert!(turns.try_next().is_none());
        assert!(turns.take_or_queue(&b, wake(9)).is_some());
    }

    #[test]
    fn callers_take_a_freed_turn_in_rotation_and_queued_work_comes_once() {
        let (turns, a, b) = (Turns::new(1, 1), Caller::new("a"), Caller::anonymous());
        let held = turns.take_or_queue(&a, wake(0));
        for (caller, number) in [(&a, 1), (&a, 2), (&a, 1), (&a, 3), (&b, 8), (&b, 9)] {
            assert!(turns.take_or_queue(caller, wake(number)).is_none());
        }
        drop(held);
        assert!(!turns.is_idle());
        let order: Vec<_> = std::iter::from_fn(|| turns.try_next().map(|(_, waiter)| waiter)).collect();
        assert_eq!(order, [1, 8, 2, 9, 3].map(wake));
        assert!(turns.is_idle());
    }
}
