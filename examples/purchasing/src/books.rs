//! Stands in for a company's finance system. It keeps its books in memory, and honours idempotency keys as a real one would.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Clones share one set of books.
#[derive(Clone)]
pub struct Books(Arc<Mutex<Accounts>>);

struct Accounts {
    budget: u64,
    /// The cents that each purchase has set aside, or spent.
    reserved: BTreeMap<String, u64>,
    /// The number of the booking that was made under each idempotency key.
    bookings: BTreeMap<String, usize>,
    is_down: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the finance system is down")]
pub struct Outage;

impl Books {
    pub fn with_budget(cents: u64) -> Self {
        let accounts = Accounts { budget: cents, reserved: BTreeMap::new(), bookings: BTreeMap::new(), is_down: false };
        Self(Arc::new(Mutex::new(accounts)))
    }

    /// The cents that no purchase has set aside.
    pub fn left(&self) -> u64 {
        let accounts = self.accounts();
        accounts.budget - accounts.reserved.values().sum::<u64>()
    }

    /// Makes this the sum that is set aside for a purchase. The error is the most that could be.
    pub fn reserve(&self, purchase: &str, cents: u64) -> Result<(), u64> {
        let mut accounts = self.accounts();
        let by_others: u64 = accounts.reserved.iter().filter(|(other, _)| *other != purchase).map(|(_, sum)| sum).sum();
        let left = accounts.budget - by_others;
        if cents > left {
            return Err(left);
        }
        accounts.reserved.insert(purchase.into(), cents);
        Ok(())
    }

    /// Does nothing if the purchase has set nothing aside.
    pub fn release(&self, purchase: &str) {
        self.accounts().reserved.remove(purchase);
    }

    /// Returns the booking's number.
    pub fn book(&self, idempotency_key: &str) -> Result<usize, Outage> {
        let mut accounts = self.accounts();
        if accounts.is_down {
            return Err(Outage);
        }
        let next = accounts.bookings.len() + 1;
        Ok(*accounts.bookings.entry(idempotency_key.into()).or_insert(next))
    }

    /// Begins or ends an outage.
    pub fn set_down(&self, is_down: bool) {
        self.accounts().is_down = is_down;
    }

    fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
