//! Typed calls to an agent, over HTTP or in process.
//!
//! `#[a2a_agent(client)]` generates `<Type>Client`, made from a [`Connection`], with one method for
//! each skill. A method gives a [`Call`]. Awaiting it gives the skill's result or, if the skill can
//! pause, a [`Turn`].
//!
//! Any other agent is reached with [`Connection::discover`], and called with a [`PeerCall`](crate::PeerCall).
//!
//! - A call is sent only when it is awaited or streamed.
//! - A message is sent again only if the server would recognize it, so a resend runs nothing twice.
//! - Calls over HTTP need only the feature `client`. `Connection::in_process` needs `server` too.
//!
//! ```
//! use a2a_runtime::client::Connection;
//! use a2a_runtime::prelude::*;
//!
//! struct Door;
//!
//! #[a2a_agent(client)]
//! impl Door {
//!     /// Opens once the caller approves.
//!     #[skill(approval = caller)]
//!     fn open(&self, degrees: u8) -> String {
//!         format!("Open by {degrees} degrees")
//!     }
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), BoxError> {
//! let door = DoorClient::from(Connection::in_process(Door).await?);
//! let waiting = door.open(90).await?.paused()?;
//! assert_eq!(waiting.approve().await?.done()?, "Open by 90 degrees");
//! # Ok(())
//! # }
//! ```

mod call;
mod card;
mod connection;
mod error;
#[allow(missing_docs)]
pub(crate) mod generated;
mod interface;
#[cfg(feature = "server")]
mod link;
mod message;
mod peer_call;
mod resend;
mod rpc;
mod transport;
mod turn;

pub use call::{Call, Updates};
pub use connection::Connection;
pub use error::CallError;
pub use turn::{Paused, Turn};
