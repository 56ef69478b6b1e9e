//! What a resume method takes beside its state. That is the last type parameter of a
//! [`Continuation`](crate::Continuation), and it decides how the continuation can be ended.

/// An `#[answer]`. `DECIDES` says whether that is an [`Approval`](crate::Approval) or a [`Decision`](crate::Decision).
#[derive(Debug)]
pub enum Answer<const DECIDES: bool = false> {}

/// A `#[signal]`.
#[derive(Debug)]
pub enum Signal {}

/// A `#[result]` of a delegation.
#[derive(Debug)]
pub enum PeerResult {}

/// Nothing more.
#[derive(Debug)]
pub enum Nothing {}
