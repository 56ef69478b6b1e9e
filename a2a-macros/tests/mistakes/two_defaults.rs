use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(default)]
    fn open(&self) {}

    /// Serves a customer.
    #[skill(default)]
    fn close(&self) {}
}

fn main() {}
