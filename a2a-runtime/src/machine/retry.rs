//! When a step or a clean-up that has failed is tried again.

use crate::protocol::Timestamp;
use crate::task::call::Retries;
use backon::{BackoffBuilder, ExponentialBuilder};
use std::time::Duration;

const LONGEST_DELAY: Duration = Duration::from_secs(5 * 60);

/// Counts a failure, and gives the time of the next try. `None` once `retry_for` has passed since the first failure.
pub fn next_try(retries: &mut Option<Retries>, retry_for: Duration, now: Timestamp) -> Option<Timestamp> {
    let retries = retries.get_or_insert(Retries { failures: 0, until: now + retry_for });
    let mut delays = ExponentialBuilder::new().with_max_delay(LONGEST_DELAY).with_max_times(16).build();
    let delay = delays.nth(retries.failures as usize).unwrap_or(LONGEST_DELAY);
    retries.failures = retries.failures.saturating_add(1);
    (now < retries.until).then(|| retries.until.min(now + delay))
}
