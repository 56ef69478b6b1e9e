//! Counts what is held, by name.

use crate::lock;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<HashMap<String, usize>>>);

/// One of the things that are counted under a name, until it is dropped.
pub struct Hold(Tally, String);

impl Tally {
    /// Also returns how many the name now has.
    pub fn hold(&self, name: &str) -> (Hold, usize) {
        let count = *lock(&self.0).entry(name.into()).and_modify(|count| *count += 1).or_insert(1);
        (Hold(self.clone(), name.into()), count)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut counts = lock(&self.0.0);
        match counts.get_mut(&self.1) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.remove(&self.1)),
        }
    }
}
