use a2a_runtime::prelude::*;

struct Shop;

impl Shop {
    /// Serves a customer.
    #[skill]
    fn place(&self, #[schemars(range(min = 1))] _count: u8) {}
}

fn main() {}
