use a2a_runtime::prelude::*;
use std::time::Duration;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().or_after(Duration::from_secs(1), ShopContinuation::pay()).ask("Sure?")
    }

    #[resume]
    fn pay(&self, #[answer] _granted: Approval) {}
}

fn main() {}
