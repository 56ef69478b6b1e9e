//! The HTTP side: settings, identity, the card, and each binding of the protocol.
//!
//! The [`builder`] starts an [`app::App`], which all [`routes`] share. A binding ([`jsonrpc`], [`rest`]) receives a
//! [`request`], names its operation, and passes it through [`calls`] to the engine. The binding for MCP has a folder of its own.
//!
//! - Nothing here holds task logic. A binding only translates.
//! - Every handler runs the [`guard`] first, and a request's body is read only once its caller is known.
//! - `Server::serve` and `Server::router` serve the same routes.

mod app;
pub(crate) mod auth;
mod builder;
mod calls;
mod card;
mod card_cache;
mod error;
mod guard;
pub(crate) mod handle;
mod head_timer;
mod health;
mod jsonrpc;
#[cfg(feature = "jwt")]
pub(crate) mod jwt;
mod listener;
mod log;
#[cfg(feature = "mcp")]
mod mcp;
mod origin;
#[cfg(feature = "playground")]
mod playground;
mod receive;
mod request;
mod request_log;
mod response;
mod rest;
mod routes;
mod settings;
mod sse;

pub use builder::Server;
pub use error::ServeError;
