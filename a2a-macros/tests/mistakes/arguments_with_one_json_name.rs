use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn add(&self, count: u8, _count: u8) -> u8 {
        count
    }
}

fn main() {}
