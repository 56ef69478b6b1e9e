use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn locate(&self, (_x, _y): (u8, u8)) {}
}

fn main() {}
