use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(idempotent, retry_for = "24")]
    fn refund(&self) {}
}

fn main() {}
