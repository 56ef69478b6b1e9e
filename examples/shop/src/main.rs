//! Serves the shop, with a page to try it on at `/a2a/playground`, and to MCP clients at `/mcp`. With the argument
//! `--stdio` it serves an MCP client that has started it.
//!
//! With `SHOP_CLERK_TOKEN` and `SHOP_MANAGER_TOKEN` set, callers need one of the two, and the manager
//! can approve large refunds. Without them everyone is anonymous, and nobody can.

use a2a_runtime::prelude::*;
use a2a_runtime::{BearerTokens, Caller};
use shop::{MANAGER, Shop};

/// What build.rs wrote.
const CARD: &str = include_str!(concat!(env!("OUT_DIR"), "/agent-card.json"));

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    let mut server = Server::new(Shop::default()).check_card(CARD).playground().mcp();
    let [clerk, manager] = ["SHOP_CLERK_TOKEN", "SHOP_MANAGER_TOKEN"].map(|name| std::env::var(name).ok());
    if clerk.is_some() || manager.is_some() {
        let tokens = BearerTokens::new()
            .with(clerk.unwrap_or_default(), Caller::new("clerk"))
            .with(manager.unwrap_or_default(), Caller::new("manager").with_scopes([MANAGER]));
        server = server.authenticator(tokens);
    }
    if std::env::args().any(|argument| argument == "--stdio") {
        server.serve_stdio().await
    } else {
        server.serve().await
    }
}
