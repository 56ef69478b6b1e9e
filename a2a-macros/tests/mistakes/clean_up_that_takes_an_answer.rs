use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    async fn refund(&self, cx: &Context) -> Result<(), BoxError> {
        Ok(cx.on_abandon(ShopContinuation::pay()).await?)
    }

    #[resume]
    fn pay(&self, #[answer] _granted: Approval) {}
}

fn main() {}
