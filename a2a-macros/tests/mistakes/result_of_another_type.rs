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
    fn ordered(&self, #[result] _order: Delegated<u64>) {}
}

fn main() {}
