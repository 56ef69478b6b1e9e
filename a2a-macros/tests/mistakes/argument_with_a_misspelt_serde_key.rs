use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn place(&self, #[serde(defualt)] _count: u32) {}
}

fn main() {}
