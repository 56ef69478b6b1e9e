use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay("ten").ask("Sure?")
    }

    #[resume]
    fn pay(&self, _cents: u64, #[answer] _granted: Approval) {}
}

fn main() {}
