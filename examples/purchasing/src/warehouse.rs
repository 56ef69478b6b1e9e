//! Stands in for the supplier's warehouse, so that the agent can be tried with nobody to call its webhook.

use crate::fulfilment::{Shipment, shipped};
use a2a_runtime::protocol::Error;
use a2a_runtime::{Handle, OverviewFilter, WaitKind};
use std::time::Duration;

/// Every few seconds, it ships each order that waits for its shipment.
pub async fn ship_orders(handle: Handle) -> Result<(), Error> {
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        let mut waiting =
            handle.overviews(OverviewFilter { kind: Some(WaitKind::Signal), ..OverviewFilter::default() });
        while let Some(order) = waiting.next().await? {
            handle.signal(shipped(&order.task_id), Shipment { tracking: "TRIAL".into() }).await?;
        }
    }
}
