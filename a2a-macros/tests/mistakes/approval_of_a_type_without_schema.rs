use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) {}

    #[resume]
    fn pay(&self, #[answer] _granted: Approval<std::fs::File>) {}
}

fn main() {}
