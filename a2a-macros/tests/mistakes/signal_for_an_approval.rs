use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().wait_for(Signal::<Approval>::new("k"))
    }

    #[resume]
    fn pay(&self, #[answer] _granted: Approval) {}
}

fn main() {}
