use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent(verison = "1.0.0")]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn open(&self) {}
}

fn main() {}
