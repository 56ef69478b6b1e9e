//! The state machine of a task. It is synchronous, has no store, and is given the time and new ids.
//!
//! Each event takes a task's [`Record`](crate::task::record::Record) and gives a [`Transition`]: the task's next
//! version, and the [`Job`] to run once that is committed.
//!
//! | Event | File |
//! |---|---|
//! | A message with no task id | [`route`] finds whether it answers a task, and [`start`] makes a new one |
//! | A message to a paused task | [`answer`] |
//! | A step is charged or ends | [`step`] |
//! | A step emits something | [`emit`] |
//! | A wait is over, a pause runs out, a step was cut off, or a cancel comes | [`wake`] |
//! | A visit to other agents ends | [`visit`] |
//! | A clean-up is due or ends, which changes no task | [`clean_up`] |
//!
//! - A finished task has no transition.
//! - A transition has a job exactly when it records a step as running, so a step is on record before it starts.
//! - An event that is refused gives no transition, and so changes nothing.
//! - [`access`] alone decides who sees a task.

pub mod access;
pub mod answer;
mod begin;
pub mod clean_up;
mod delegation;
pub mod emit;
mod finish;
pub mod job;
mod later;
mod model_loop;
mod onward;
mod output;
mod pause;
mod permission;
pub mod question;
pub mod receipt;
mod relay;
mod retry;
pub mod route;
mod setup;
pub mod start;
pub mod step;
#[cfg(test)]
mod tests;
pub mod transient;
mod transition;
pub mod visit;
mod wait;
pub mod wake;

pub use job::Job;
pub use setup::{ModelTerms, Sending, Setup};
pub use transition::Transition;
