use a2a_runtime::prelude::*;

#[derive(Debug, thiserror::Error, SkillError)]
enum ShopError {
    #[error("Oops.")]
    Internal,
}

fn main() {}
