use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn open(&self) {}

    #[skill]
    const HOURS: u8 = 8;
}

fn main() {}
