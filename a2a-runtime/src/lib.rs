//! Turns an impl block into a durable [A2A](https://a2a-protocol.org) (Agent2Agent) server.
//!
//! A2A is a protocol by which one program hands work to another over HTTP. With [`#[a2a_agent]`](a2a_agent), each `#[skill]`
//! method is something that callers can ask for. Its doc comment and its types become the card and the JSON Schemas that tell
//! them how. A [`Server`] then serves it, and keeps each task in SQLite.
//!
//! ```no_run
//! use a2a_runtime::prelude::*;
//!
//! struct Hello;
//!
//! #[a2a_agent]
//! impl Hello {
//!     /// Greets someone by name.
//!     #[skill]
//!     async fn greet(&self, name: String) -> String {
//!         format!("Hello, {name}!")
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), ServeError> {
//!     Server::new(Hello).serve().await
//! }
//! ```
//!
//! # Pauses and waits
//!
//! A method that returns a [`Step`] can stop and go on later, even after a restart. It names a `#[resume]` method and the values
//! to call it with. That is a [`Continuation`], which can then ask a question or wait for a time, a [`Signal`] or another agent.
//!
//! ```
//! use a2a_runtime::prelude::*;
//!
//! struct Bank;
//!
//! #[a2a_agent]
//! impl Bank {
//!     /// Sends money once the caller has confirmed.
//!     #[skill]
//!     async fn transfer(&self, cents: u64) -> Step<String> {
//!         BankContinuation::send(cents).ask(format!("Send {cents} cents?"))
//!     }
//!
//!     // It runs only after a grant, and only once.
//!     #[resume]
//!     async fn send(&self, cx: &Context, cents: u64, #[answer] _granted: Approval) -> String {
//!         format!("Sent {cents} cents, with the reference {}.", cx.effect_id())
//!     }
//! }
//! ```
//!
//! # Where to look
//!
//! | To | See |
//! |---|---|
//! | Write a skill | [`prelude`], [`Context`], [`File`], [`SkillError`](derive@SkillError) |
//! | Say who may call, and what it costs | [`Authenticator`], [`BearerTokens`], [`Caller`], [`Allowance`] |
//! | Act on tasks from your own code | [`Handle`] |
//! | Keep tasks elsewhere | [`Server::store_url`], [`store`] |
//!
//! The repository's `docs` folder has a guide and the manual.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `server` (default) | [`Server`] and all that serves. Without it, the crate is light enough for a build script. |
//! | `client` | The module `client`, a typed client for each agent, and `Server::peer` for delegating to other agents. |
//! | `jwt` | `Jwt`, which authenticates callers by JSON Web Token. |
//! | `mcp` | `Server::mcp` and `Server::serve_stdio`, which serve the skills as tools to MCP clients. |
//! | `model` | The module `model`, in which a language model takes prose and calls the skills. |
//! | `otel` | OpenTelemetry traces that follow a task through restarts and to other agents. |
//! | `playground` | `Server::playground`, a web page on which to try the agent. |
//! | `postgres` | `store::PostgresStore`, which several replicas can share. |
//! | `push` | `Push` and `Server::push`, which send a task's updates to a caller's URL. |

// On docs.rs, each item says which feature it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]
// Without the server, what only the engine reads is left unread.
#![cfg_attr(not(feature = "server"), allow(dead_code))]

extern crate self as a2a_runtime;

mod agent;
#[cfg(feature = "server")]
mod budget;
mod causes;
#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "server")]
mod clock;
#[cfg(feature = "server")]
mod engine;
#[cfg(feature = "server")]
mod input;
#[cfg(feature = "server")]
mod limits;
#[cfg(feature = "server")]
mod lock;
#[cfg(feature = "server")]
mod machine;
#[cfg(feature = "model")]
pub mod model;
#[cfg(feature = "otel")]
mod otel;
pub mod protocol;
#[cfg(feature = "push")]
mod push;
#[cfg(any(feature = "client", feature = "server"))]
mod random;
#[cfg(feature = "server")]
mod seal;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
pub mod store;
#[cfg(feature = "server")]
mod task;
#[cfg(feature = "server")]
mod upgrade;
#[cfg(any(feature = "jwt", feature = "push"))]
mod user_agent;

#[cfg(feature = "server")]
use lock::lock;

pub use a2a_macros::{SkillError, a2a_agent, resume, skill};
pub use agent::abandoned::{Abandoned, Why};
pub use agent::approval::{Approval, Decision};
pub use agent::caller::{Answerer, Caller, CallerId, Who};
pub use agent::context::{ArtifactWriter, Context};
pub use agent::continuation::Continuation;
pub use agent::failure::SkillError;
pub use agent::peer_call::PeerCall;
pub use agent::peer_result::{Delegated, NoPublicError, PeerError, PeerErrorKind, PeerOutput};
pub use agent::port::EarlierTask;
pub use agent::reply::Reply;
pub use agent::signal::Signal;
pub use agent::step::{Step, Wait};
pub use agent::{Agent, BoxError, takes};
pub use async_trait::async_trait;
pub use protocol::{File, Part};

#[cfg(all(feature = "client", feature = "server"))]
pub use engine::Peer;
#[cfg(feature = "push")]
pub use push::Push;
#[cfg(feature = "jwt")]
pub use server::jwt::{Jwt, JwtClaims};
#[cfg(feature = "server")]
pub use {
    budget::{Allowance, Budget, Charge, Verdict},
    clock::ManualClock,
    engine::erasure::Erasure,
    engine::{Happening, OverviewFilter},
    http,
    limits::Limits,
    server::auth::{AuthError, Authenticator, BearerTokens},
    server::handle::{Follower, Handle, Overviews},
    server::{ServeError, Server},
    task::overview::{Overview, OwedCleanUps, WaitKind, WaitsFor},
};

/// What an agent promises, and the card that is made from it.
pub mod contract {
    pub use crate::agent::caller::Who;
    pub use crate::agent::card::{Deployment, SecurityScheme};
    pub use crate::agent::contract::*;
}

/// What nearly every agent needs.
pub mod prelude {
    pub use crate::{
        Agent, Approval, BoxError, Context, Decision, Delegated, File, Part, Reply, Signal, SkillError, Step,
    };
    #[cfg(feature = "server")]
    pub use crate::{ServeError, Server};
    pub use crate::{a2a_agent, resume, skill};
}

/// For generated code only.
#[doc(hidden)]
pub mod __private {
    pub use crate::agent::OneBlockWithoutExtends;
    pub use crate::agent::blocks::{Block, Outline, any_has, is_taken, place_of};
    pub use crate::agent::bounds::{Answer, Argument, Borrowed, Feedback, SignalValue, State};
    pub use crate::agent::caller::Who;
    pub use crate::agent::definition::Definition;
    pub use crate::agent::dispatch::{Probe, is_no_approval, makes_a_task, results, returns, sendable, traits};
    pub use crate::agent::failure::{ErrorField, ErrorVariant, PublicError, SkillError};
    pub use crate::agent::keys::{AgentKeys, MethodKeys};
    pub use crate::agent::pairing::{AnswerOf, OtherAnswer};
    pub use crate::agent::{continuation::Continuation, takes};
    pub use crate::protocol::Failure;
    pub use {crate::__if_client as if_client, schemars, serde, serde_json};

    #[cfg(feature = "client")]
    pub use crate::client::Connection;
    #[cfg(feature = "client")]
    pub use crate::client::generated::{Returning, Sent, SkillCall, received, start, traits as client_traits};
}

// The macro crate cannot hold this choice: Cargo shares its features between a crate and its build script.
#[cfg(feature = "client")]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_client {
    ($($item:tt)*) => { $($item)* };
}

#[cfg(not(feature = "client"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_client {
    ($($item:tt)*) => {};
}
