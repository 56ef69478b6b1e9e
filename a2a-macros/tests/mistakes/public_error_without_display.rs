use a2a_runtime::prelude::*;

#[derive(Debug, SkillError)]
enum ShopError {
    Closed,
}

fn main() {}
