use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().ask("Sure?")
    }

    #[resume(answered_by = manager)]
    fn pay(&self, #[answer] _granted: Approval) {}
}

fn main() {}
