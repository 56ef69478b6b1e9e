//! The route at which Prometheus reads the server's metrics.

use a2a_runtime::BoxError;
use axum::Router;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;
use std::time::Duration;

/// From a write to the store up to a purchase that takes a week.
const BUCKETS_IN_SECONDS: [f64; 8] = [0.001, 0.01, 0.1, 1.0, 60.0, 3600.0, 86_400.0, 604_800.0];

/// `GET /metrics`. Call this before the server starts.
pub fn routes() -> Result<Router, BoxError> {
    let metrics = PrometheusBuilder::new().set_buckets(&BUCKETS_IN_SECONDS)?.install_recorder()?;
    let upkeep = metrics.clone();
    // Without this, measurements pile up in memory while nobody scrapes them.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    Ok(Router::new().route("/metrics", get(async move || metrics.render())))
}
