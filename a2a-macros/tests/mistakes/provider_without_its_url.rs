use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent(provider = "Tea Ltd")]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn open(&self) {}
}

fn main() {}
