//! Settings, from the builder or else the environment.

use super::ServeError;
use super::origin::{is_loopback, origin_of};
use crate::agent::BoxError;
use crate::agent::contract::Contract;
use crate::engine::Times;
use crate::limits::Limits;
use crate::seal::SealKeys;
use crate::store::{MemoryStore, SqliteStore, Store, sqlite_file};
use http::Uri;
use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

pub const CARD_PATH: &str = "/.well-known/agent-card.json";
pub const OLD_CARD_PATH: &str = "/.well-known/agent.json";
pub const PING_PATH: &str = "/ping";
pub const READY_PATH: &str = "/ping/ready";
pub const MCP_PATH: &str = "/mcp";
const HOUR: Duration = Duration::from_secs(60 * 60);
const MONTH: Duration = HOUR.saturating_mul(30 * 24);

/// What the builder was told.
#[derive(Default)]
pub struct Given {
    pub listen: Option<String>,
    pub store: Option<String>,
    pub seal_keys: Option<String>,
    pub public_url: Option<String>,
    pub path: Option<String>,
    pub card_path: Option<String>,
    pub anonymous: Option<bool>,
    pub pause_ttl: Option<Duration>,
    pub retention: Option<Duration>,
    pub step_timeout: Option<Duration>,
    pub shutdown_grace: Option<Duration>,
    pub limits: Limits,
    pub only_v1: bool,
    pub ignores_environment: bool,
    pub cors: Vec<String>,
    pub mcp: bool,
    #[cfg(feature = "playground")]
    pub playground: bool,
}

pub struct Settings {
    pub public_url: Option<PublicUrl>,
    /// With no trailing slash, so the root is empty.
    pub path: String,
    pub card_path: String,
    pub anonymous: bool,
    pub times: Times,
    pub v0_3: bool,
    pub cors: Vec<String>,
    pub mcp: bool,
    #[cfg(feature = "playground")]
    pub playground: bool,
}

pub struct PublicUrl {
    /// With no trailing slash.
    pub base: String,
    pub host: String,
    pub origin: String,
}

fn route(text: &str) -> Option<String> {
    let is_plain = |segment: &str| {
        !matches!(segment, "" | "." | "..") && segment.chars().all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c))
    };
    match text.trim().trim_matches('/') {
        "" => Some(String::new()),
        path => path.split('/').all(is_plain).then(|| format!("/{path}")),
    }
}

fn public_url(text: &str) -> Option<PublicUrl> {
    let uri: Uri = text.parse().ok().filter(|_| !text.contains(['?', '#']))?;
    let origin = origin_of(&uri)?;
    Some(PublicUrl {
        base: format!("{origin}{}", uri.path().trim_end_matches('/')),
        host: uri.host()?.to_lowercase(),
        origin,
    })
}

fn switch(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

impl Given {
    pub fn variable(&self, name: &str) -> Result<Option<String>, ServeError> {
        match std::env::var(name) {
            _ if self.ignores_environment => Ok(None),
            Err(std::env::VarError::NotUnicode(_)) => Err(ServeError::new(format!("{name} is not valid Unicode."))),
            value => Ok(value.ok().filter(|value| !value.trim().is_empty())),
        }
    }

    /// The builder's text or else the variable's, read by `parse`.
    fn setting<T>(
        &self,
        name: &str,
        given: Option<&String>,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, ServeError> {
        let Some(text) = given.cloned().map_or_else(|| self.variable(name), |given| Ok(Some(given)))? else {
            return Ok(None);
        };
        parse(text.trim())
            .map(Some)
            .ok_or_else(|| ServeError::new(format!("{name} is {text:?}, but must be {expected}.")))
    }

    fn duration(&self, name: &str, given: Option<Duration>, default: Duration) -> Result<Duration, ServeError> {
        let given = given.map(|given| humantime::format_duration(given).to_string());
        let may_be_zero = name == "A2A_SHUTDOWN_GRACE";
        let parse = |text: &str| {
            // A capital M could be minutes or months.
            let is_ambiguous = text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M");
            humantime::parse_duration(&text.to_lowercase())
                .ok()
                .filter(|duration| !is_ambiguous && (may_be_zero || !duration.is_zero()))
        };
        Ok(self
            .setting(
                name,
                given.as_ref(),
                "a length of time above zero, with its unit, such as 90s, 15m, 24h or 30d",
                parse,
            )?
            .unwrap_or(default))
    }

    pub fn resolve(&self) -> Result<Settings, ServeError> {
        self.limits.check().map_err(ServeError::new)?;
        const A_PATH: &str = "a path of letters, digits and `-._~/` that the server has no other use for";
        let card_path = self.card_path.as_deref().unwrap_or(CARD_PATH);
        let bad_card_path = || ServeError::new(format!("The card's path is {card_path:?}, but must be {A_PATH}."));
        let card_path = route(card_path)
            .filter(|path| !["", PING_PATH, READY_PATH].contains(&path.as_str()))
            .ok_or_else(bad_card_path)?;
        let is_for_mcp = |path: &str| self.mcp && (path == MCP_PATH || path.starts_with("/.well-known/oauth-"));
        let is_free = |path: &String| {
            ![PING_PATH, READY_PATH, OLD_CARD_PATH, &card_path].contains(&path.as_str()) && !is_for_mcp(path)
        };
        let path = self
            .setting("A2A_PATH", self.path.as_ref(), A_PATH, |text| route(text).filter(is_free))?
            .unwrap_or("/a2a".into());
        let taken_below = |below| format!("{card_path}/").starts_with(&format!("{path}/{below}/"));
        if path == card_path || is_for_mcp(&card_path) || ["rest", "playground"].into_iter().any(taken_below) {
            return Err(bad_card_path());
        }
        let origin = |text: &String| {
            let origin = text.trim().parse().ok().filter(|uri: &Uri| uri.path() == "/").as_ref().and_then(origin_of);
            origin.ok_or_else(|| {
                ServeError::new(format!(
                    "The CORS origin {text:?} must be a scheme and a host, such as https://app.example.com."
                ))
            })
        };
        Ok(Settings {
            public_url: self.setting(
                "A2A_PUBLIC_URL",
                self.public_url.as_ref(),
                "an http or https URL with no user and no query",
                public_url,
            )?,
            anonymous: self
                .setting("A2A_ANONYMOUS", self.anonymous.map(|given| given.to_string()).as_ref(), "1 or 0", switch)?
                .unwrap_or(false),
            times: Times {
                pause_ttl: self.duration("A2A_PAUSE_TTL", self.pause_ttl, MONTH)?,
                retention: self.duration("A2A_RETENTION", self.retention, MONTH)?,
                step_timeout: self.duration("A2A_STEP_TIMEOUT", self.step_timeout, 24 * HOUR)?,
                shutdown_grace: self.duration("A2A_SHUTDOWN_GRACE", self.shutdown_grace, Duration::from_secs(20))?,
            },
            v0_3: !self.only_v1,
            mcp: self.mcp,
            #[cfg(feature = "playground")]
            playground: self.playground,
            cors: self.cors.iter().map(origin).collect::<Result<_, _>>()?,
            path,
            card_path,
        })
    }

    pub fn listen_address(&self) -> Result<Vec<SocketAddr>, ServeError> {
        let resolve = |text: &str| std::net::ToSocketAddrs::to_socket_addrs(text).ok().map(Vec::from_iter);
        let given =
            self.setting("A2A_LISTEN", self.listen.as_ref(), "an address and a port, such as 127.0.0.1:8080", resolve)?;
        Ok(given.unwrap_or_else(|| vec![SocketAddr::from(([127, 0, 0, 1], 8080))]))
    }

    /// Unlike other variables, a blank one is refused. It is most likely a secret that failed to load.
    pub fn seal_keys(&self) -> Result<Option<SealKeys>, ServeError> {
        let variable = || std::env::var_os("A2A_SEAL_KEYS").filter(|_| !self.ignores_environment);
        let text = self.seal_keys.clone().or_else(|| Some(variable()?.to_string_lossy().into()));
        let refusal = |problem| {
            let remedy = "give keys of 32 bytes with commas between them, each as `openssl rand -base64 32` makes one";
            ServeError::new(format!("A2A_SEAL_KEYS {problem}, so {remedy}."))
        };
        text.map(|text| SealKeys::parse(&text).map_err(refusal)).transpose()
    }

    pub fn store_choice(&self, contract: &Contract) -> Result<StoreChoice, ServeError> {
        let Some(text) = self.setting("A2A_STORE", self.store.as_ref(), "", |text| Some(text.to_owned()))? else {
            return Ok(StoreChoice::Sqlite(format!(".a2a/{}.db", contract.slug())));
        };
        let (scheme, rest) = text.split_once(':').unwrap_or((&text, ""));
        match (scheme.trim().to_lowercase().as_str(), rest.trim()) {
            ("memory", "") => Ok(StoreChoice::Memory),
            ("sqlite" | "sqlite3", rest) => match sqlite_file(rest) {
                Ok(file) => Ok(file.map_or(StoreChoice::Memory, |path| StoreChoice::Sqlite(path.into()))),
                Err(problem) => Err(ServeError::new(format!("A2A_STORE {problem}."))),
            },
            ("postgres" | "postgresql", rest) if rest.starts_with("//") => {
                Ok(StoreChoice::Postgres(format!("postgres:{rest}")))
            }
            // The value is left out, since it may hold a password.
            _ => Err(ServeError::new("A2A_STORE must be `sqlite:PATH`, `memory` or `postgres://…`.".into())),
        }
    }
}

impl Settings {
    /// A server that other machines can reach must say who may call it.
    pub fn check_exposure(&self, listener: Option<SocketAddr>, authenticates: bool) -> Result<(), ServeError> {
        let listening = listener
            .filter(|address| !address.ip().to_canonical().is_loopback())
            .map(|address| format!("A2A_LISTEN ({address})"));
        let published = self
            .public_url
            .as_ref()
            .filter(|url| !is_loopback(&url.host))
            .map(|url| format!("A2A_PUBLIC_URL ({})", url.base));
        match listening.or(published).filter(|_| !authenticates && !self.anonymous) {
            Some(setting) => Err(ServeError::new(format!(
                "{setting} is not loopback, so give the server an authenticator, or set A2A_ANONYMOUS=1 to let anyone call it."
            ))),
            None => Ok(()),
        }
    }
}

pub enum StoreChoice {
    Memory,
    Sqlite(String),
    Postgres(String),
}

impl StoreChoice {
    pub async fn open(&self) -> Result<Box<dyn Store>, BoxError> {
        Ok(match self {
            Self::Memory => Box::new(MemoryStore::new()),
            Self::Sqlite(path) => Box::new(SqliteStore::open(path)?),
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => Box::new(crate::store::PostgresStore::connect(url).await?),
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_url) => return Err("this build lacks the `postgres` feature of a2a-runtime".into()),
        })
    }
}

impl fmt::Display for StoreChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::Sqlite(path) => write!(f, "sqlite:{path}"),
            Self::Postgres(_) => f.write_str("in PostgreSQL"),
        }
    }
}
