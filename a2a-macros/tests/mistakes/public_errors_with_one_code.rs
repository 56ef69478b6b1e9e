use a2a_runtime::prelude::*;

#[derive(Debug, thiserror::Error, SkillError)]
enum ShopError {
    #[error("Closed.")]
    Closed,
    #[error("Shut.")]
    #[skill_error(code = "closed")]
    Shut,
}

fn main() {}
