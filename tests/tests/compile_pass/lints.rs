//! Generated code adds no warning to code that has none.

#![forbid(unsafe_code, unreachable_patterns, unused_imports, unused_results)]
#![deny(warnings, missing_docs, missing_debug_implementations, unreachable_pub, unused_lifetimes, rust_2018_idioms)]
#![deny(
    single_use_lifetimes,
    trivial_casts,
    unused_qualifications,
    clippy::pedantic,
    clippy::nursery,
    clippy::unwrap_used
)]

use a2a_runtime::{Agent, Approval, Context, SkillError, Step, a2a_agent};

#[derive(Debug, thiserror::Error, SkillError)]
enum Fault {
    #[error("Only {0} of {1}.")]
    Short(u8, u8),
}

struct Strict(u8);

#[a2a_agent(client)]
impl Strict {
    /// Takes some.
    #[skill(cost = 1)]
    async fn take(&self, cx: &Context, count: u8, _note: String) -> Result<Step<u8>, Fault> {
        cx.progress("Counting").await;
        let left = self.0.checked_sub(count).ok_or(Fault::Short(self.0, count))?;
        Ok(StrictContinuation::taken(left, 0).ask("Sure?"))
    }

    #[resume]
    fn taken(&self, left: u8, _unused: u8, #[answer] _granted: Approval) -> u8 {
        self.0 - left
    }

    /// Is only for stored pauses.
    #[resume]
    const fn retired(&self, #[answer] count: u8) -> u8 {
        self.0 + count
    }

    /// Is on its way out.
    #[skill]
    #[deprecated = "use `take`"]
    #[expect(non_snake_case, reason = "callers spell it so")]
    const fn takeSome(&self, howMany: u8) -> u8 {
        self.0 - howMany
    }
}

#[test]
fn an_agent_passes_strict_lints() {
    assert_eq!(Strict::contract().skills[1].input["required"][0], "howMany");
}
