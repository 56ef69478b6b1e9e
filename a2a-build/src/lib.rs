//! Writes an A2A agent's card and schemas at build time, and checks its contract for breaking changes.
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
//! With the feature `peers`, `peer` turns another agent's card into types and functions that call it.
//! [`check_peer()`] tells whether that agent still takes those calls.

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
