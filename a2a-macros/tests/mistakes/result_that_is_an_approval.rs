use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn order(&self) -> Step<()> {
        Step::done(())
    }

    #[resume]
    fn ordered(&self, #[result] _order: Delegated<Approval>) {}
}

fn main() {}
