use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) -> Step<String> {
        ShopContinuation::pay().ask("Sure?")
    }

    #[resume]
    fn pay(&self, #[answer] _granted: Approval) -> Result<Step<u64>, BoxError> {
        Ok(Step::done(10))
    }
}

fn main() {}
