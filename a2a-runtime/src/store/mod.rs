//! Where tasks are kept.
//!
//! A store keeps bytes, and a few fields to search by. It knows nothing of their meaning, and holds no policy. It has
//! three jobs, each with a trait:
//!
//! - [`Tasks`] keeps each task as one row, which changes only by compare-and-set, and the pages of its log.
//! - [`Search`] finds tasks by the fields of their [`Head`].
//! - [`Items`] keeps small values by key, also by compare-and-set: receipts, push configs and accounts, for example.
//!
//! Each method that writes is atomic, and returns only once its work would survive a crash. A read sees every write
//! that has returned. Keys and names are bytes, and may hold any byte.
//!
//! A host that brings its own store implements those three and [`Store`], and passes it to
//! [`Server::store`](crate::Server::store).

mod interface;
mod items;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod result;
mod search;
mod sql;
mod sqlite;
mod tasks;
mod walk;

pub use bytes::Bytes;
pub use interface::{Hint, Identity, Sharing, Store};
pub use items::{Edit, Item, ItemKind, Items};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use result::Result;
pub use search::{Filter, Listed, Position, Search, Whose};
#[cfg(feature = "mcp")]
pub(crate) use sqlite::InUse;
pub use sqlite::SqliteStore;
pub(crate) use sqlite::sqlite_file;
pub use tasks::{Head, Lanes, Page, Row, Tasks, Write};
pub use uuid::Uuid;
pub(crate) use walk::{DueWalk, ItemWalk, TaskWalk};
