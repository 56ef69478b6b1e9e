use a2a_runtime::prelude::*;

#[a2a_agent]
struct Shop;

fn main() {}
