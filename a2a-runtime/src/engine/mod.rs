//! The I/O around the state machine. Every binding and protocol version is a translation onto [`operations`].
//!
//! An operation loads a task from the [`repository`], gives it to the machine, and hands the transition to the
//! [`runner`], which commits it and runs its job. [`wakes`], [`signals`] and the [`sweep`] do the same for tasks that
//! nobody is calling about, and [`clean_ups`] runs what abandoned calls have left.
//!
//! - Each change is one compare-and-set on the task's version. The loser of a race reads the task again.
//! - Nobody hears of a state, and no step starts, before it is committed.
//! - Work belongs to its task. A commit or a step goes on if the request that began it goes away.
//! - Nothing waits in memory alone. All that is due is so in the store, and an [`alarm`] only says when to look.
//! - The repository commits, and knows nothing of running.

mod alarm;
mod background;
mod body;
mod cancel;
mod census;
mod clean_ups;
mod damaged;
#[cfg(feature = "push")]
mod delivery;
mod earlier;
pub mod erasure;
mod facts;
mod fault;
mod files;
mod happening;
mod history;
mod hub;
mod idle;
mod lifecycle;
mod log;
mod memory;
mod metrics;
pub mod operations;
mod overviews;
mod owed;
#[cfg_attr(not(feature = "client"), allow(dead_code))]
mod peer;
mod peer_cancels;
mod quota;
mod reader;
mod readiness;
mod repository;
mod retention;
mod run_to_end;
mod runner;
mod signals;
mod start_up_report;
mod state;
mod step_span;
mod steps;
mod stranded;
mod sweep;
mod tally;
mod turns;
mod visits;
mod waiters;
mod wakes;

pub use happening::Happening;
pub use idle::{advance, until_idle};
pub use lifecycle::{shut_down, start};
pub use memory::Reservation;
pub use overviews::{OverviewFilter, OverviewSearch};
#[cfg(feature = "client")]
pub use peer::{Link, Peer, Trouble, is_for_credentials};
pub use readiness::is_ready;
pub use signals::set as set_signal;
pub use state::{Engine, Options, Times};
#[cfg(feature = "mcp")]
pub use {run_to_end::run_to_end, runner::Follower};
