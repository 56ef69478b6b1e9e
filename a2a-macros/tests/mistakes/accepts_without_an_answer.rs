use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) {}

    #[resume(accepts = ["image/*"])]
    fn pay(&self) {}
}

fn main() {}
