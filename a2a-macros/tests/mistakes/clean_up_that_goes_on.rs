use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    async fn refund(&self, cx: &Context) -> Result<(), BoxError> {
        Ok(cx.on_abandon(ShopContinuation::undo()).await?)
    }

    #[resume]
    fn undo(&self) -> Step<()> {
        Step::done(())
    }
}

fn main() {}
