//! The SQL that SQLite and PostgreSQL share.
//!
//! - Parameters are written `$1`. SQLite numbers them as they first appear, so each statement has them in order.
//! - A planner uses a partial index only if the query repeats its condition.
//! - `a2a_counts` has the number of tasks for each owner, `waits_for` and state, in one row or as the sum of several.
//!   It leaves out running tasks with no `waits_for`, so a short task changes it only once. A server runs a limited
//!   number of steps, and those are counted in their index. It also leaves out what a working task waits for,
//!   since each may wait for a signal of its own.
//! - Times are microseconds since the Unix epoch.

mod query;
mod statements;

pub use query::{Parameter, Query, bound};
#[cfg(feature = "postgres")]
pub use statements::DELETE_BATCH;
pub use statements::{CLAIM, HEAD, IDENTITY, INDEXES_1, INDEXES_2, ITEMS, PAGES, READ, pending, state};
