use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(retries = 3)]
    fn open(&self) {}
}

fn main() {}
