//! What a clean-up is told.

/// Why a clean-up runs, from [`Context::abandoned`](crate::Context::abandoned).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Abandoned {
    /// How the skill's call ended.
    pub why: Why,
    /// The effect id of the step that registered the clean-up. That step's effect may never have happened.
    pub effect_id: String,
}

/// How a skill's call came to end with no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Why {
    /// An approval was denied.
    Denied,
    /// The task was canceled.
    Canceled,
    /// A pause or a wait ran out.
    Expired,
    /// A step returned an error, or panicked.
    Failed,
    /// A step reached its time limit.
    TimedOut,
    /// A crash or a shutdown cut a step off.
    Interrupted,
}
