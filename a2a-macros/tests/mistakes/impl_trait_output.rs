use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn count(&self) -> impl Future<Output = u8> {
        async { 1 }
    }
}

fn main() {}
