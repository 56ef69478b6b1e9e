//! Serves the agent, with a page to try it on at `/a2a/playground`.
//!
//! Each party has a bearer token: `PURCHASING_CLERK_TOKEN`, and the same with `MANAGER`, `DIRECTOR` and `SUPPLIER`.

use a2a_runtime::prelude::*;
use a2a_runtime::{BearerTokens, Caller};
use purchasing::approvals::{DIRECTOR, FINANCE, MANAGER};
use purchasing::{Books, Purchasing, webhook};

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    let token = |party: &str| std::env::var(format!("PURCHASING_{party}_TOKEN")).unwrap_or_default();
    let tokens = BearerTokens::new()
        .with(token("CLERK"), Caller::new("clerk"))
        .with(token("MANAGER"), Caller::new("manager").with_scopes([MANAGER]))
        .with(token("DIRECTOR"), Caller::new("director").with_scopes([MANAGER, DIRECTOR, FINANCE]));
    let server = Server::new(Purchasing { books: Books::with_budget(10_000_000) }).authenticator(tokens).playground();
    let shipments = webhook::routes(server.handle(), token("SUPPLIER"));
    server.routes(shipments).serve().await
}
