use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().except("clerk").now()
    }

    #[resume]
    fn pay(&self) {}
}

fn main() {}
