use a2a_runtime::prelude::*;

struct Order;

struct Shop;

#[a2a_agent]
impl Shop {
    #[skill(tag = ["hours"], cost = 0)]
    fn open(&self) {}

    /// Serves a customer.
    #[skill]
    fn close(&mut self) {}

    /// Serves a customer.
    #[skill]
    fn place(&self, _order: Order) {}
}

fn main() {}
