use a2a_runtime::prelude::*;

#[derive(serde::Deserialize)]
struct Card;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<()> {
        ShopContinuation::pay().ask("Sure?")
    }

    #[resume]
    fn pay(&self, #[answer] _card: Card) {}
}

fn main() {}
