use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent(modules = [orders])]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) {}
}

mod orders {}

fn main() {}
