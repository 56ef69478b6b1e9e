use a2a_runtime::prelude::*;

#[derive(schemars::JsonSchema)]
struct Order;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn last(&self) -> std::io::Result<Step<Order>> {
        Ok(Step::done(Order))
    }
}

fn main() {}
