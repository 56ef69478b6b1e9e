//! A started server: the state that every handler shares.

use super::auth::Authenticator;
use super::card_cache::Cards;
use super::guard;
use super::settings::Settings;
use crate::agent::card::Deployment;
use crate::engine::{self, Engine};
use crate::protocol::Error;
use axum::extract::OriginalUri;
use http::request::Parts;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::task::TaskTracker;

/// How long a shutdown waits for its last replies to be read.
const LAST_REPLIES: Duration = Duration::from_secs(3);

pub struct App {
    pub engine: Arc<Engine>,
    pub settings: Settings,
    pub authenticator: Option<Box<dyn Authenticator>>,
    /// Where the server listens. `None` for a router, whose host listens.
    pub address: Option<SocketAddr>,
    pub cards: Cards,
    pub connections: TaskTracker,
}

impl App {
    pub fn new(
        engine: Arc<Engine>,
        settings: Settings,
        authenticator: Option<Box<dyn Authenticator>>,
        address: Option<SocketAddr>,
    ) -> Self {
        Self { engine, settings, authenticator, address, cards: Cards::new(), connections: TaskTracker::new() }
    }

    /// Where the card and the endpoint are, for a caller who has looked elsewhere.
    pub fn directions(&self, request: &Parts) -> Result<String, Error> {
        let (base, endpoint) = (self.base_url(request)?, self.deployment(request, false)?.endpoint);
        Ok(format!("The agent's card is at {base}{}, and its JSON-RPC endpoint is {endpoint}", self.settings.card_path))
    }

    /// Every handler calls this first.
    pub fn guard(&self, request: &Parts) -> Result<(), Error> {
        let is_unprotected = self.authenticator.is_none() && !self.settings.anonymous;
        if is_unprotected && self.settings.public_url.is_none() {
            guard::check_is_direct(request)?;
        }
        let is_local = self.address.map_or(is_unprotected, |address| address.ip().to_canonical().is_loopback());
        if is_local { guard::check(request, &self.settings) } else { Ok(()) }
    }

    /// Where this request's sender reaches the server's root. Forwarded headers are not trusted.
    pub fn base_url(&self, request: &Parts) -> Result<String, Error> {
        if let Some(url) = &self.settings.public_url {
            return Ok(url.base.clone());
        }
        let host = guard::authority(request)?
            .map(|authority| authority.to_string())
            .or(self.address.map(|address| address.to_string()));
        let whole = request.extensions.get::<OriginalUri>().map_or(request.uri.path(), |original| original.path());
        let nested_under = whole.strip_suffix(request.uri.path()).unwrap_or(whole);
        Ok(format!("http://{}{nested_under}", host.as_deref().unwrap_or("localhost")))
    }

    pub fn deployment(&self, request: &Parts, v0_3: bool) -> Result<Deployment, Error> {
        let path = Some(self.settings.path.as_str()).filter(|path| !path.is_empty());
        let nested_root = request.extensions.get::<axum::extract::NestedPath>().map(|_| "");
        Ok(Deployment {
            endpoint: self.base_url(request)? + path.or(nested_root).unwrap_or("/"),
            v0_3: v0_3 && self.settings.v0_3,
            push: self.engine.pushes(),
            recognizes_resends: self.engine.is_durable()
                && (self.authenticator.is_some() || !self.engine.setup.is_public),
            security: self.authenticator.as_ref().map(|authenticator| authenticator.scheme()),
        })
    }

    pub async fn shut_down(&self) {
        engine::shut_down(&self.engine).await;
        self.connections.close();
        _ = tokio::time::timeout(LAST_REPLIES, self.connections.wait()).await;
        self.engine.close_store().await;
    }
}
