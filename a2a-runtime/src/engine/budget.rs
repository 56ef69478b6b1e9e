//! What a step's `cost` is charged to.

use crate::agent::BoxError;
use crate::agent::caller::Caller;
use crate::protocol::Timestamp;
use crate::store::{Spend, Store, Uuid};
use std::time::Duration;

/// Decides whether a caller can afford a step. Without one, every step is free.
///
/// ```
/// use a2a_runtime::{BoxError, Budget, Charge, Verdict, async_trait};
///
/// struct MembersOnly;
///
/// #[async_trait]
/// impl Budget for MembersOnly {
///     async fn charge(&self, charge: Charge<'_>) -> Result<Verdict, BoxError> {
///         Ok(if charge.caller.has_scope("member") { Verdict::Charged } else { Verdict::Refused("Join first.".into()) })
///     }
/// }
/// ```
#[async_trait::async_trait]
pub trait Budget: Send + Sync + 'static {
    /// Charges for a step before it runs. A refusal or an error pauses the task, and any answer tries again.
    ///
    /// After a crash or an error the same effect id can come again, and must then succeed at no further cost.
    async fn charge(&self, charge: Charge<'_>) -> Result<Verdict, BoxError>;
}

/// What a step is about to cost.
pub struct Charge<'a> {
    /// The task's owner.
    pub caller: &'a Caller,
    /// The `cost` of the method.
    pub cost: u64,
    /// The skill or resume method.
    pub step: &'a str,
    /// The step's effect id.
    pub effect_id: Uuid,
    /// The task.
    pub task_id: Uuid,
    pub(super) store: &'a dyn Store,
}

/// A budget's decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The step may run.
    Charged,
    /// It may not yet. The caller reads the text.
    Refused(String),
}

/// The same budget for each caller, kept in the agent's store. All anonymous callers share one.
///
/// ```
/// # use a2a_runtime::{Allowance, Server};
/// # use std::time::Duration;
/// # fn with(server: Server) -> Server {
/// server.budget(Allowance::new(100).per(Duration::from_secs(24 * 60 * 60)))
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Allowance {
    limit: u64,
    period: Option<Duration>,
}

const LARGEST: u64 = i64::MAX as u64;

impl Allowance {
    /// Lets each caller spend this much in all.
    pub fn new(limit: u64) -> Self {
        Self { limit: limit.min(LARGEST - 1), period: None }
    }

    /// Renews the allowance at each multiple of `period` since the Unix epoch: a day begins at midnight UTC.
    pub fn per(self, period: Duration) -> Self {
        Self { period: Some(period), ..self }
    }
}

#[async_trait::async_trait]
impl Budget for Allowance {
    async fn charge(&self, charge: Charge<'_>) -> Result<Verdict, BoxError> {
        let (now, limit, cost) = (Timestamp::now().as_micros(), self.limit, charge.cost.min(LARGEST));
        let length = self.period.map(|period| i64::try_from(period.as_micros()).unwrap_or(i64::MAX).max(1));
        let period = length.map_or(0, |length| now - now % length);
        let spend = Spend {
            account: charge.caller.key().into(),
            period,
            task: charge.task_id,
            effect: charge.effect_id,
            cost,
            limit,
        };
        if charge.store.spend(spend).await? {
            return Ok(Verdict::Charged);
        }
        let renewal =
            self.period.map(|length| format!(" It is renewed at {}.", Timestamp::from_micros(period) + length));
        Ok(Verdict::Refused(format!(
            "This step costs {cost}, which is more than is left of your allowance of {limit}.{}",
            renewal.unwrap_or_default()
        )))
    }
}
