use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::late().now()
    }

    #[resume]
    fn late(&self) -> u8 {
        0
    }
}

fn main() {}
