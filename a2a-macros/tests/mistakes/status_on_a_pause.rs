use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().with_status("Waiting.").ask("Sure?")
    }

    #[resume]
    fn pay(&self, #[answer] _granted: Approval) {}
}

fn main() {}
