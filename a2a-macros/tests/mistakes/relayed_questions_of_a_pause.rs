use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn order(&self) -> Step<()> {
        ShopContinuation::ordered().relay_questions(a2a_runtime::Who::Caller).ask("How many?")
    }

    #[resume]
    fn ordered(&self, #[answer] _count: u8) {}
}

fn main() {}
