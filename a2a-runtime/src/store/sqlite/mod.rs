//! The default store: one SQLite file, in WAL mode with full sync.
//!
//! - One server has the file at a time, so every running step is that server's.
//! - One thread makes all writes, many to a transaction. One that is refused has changed nothing.
//! - Each transaction leaves `a2a_counts` exact.
//! - Reads have connections of their own, and cannot keep the WAL from starting again.
//! - The database grows only into room that is reserved, so tasks can be deleted from a full disk.
//! - What is deleted or replaced is overwritten with zeros, and a scrub finds the copies that SQLite leaves.

mod counts;
mod database;
mod deletes;
mod file;
mod pacing;
mod readers;
mod reads;
mod reserve;
mod residue;
mod store;
mod url;
mod wal;
mod writer;
mod writes;

#[cfg(feature = "mcp")]
pub(crate) use file::InUse;
pub use store::SqliteStore;
pub(crate) use url::sqlite_file;
