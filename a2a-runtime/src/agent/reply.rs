//! A result that makes no task.

use crate::protocol::Part;

/// A direct message in place of a task. Nothing is stored, so a retry runs the skill again.
///
/// ```
/// # use a2a_runtime::prelude::*;
/// # struct Desk;
/// #[a2a_agent]
/// impl Desk {
///     /// Gives the opening hours.
///     #[skill]
///     fn hours(&self) -> Reply {
///         Reply::new("Nine to five.")
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Reply(pub(crate) Vec<Part>);

impl Reply {
    /// A reply of one part.
    pub fn new(part: impl Into<Part>) -> Self {
        Self(vec![part.into()])
    }

    /// Adds a part.
    pub fn and(mut self, part: impl Into<Part>) -> Self {
        self.0.push(part.into());
        self
    }

    /// Its parts.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }
}
