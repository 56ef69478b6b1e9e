use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(cost = 1, cost = 2)]
    fn open(&self) {}
}

fn main() {}
