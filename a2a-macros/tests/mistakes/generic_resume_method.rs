use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<String> {
        ShopContinuation::pay(1).ask("Sure?")
    }

    #[resume]
    fn pay<T: ToString>(&self, item: T, #[answer] _granted: Approval) -> String {
        item.to_string()
    }
}

fn main() {}
