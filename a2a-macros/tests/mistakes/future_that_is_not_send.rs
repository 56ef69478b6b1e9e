use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    async fn count(&self, cx: &Context) -> u8 {
        let local = std::rc::Rc::new(1);
        cx.progress("Counting").await;
        *local
    }
}

fn main() {}
