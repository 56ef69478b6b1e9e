use a2a_runtime::prelude::*;

#[derive(Debug, thiserror::Error, SkillError)]
enum ShopError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn main() {}
