//! A store that several replicas share.
//!
//! - Each change is one statement, so no lock is held while the database waits for a server, which may have frozen.
//! - Writes of tasks that wait together are one statement, in which each wins or loses alone.
//! - A statement is sent again only if the database has said that it had no effect.
//! - A task's row names the server that wrote it. Its step counts as running there while that server's lease lasts.
//! - Hints travel apart from the writes, and may be lost.

mod connect;
mod counts;
mod errors;
mod manager;
mod migrate;
mod pool;
mod pooler;
mod presence;
mod reads;
mod session;
mod store;
mod tls;
mod url;
mod writer;
mod writes;

pub use store::PostgresStore;
