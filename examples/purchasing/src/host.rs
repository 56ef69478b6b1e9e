//! Puts the agent, its callers, its supplier, its webhook and its metrics on one server.

use crate::approvals::{DIRECTOR, FINANCE, MANAGER};
use crate::{Books, Purchasing, metrics, supplier, webhook};
use a2a_runtime::client::Connection;
use a2a_runtime::prelude::*;
use a2a_runtime::{BearerTokens, Caller};

const OPERATE: &str = "purchases:operate";

/// Two of them hold `FINANCE`, so that a large purchase has a second approver whoever was its first.
pub fn callers(token: impl Fn(&str) -> String) -> BearerTokens {
    BearerTokens::new()
        .with(token("clerk"), Caller::new("clerk"))
        .with(token("manager"), Caller::new("manager").with_scopes([MANAGER, FINANCE]))
        .with(token("director"), Caller::new("director").with_scopes([MANAGER, DIRECTOR, FINANCE]))
        .with(token("operator"), Caller::new("operator").with_scopes([OPERATE]))
}

/// `token` gives the bearer token of each party: `clerk`, `manager`, `director`, `operator` and `supplier`.
pub async fn server(supplier_url: &str, token: impl Fn(&str) -> String) -> Result<Server, BoxError> {
    let connection = Connection::discover_later(supplier_url)?;
    match connection.card().await {
        Ok(live) => a2a_build::check_peer(supplier::CARD, &live)?,
        Err(error) => eprintln!("Orders will wait until the supplier can be reached: {error}"),
    }
    let agent = Purchasing { books: Books::with_budget(10_000_000) };
    let server = Server::new(agent)
        .authenticator(callers(&token))
        .operators(OPERATE)
        .peer(supplier::PEER, connection)
        .playground();
    let shipments = webhook::routes(server.handle(), token("supplier"));
    Ok(server.routes(shipments).routes(metrics::routes()?))
}
