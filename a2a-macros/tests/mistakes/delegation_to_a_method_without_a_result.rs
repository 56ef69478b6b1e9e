use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn order(&self) -> Step<()> {
        ShopContinuation::ordered().delegate(a2a_runtime::PeerCall::text("Tea"))
    }

    #[resume]
    fn ordered(&self, #[answer] _granted: Approval) {}
}

fn main() {}
