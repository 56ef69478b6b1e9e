//! What authors and generated code touch. None of it needs a server or an async runtime.
//!
//! The macro writes a [`definition::Definition`] of an agent's methods. Its [`contract::Contract`] is the part that
//! callers and paused tasks rely on, and the [`card`] is made from that.
//!
//! - The macro checks the shape of a method. The traits in [`bounds`] and [`dispatch`] decide what its types mean, and
//!   those in [`pairing`] how its continuation may be used.
//! - A build script and a server make the same contract from the same agent.
//! - A [`context::Context`] reaches the engine only through [`port::Port`], which the engine implements.

pub(crate) mod abandoned;
pub(crate) mod approval;
mod boxed;
pub(crate) mod caller;
pub(crate) mod card;
pub(crate) mod closing;
pub(crate) mod context;
pub(crate) mod continuation;
pub(crate) mod contract;
pub(crate) mod files;
mod interface;
pub(crate) mod json;
pub(crate) mod port;
pub(crate) mod reply;
pub(crate) mod schema;
pub(crate) mod signal;
pub mod takes;

// What generated code calls is public, and yet no part of the API.
#[allow(missing_docs)]
pub(crate) mod blocks;
#[allow(missing_docs)]
pub(crate) mod bounds;
#[allow(missing_docs)]
pub(crate) mod definition;
#[allow(missing_docs)]
pub(crate) mod dispatch;
#[allow(missing_docs)]
pub(crate) mod failure;
#[allow(missing_docs)]
pub(crate) mod keys;
#[allow(missing_docs)]
pub(crate) mod pairing;
#[allow(missing_docs)]
pub(crate) mod peer_call;
#[allow(missing_docs)]
pub(crate) mod peer_result;
#[allow(missing_docs)]
pub(crate) mod step;

pub use boxed::BoxError;
pub(crate) use boxed::BoxFuture;
pub use interface::{Agent, OneBlockWithoutExtends};
