//! What is stored of a task, and what callers see of it. Nothing here does I/O or reads a clock.
//!
//! A task is a [`record::Record`] and a log of [`entry::Entry`]s. The record says where the task stands, and holds the
//! log's newest entries. Older ones move to pages. A [`change::Change`] builds the next version, a
//! [`snapshot::Snapshot`] folds the log into a task as callers see it, and a [`replay::Replay`] turns it into events.
//!
//! - The log only grows, and an entry keeps its position.
//! - A record stays small however long its log is, so a commit costs the same at any length.
//! - Stored fields and variants have numbers. A number is never changed or used again, and a new field is optional or
//!   has a default. A build skips the fields and entries that it does not know.
//! - Bytes that cannot be read give [`format::Unreadable`], never a panic.

pub mod approvers;
pub mod artifacts;
pub mod call;
pub mod change;
pub mod clean_up;
pub mod delegation;
pub mod entry;
pub mod field;
pub mod files;
pub mod footprint;
pub mod format;
#[cfg(test)]
mod golden;
pub mod ids;
pub mod log;
pub mod overview;
pub mod phase;
pub mod record;
pub mod replay;
pub mod signal;
pub mod snapshot;
pub mod spans;
pub mod subscription;
pub mod transcript;
