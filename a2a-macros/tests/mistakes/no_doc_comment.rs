use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    #[skill]
    fn open(&self) {}
}

fn main() {}
