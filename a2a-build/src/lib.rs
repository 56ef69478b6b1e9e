//! Writes an A2A agent's card and schemas at build time, and checks its contract for breaking changes.
//!
//! It goes with `a2a-runtime`, which turns an impl block into an A2A (Agent2Agent) server. An agent's *card* is the JSON document
//! that tells callers what it can do. Its *contract* also has the state that paused tasks have stored. Commit the contract, and
//! [`check()`] fails a test when a change would break a caller or a paused task.
//!
//! ```no_run
//! # use a2a_runtime::prelude::*;
//! # struct Shop;
//! # #[a2a_agent]
//! # impl Shop {
//! #     /// Gives the opening hours.
//! #     #[skill]
//! #     fn hours(&self) -> String { "Nine to five.".into() }
//! # }
//! # fn main() -> Result<(), a2a_build::Error> {
//! // In build.rs:
//! a2a_build::generate::<Shop>()?;
//! // In a test:
//! a2a_build::check::<Shop>("contract.json")?;
//! # Ok(())
//! # }
//! ```
//!
//! A build script cannot see its own crate. It gets the agent from a library that is a build
//! dependency, or through `#[path = "src/agent.rs"] mod agent;`.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `peers` | The function `peer`, which turns another agent's card into types and functions that call it. [`check_peer()`] needs no feature, and tells whether that agent still takes those calls. |

// On docs.rs, each item says which feature it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod card;
mod check;
mod check_peer;
mod compare;
mod difference;
mod files;
mod generate;
#[cfg(feature = "peers")]
mod peer;
mod respelling;
mod schema;

pub use a2a_runtime::contract::SecurityScheme;
pub use check::check;
pub use check_peer::check_peer;
pub use compare::compare;
pub use difference::{Difference, Impact};
pub use generate::{Builder, generate};
#[cfg(feature = "peers")]
pub use peer::peer;

use std::fmt;

/// What went wrong and what to do. Its `Debug` is the same text, since `main` and tests print that.
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
