use a2a_runtime::prelude::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn place(&self, _order: &Order) {}
}

fn main() {}
