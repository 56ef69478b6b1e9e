//! The trait that makes a type an agent.

use super::contract::Contract;
use super::definition::Definition;

/// A type with skills. [`#[a2a_agent]`](crate::a2a_agent) implements it.
///
/// ```
/// use a2a_runtime::prelude::*;
///
/// struct Clock;
///
/// #[a2a_agent]
/// impl Clock {
///     /// Says how many seconds there are in so many minutes.
///     #[skill]
///     fn seconds(&self, minutes: u16) -> u32 {
///         u32::from(minutes) * 60
///     }
/// }
///
/// assert_eq!(Clock::contract().skills[0].input["required"][0], "minutes");
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent",
    note = "put `#[a2a_agent]` on the impl block that holds its skills"
)]
pub trait Agent: Send + Sync + Sized + 'static {
    /// All that the agent promises to callers and to its paused tasks.
    fn contract() -> Contract {
        Self::definition().into_parts().0
    }

    #[doc(hidden)]
    fn definition() -> Definition;
}

/// What the macro implements. Its name is the remedy, for the error that two blocks of one agent give without it.
#[doc(hidden)]
pub trait OneBlockWithoutExtends: Send + Sync + Sized + 'static {
    fn definition() -> Definition;
}

#[diagnostic::do_not_recommend]
impl<A: OneBlockWithoutExtends> Agent for A {
    fn definition() -> Definition {
        <A as OneBlockWithoutExtends>::definition()
    }
}
