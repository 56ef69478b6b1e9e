use a2a_runtime::prelude::*;
use std::time::Duration;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().after(Duration::from_secs(1))
    }

    #[resume]
    fn pay(&self, #[answer] _granted: Approval) {}
}

fn main() {}
