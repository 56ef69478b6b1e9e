use a2a_runtime::prelude::*;

#[derive(Debug, thiserror::Error, SkillError)]
#[error("Closed.")]
struct Closed;

fn main() {}
