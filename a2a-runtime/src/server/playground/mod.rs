//! A page on which to try the agent.

use super::app::App;
use std::sync::Arc;

pub const PATH: &str = "/playground";

/// `path` is the JSON-RPC endpoint's, with no trailing slash.
pub fn routes(_path: &str) -> axum::Router<Arc<App>> {
    axum::Router::new()
}
