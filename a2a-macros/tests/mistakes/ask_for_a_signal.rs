use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().ask("How much?")
    }

    #[resume]
    fn pay(&self, #[signal] _cents: u64) {}
}

fn main() {}
