use a2a_runtime::prelude::*;

#[derive(Debug, thiserror::Error, SkillError)]
enum ShopError {
    #[error("Closed.")]
    #[skill_error(internal, rejected)]
    Closed,
}

fn main() {}
