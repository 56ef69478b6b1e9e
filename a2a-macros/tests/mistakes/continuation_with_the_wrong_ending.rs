use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<String> {
        ShopContinuation::pay().ask("Sure?")
    }

    #[resume]
    fn pay(&self, #[answer] _granted: Approval) -> u64 {
        10
    }
}

fn main() {}
