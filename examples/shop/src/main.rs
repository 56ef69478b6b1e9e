//! Serves the shop.
//!
//! With `SHOP_CLERK_TOKEN` and `SHOP_MANAGER_TOKEN` set, callers need one of the two, and the manager
//! can approve large refunds. Without them everyone is anonymous, and nobody can.

use a2a_runtime::prelude::*;
use a2a_runtime::{BearerTokens, Caller};
use shop::{MANAGER, Shop};

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    let mut server = Server::new(Shop::default());
    let [clerk, manager] = ["SHOP_CLERK_TOKEN", "SHOP_MANAGER_TOKEN"].map(|name| std::env::var(name).ok());
    if clerk.is_some() || manager.is_some() {
        let tokens = BearerTokens::new()
            .with(clerk.unwrap_or_default(), Caller::new("clerk"))
            .with(manager.unwrap_or_default(), Caller::new("manager").with_scopes([MANAGER]));
        server = server.authenticator(tokens);
    }
    server.serve().await
}
