use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<String> {
        ShopContinuation::pay("tea").ask("Sure?")
    }

    #[resume]
    fn pay(&self, item: &str, #[answer] _granted: Approval) -> String {
        item.into()
    }
}

fn main() {}
