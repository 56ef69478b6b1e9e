use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(retry_for = "24h")]
    fn refund(&self) {}
}

fn main() {}
