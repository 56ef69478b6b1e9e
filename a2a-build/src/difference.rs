use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// One way in which two contracts differ, from [`compare`](crate::compare()).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Difference {
    /// Whom it can hurt.
    pub impact: Impact,
    /// What changed, in plain words.
    pub description: String,
}

/// Whom a difference can hurt. What cannot be proved safe counts as breaking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// A caller written for the old contract may fail.
    BreaksCallers,
    /// A task that the old build paused may not go on.
    BreaksPausedTasks,
    /// Nobody.
    Safe,
}

impl Difference {
    /// Whether it can hurt anyone.
    pub fn is_breaking(&self) -> bool {
        self.impact != Impact::Safe
    }

    /// A short name by which to accept this difference alone: its skill or method, and a digest of its words.
    pub(crate) fn name(&self) -> String {
        let subject = self.description.split(':').next().and_then(|subject| subject.split('`').nth(1));
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(self.to_string());
        format!("{}-{:06x}", subject.unwrap_or("agent"), digest >> 40)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let impact = match self.impact {
            Impact::BreaksCallers => "breaking for callers",
            Impact::BreaksPausedTasks => "breaking for paused tasks",
            Impact::Safe => "safe",
        };
        write!(f, "{impact}: {}", self.description)
    }
}
