use a2a_runtime::prelude::*;

#[derive(serde::Serialize)]
struct Order;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn last(&self) -> Order {
        Order
    }
}

fn main() {}
