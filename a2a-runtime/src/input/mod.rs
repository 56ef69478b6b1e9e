//! From a message to a call or an answer. Nothing here does I/O or reads a clock.
//!
//! [`choice`] finds the skill and the arguments of a first message. [`statements`] finds all that a message says to a
//! pause, and [`answer`] says what that means. Both fill in a [`Form`], which holds a JSON Schema and its validator.
//!
//! - Nothing acts on a part of a message, and nothing is guessed. What could mean two things is refused.
//! - A refusal is a [`Problem`], which names the field and says what to write.
//! - The work grows no faster than the message.

mod aliases;
pub mod answer;
pub mod catalog;
pub mod choice;
mod decimals;
mod explanation;
pub mod files;
mod form;
mod losses;
mod outline;
mod problem;
mod pruning;
pub mod relayed;
mod shape;
mod spelling;
pub mod statements;
pub mod text;
mod walk;
mod wording;
mod words;

pub use form::Form;
pub use losses::Losses;
pub use outline::kind;
pub use problem::Problem;
#[cfg(feature = "mcp")]
pub use words::is_cancel;
