//! Folds the changes that writes append into the totals of tasks. A count is exact either way, but reads every change.

use super::errors::last_cause;
use super::pool::Pool;
use crate::store::Result;
use std::sync::Weak;
use std::time::Duration;

const FOLD_EVERY: Duration = Duration::from_secs(1);

pub async fn fold(pool: &Pool) -> Result<()> {
    pool.succeeds("SELECT a2a_fold_counts()", &[]).await.map(drop)
}

/// Ends when the store is closed or dropped.
pub async fn keep_folding(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(FOLD_EVERY).await;
        let Some(pool) = pool.upgrade().filter(|pool| !pool.is_closed()) else { return };
        if let Err(error) = fold(&pool).await {
            tracing::warn!("cannot add up the counts of tasks: {}", last_cause(&*error));
        }
    }
}
