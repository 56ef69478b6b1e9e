//! The same budget for each caller.

use super::charge::{Budget, Charge, Verdict};
use crate::agent::BoxError;
use crate::protocol::Timestamp;
use crate::store::{Bytes, Edit, Item, ItemKind, MemoryStore, Store};
use crate::task::format;
use minicbor::{Decode, Encode};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;

/// An account is kept this long past its period, so that a replica whose clock lags cannot open that period again.
const KEPT_PAST_PERIOD: Duration = Duration::from_secs(24 * 60 * 60);
const TURNS: usize = 64;

/// The same budget for each caller, kept in the agent's store. All anonymous callers share one.
///
/// ```
/// # use a2a_runtime::{Allowance, Server};
/// # use std::time::Duration;
/// # fn with(server: Server) -> Server {
/// server.budget(Allowance::new(100).per(Duration::from_secs(24 * 60 * 60)))
/// # }
/// ```
#[derive(Clone)]
pub struct Allowance {
    limit: u64,
    period: Option<Duration>,
    /// Charges to one account take turns, since all but one of those that race would have to try again.
    turns: Arc<(RandomState, [Mutex<()>; TURNS])>,
    /// Holds the accounts of charges that a test makes with no server.
    store_for_tests: MemoryStore,
}

/// The body of an [`ItemKind::ACCOUNT`].
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Account {
    /// When the period began, in microseconds, or 0 if the allowance is never renewed.
    #[n(0)]
    pub period: i64,
    #[n(1)]
    pub spent: u64,
}

impl Allowance {
    /// Lets each caller spend this much in all.
    pub fn new(limit: u64) -> Self {
        let turns = Arc::new((RandomState::new(), std::array::from_fn(|_| Mutex::new(()))));
        Self { limit, period: None, turns, store_for_tests: MemoryStore::new() }
    }

    /// Renews the allowance at each multiple of `period` since the Unix epoch: a day begins at midnight UTC.
    pub fn per(self, period: Duration) -> Self {
        Self { period: Some(period), ..self }
    }

    /// The account as it stands at a time. A period only ever moves forward.
    fn current(&self, stored: Option<Account>, time: Timestamp) -> Account {
        let length = self.period.map(|period| i64::try_from(period.as_micros()).unwrap_or(i64::MAX).max(1));
        let period = length.map_or(0, |length| time.as_micros() - time.as_micros() % length);
        stored.filter(|account| account.period >= period).unwrap_or(Account { period, spent: 0 })
    }

    fn renewal(&self, account: Account) -> Option<Timestamp> {
        self.period.map(|length| Timestamp::from_micros(account.period) + length)
    }

    /// `None` if another replica changed the account first.
    async fn try_charge(&self, store: &dyn Store, charge: &Charge<'_>) -> Result<Option<Verdict>, BoxError> {
        let (key, effect) = (Vec::from(charge.caller.key()), charge.effect_id.as_bytes().to_vec());
        let stored = store.item(ItemKind::ACCOUNT, &key).await?;
        let account = self.current(stored.as_ref().map(|item| format::decode(&item.body)).transpose()?, charge.time);
        let spent = account.spent.checked_add(charge.cost).filter(|spent| *spent <= self.limit);
        if let Some(spent) = spent {
            let (due, body) = (
                self.renewal(account).map(|end| end + KEPT_PAST_PERIOD),
                format::encode(&Account { spent, ..account }),
            );
            let item = Item { kind: ItemKind::ACCOUNT, key, task: None, revision: charge.time.as_micros(), due, body };
            let task = charge.store.map(|_| charge.task_id);
            let paid =
                Item { kind: ItemKind::CHARGE, key: effect.clone(), task, revision: 1, due: None, body: Bytes::new() };
            if store.edit(vec![Edit::put(item, stored.as_ref()), Edit::Insert(paid)], None).await? {
                return Ok(Some(Verdict::Charged));
            }
        }
        if store.item(ItemKind::CHARGE, &effect).await?.is_some() {
            return Ok(Some(Verdict::Charged));
        }
        if spent.is_some() && charge.store.is_some() && store.read(charge.task_id).await?.is_none() {
            return Err("the task to charge for is gone".into());
        }
        Ok(spent.is_none().then(|| self.refusal(account, charge.cost)))
    }

    fn refusal(&self, account: Account, cost: u64) -> Verdict {
        let renewal =
            self.renewal(account).map_or("It is not renewed.".into(), |time| format!("It is renewed at {time}."));
        Verdict::Refused(format!(
            "This step costs {cost}, which is more than is left of your allowance of {}. {renewal}",
            self.limit
        ))
    }
}

#[async_trait::async_trait]
impl Budget for Allowance {
    async fn charge(&self, charge: Charge<'_>) -> Result<Verdict, BoxError> {
        let (hasher, turns) = &*self.turns;
        let _turn = turns[hasher.hash_one(charge.caller.key()) as usize % TURNS].lock().await;
        loop {
            if let Some(verdict) = self.try_charge(charge.store.unwrap_or(&self.store_for_tests), &charge).await? {
                return Ok(verdict);
            }
        }
    }
}

impl std::fmt::Debug for Allowance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Allowance").field("limit", &self.limit).field("period", &self.period).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_has_its_stored_bytes() {
        let (account, bytes) = (Account { period: 1, spent: 300 }, [0x82, 0x01, 0x19, 0x01, 0x2c]);
        assert_eq!(minicbor::to_vec(account).unwrap(), bytes);
        assert_eq!(minicbor::decode::<Account>(&bytes).unwrap(), account);
    }
}
