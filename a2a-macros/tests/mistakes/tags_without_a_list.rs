use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(tags = "hours")]
    fn open(&self) {}
}

fn main() {}
