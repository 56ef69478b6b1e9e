use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(accepts = ["png"])]
    fn open(&self) {}
}

fn main() {}
