use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().wait_for(Signal::new("k"))
    }

    #[resume]
    fn pay(&self, #[signal] _granted: Approval) {}
}

fn main() {}
