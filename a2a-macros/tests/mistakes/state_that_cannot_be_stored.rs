use a2a_runtime::prelude::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay(Order).ask("Sure?")
    }

    #[resume]
    fn pay(&self, _order: Order, #[answer] _granted: Approval) {}
}

fn main() {}
