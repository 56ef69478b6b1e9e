use a2a_runtime::prelude::*;

struct Order;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn place(&self, _orders: Vec<Order>) {}
}

fn main() {}
