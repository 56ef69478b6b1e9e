use a2a_runtime::prelude::*;

trait Open {
    fn open(&self);
}

struct Shop;

#[a2a_agent]
impl Open for Shop {
    /// Serves a customer.
    #[skill]
    fn open(&self) {}
}

fn main() {}
