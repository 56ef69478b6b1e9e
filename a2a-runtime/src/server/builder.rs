//! [`Server`], which gathers the settings and starts the agent.

use super::app::App;
use super::auth::Authenticator;
use super::error::ServeError;
use super::handle::Handle;
use super::settings::{Given, Settings};
use super::{card, listener, log, routes};
use crate::agent::{Agent, BoxError, BoxFuture};
use crate::budget::Budget;
use crate::clock::{Clock, ManualClock};
use crate::engine::{self, Happening, Options};
use crate::input::catalog::Catalog;
use crate::limits::Limits;
use crate::protocol::Message;
use crate::store::Store;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{broadcast, watch};

/// How far a follower may lag before it misses something.
const HAPPENINGS: usize = 1024;

/// Serves an agent. Each setting that has an `A2A_*` variable reads it, unless its method is called.
///
/// ```no_run
/// # use a2a_runtime::prelude::*;
/// # async fn run(agent: impl Agent) -> Result<(), ServeError> {
/// Server::new(agent).listen("127.0.0.1:9000").store_url("sqlite:tasks.db").serve().await
/// # }
/// ```
#[must_use = "a server does nothing until `serve` or `router` is awaited"]
pub struct Server {
    catalog: Result<Catalog, String>,
    given: Given,
    options: Options,
    store: Option<Box<dyn Store>>,
    authenticator: Option<Box<dyn Authenticator>>,
    built_card: Option<String>,
    host_routes: Vec<axum::Router>,
    started: watch::Sender<Option<Arc<App>>>,
    happenings: broadcast::Sender<Happening>,
}

impl Server {
    /// A server with the default settings.
    pub fn new(agent: impl Agent) -> Self {
        Self {
            catalog: Catalog::new(agent),
            given: Given::default(),
            options: Options::default(),
            store: None,
            authenticator: None,
            built_card: None,
            host_routes: Vec::new(),
            started: watch::Sender::new(None),
            happenings: broadcast::Sender::new(HAPPENINGS),
        }
    }

    /// `A2A_LISTEN`: the address and port. `127.0.0.1:8080` by default.
    pub fn listen(mut self, address: impl ToString) -> Self {
        self.given.listen = Some(address.to_string());
        self
    }

    /// `A2A_STORE`: `sqlite:PATH`, `memory` or `postgres://…`. `sqlite:.a2a/<agent>.db` by default.
    pub fn store_url(mut self, url: impl Into<String>) -> Self {
        self.given.store = Some(url.into());
        self
    }

    /// Keeps tasks in this store, in place of the one that `A2A_STORE` names.
    pub fn store(mut self, store: impl Store) -> Self {
        self.store = Some(Box::new(store));
        self
    }

    /// `A2A_SEAL_KEYS`: encrypts what the store holds. The keys have 32 bytes each, in base64 and with commas between them.
    ///
    /// The first is the current one. A store that is sealed with a later one is rotated to it at the start, and a store
    /// with no seal is sealed then.
    pub fn seal_keys(mut self, keys: impl Into<String>) -> Self {
        self.given.seal_keys = Some(keys.into());
        self
    }

    /// `A2A_PUBLIC_URL`: the base of the card's URLs, with any path prefix. By default, the request's `Host`.
    pub fn public_url(mut self, url: impl Into<String>) -> Self {
        self.given.public_url = Some(url.into());
        self
    }

    /// `A2A_PATH`: the JSON-RPC endpoint, with REST under `<path>/rest`. `/a2a` by default.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.given.path = Some(path.into());
        self
    }

    /// Serves the card here, in place of `/.well-known/agent-card.json`.
    pub fn card_path(mut self, path: impl Into<String>) -> Self {
        self.given.card_path = Some(path.into());
        self
    }

    /// `A2A_ANONYMOUS`: whether a server with no authenticator may be reached from other machines.
    pub fn anonymous(mut self, allowed: bool) -> Self {
        self.given.anonymous = Some(allowed);
        self
    }

    /// `A2A_PAUSE_TTL`: how long a pause waits for its answer, or a task for a signal, and how long a signal is kept. 30 days by default.
    pub fn pause_ttl(mut self, ttl: Duration) -> Self {
        self.given.pause_ttl = Some(ttl);
        self
    }

    /// `A2A_RETENTION`: how long a finished task is kept. 30 days by default.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.given.retention = Some(retention);
        self
    }

    /// `A2A_STEP_TIMEOUT`: how long one step may run. 24 hours by default.
    pub fn step_timeout(mut self, timeout: Duration) -> Self {
        self.given.step_timeout = Some(timeout);
        self
    }

    /// `A2A_SHUTDOWN_GRACE`: how long a shutdown waits for running steps. 20 seconds by default.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.given.shutdown_grace = Some(grace);
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.given.limits = limits;
        self
    }

    /// Takes the time from this clock, in place of the system's. It is for tests.
    pub fn clock(mut self, clock: ManualClock) -> Self {
        self.options.clock = Clock::Manual(clock);
        self
    }

    /// Whether to serve A2A 0.3 beside 1.0. It is on by default.
    pub fn v0_3(mut self, serve: bool) -> Self {
        self.given.only_v1 = !serve;
        self
    }

    /// Lets pages of these origins, such as `https://app.example.com`, call the agent from a browser.
    pub fn cors(mut self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.given.cors.extend(origins.into_iter().map(Into::into));
        self
    }

    /// Serves routes of your own beside the agent's, such as a webhook that sets a [signal](Handle::signal).
    ///
    /// They get the server's limits on a request's size and time, its check of `Host` and `Origin`, and its shutdown.
    /// They do not get its authenticator, so check the sender yourself. The router's fallback is not used.
    pub fn routes(mut self, routes: axum::Router) -> Self {
        self.host_routes.push(routes);
        self
    }

    /// Requires credentials for everything but the public card and `/ping`.
    pub fn authenticator(mut self, authenticator: impl Authenticator) -> Self {
        self.authenticator = Some(Box::new(authenticator));
        self
    }

    /// Lets the holders of this scope list, get, follow and cancel every caller's tasks. They cannot answer for anyone.
    ///
    /// Each task that they read has its [`Overview`](crate::Overview) in its metadata.
    pub fn operators(mut self, scope: impl Into<String>) -> Self {
        self.options.operators = Some(scope.into().trim().into());
        self
    }

    /// Charges each method's `cost` to this budget.
    pub fn budget(mut self, budget: impl Budget) -> Self {
        self.options.budget = Some(Box::new(budget));
        self
    }

    /// Lets tasks delegate to another agent under this name. The connection holds the credentials, so no task does.
    #[cfg(feature = "client")]
    pub fn peer(mut self, name: impl Into<String>, connection: impl Into<engine::Peer>) -> Self {
        self.options.peers.insert(name.into(), connection.into());
        self
    }

    /// Lets `choose` name a skill for a message that names none. With `None` the default skill takes it.
    pub fn choose_skill(mut self, choose: impl Fn(&Message) -> Option<String> + Send + Sync + 'static) -> Self {
        self.options.chooser = Some(Box::new(choose));
        self
    }

    /// Gives a model the messages that no other rule gives to a skill.
    #[cfg(feature = "model")]
    pub fn model(mut self, model: impl Into<crate::model::ModelLoop>) -> Self {
        self.options.model = Some(model.into());
        self
    }

    /// Turns push notifications on.
    #[cfg(feature = "push")]
    pub fn push(mut self, push: crate::push::Push) -> Self {
        self.options.push = Some(push);
        self
    }

    /// Serves a page at `<path>/playground` on which to try the agent.
    #[cfg(feature = "playground")]
    pub fn playground(mut self) -> Self {
        self.given.playground = true;
        self
    }

    /// Also serves the agent to MCP clients, at `/mcp`. Each skill is a tool, and each pause a form for the user.
    #[cfg(feature = "mcp")]
    pub fn mcp(mut self) -> Self {
        self.given.mcp = true;
        self
    }

    /// Refuses to start unless this card, as `a2a-build` wrote it, is the agent's own but for its deployment fields.
    pub fn check_card(mut self, json: impl Into<String>) -> Self {
        self.built_card = Some(json.into());
        self
    }

    /// Ignores the `A2A_*` variables, so that a test runs alike in every shell.
    #[cfg(feature = "client")]
    pub(crate) fn without_environment(mut self) -> Self {
        self.given.ignores_environment = true;
        self
    }

    /// A way into the server from the same process. Its calls wait until the server has started.
    pub fn handle(&self) -> Handle {
        Handle { started: self.started.subscribe(), happenings: self.happenings.downgrade() }
    }

    /// Listens until Ctrl-C, `SIGTERM` or [`Handle::shut_down`], then shuts down gracefully.
    ///
    /// Unless a `tracing` subscriber is set, it sets one that writes to stderr and reads `RUST_LOG`.
    pub async fn serve(self) -> Result<(), ServeError> {
        self.serving().await
    }

    /// Starts the agent and gives its routes, to merge or nest in your own axum app.
    pub async fn router(self) -> Result<axum::Router, ServeError> {
        self.routing().await
    }

    /// Serves MCP on stdin and stdout, and nothing else, until the client closes stdin or a signal comes.
    ///
    /// On Unix, whatever else the process prints goes to stderr. A relative path of a SQLite store is under the user's
    /// folder for data. With an authenticator, the caller is the one whose token is in `A2A_MCP_TOKEN`.
    #[cfg(feature = "mcp")]
    pub async fn serve_stdio(self) -> Result<(), ServeError> {
        self.serving_stdio().await
    }

    // These are boxed so that the server is compiled once, here, and not at each build of an agent.

    fn serving(mut self) -> BoxFuture<'static, Result<(), ServeError>> {
        Box::pin(async move {
            log::to_stderr();
            let settings = self.given.resolve()?;
            let check = |address| settings.check_exposure(Some(address), self.authenticator.is_some());
            let listener = listener::bind(&self.given.listen_address()?, check).await?;
            let address = listener
                .local_addr()
                .map_err(|error| ServeError::new(format!("Cannot listen: {error}.")).caused_by(error))?;
            let stop = listener::stop_signals()?;
            let host_routes = routes::of_host(std::mem::take(&mut self.host_routes), &settings)?;
            listener::serve(listener, self.start(settings, Some(address)).await?, host_routes, stop).await;
            Ok(())
        })
    }

    fn routing(mut self) -> BoxFuture<'static, Result<axum::Router, ServeError>> {
        Box::pin(async move {
            let settings = self.given.resolve()?;
            settings.check_exposure(None, self.authenticator.is_some())?;
            let host_routes = routes::of_host(std::mem::take(&mut self.host_routes), &settings)?;
            Ok(routes::router(self.start(settings, None).await?, host_routes))
        })
    }

    #[cfg(feature = "mcp")]
    fn serving_stdio(mut self) -> BoxFuture<'static, Result<(), ServeError>> {
        use super::mcp::{local_store, stdio};
        Box::pin(async move {
            log::to_stderr();
            let (stdout, stop) = (stdio::take_stdout()?, listener::stop_signals()?);
            let (settings, token) = (self.given.resolve()?, self.given.variable(stdio::TOKEN_VARIABLE)?);
            if let (None, Ok(Catalog { contract, .. })) = (&self.store, &self.catalog)
                && let ref choice @ super::settings::StoreChoice::Sqlite(ref path) =
                    self.given.store_choice(contract)?
            {
                let store = local_store::open(path).await.map_err(|cause| unusable(&contract.name, choice, cause))?;
                self.store = Some(Box::new(store));
            }
            stdio::serve(self.start(settings, None).await?, token, stdout, stop).await
        })
    }

    async fn start(self, settings: Settings, address: Option<SocketAddr>) -> Result<Arc<App>, ServeError> {
        let catalog = self.catalog.map_err(ServeError::new)?;
        if let Some(built) = &self.built_card {
            card::check(built, &catalog.contract)?;
        }
        if self.options.operators.is_some() && self.authenticator.is_none() {
            return Err(ServeError::new(
                "Operators are known by their scope, so give the server an authenticator.".into(),
            ));
        }
        let (name, seal_keys) = (catalog.contract.name.clone(), self.given.seal_keys()?);
        let store = match self.store {
            Some(store) => store,
            None => {
                let choice = self.given.store_choice(&catalog.contract)?;
                choice.open().await.map_err(|cause| unusable(&name, &choice, cause))?
            }
        };
        let location = store.location();
        let options = Options { is_public: settings.anonymous, limits: self.given.limits, seal_keys, ..self.options };
        let engine = engine::start(catalog, store, options, settings.times, self.happenings);
        let engine = engine.await.map_err(|cause| unusable(&name, location, cause))?;
        let app = Arc::new(App::new(engine, settings, self.authenticator, address));
        self.started.send_replace(Some(app.clone()));
        Ok(app)
    }
}

fn unusable(agent: &str, store: impl std::fmt::Display, cause: BoxError) -> ServeError {
    let problem = cause.to_string();
    ServeError::new(format!("The agent `{agent}` cannot use the store {store}: {}.", problem.trim_end_matches('.')))
        .caused_by(cause)
}
