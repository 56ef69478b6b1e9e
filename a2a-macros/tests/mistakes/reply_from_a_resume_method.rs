use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn open(&self) {}

    #[resume]
    fn pay(&self, #[answer] _granted: Approval) -> Reply {
        Reply::new("Paid.")
    }
}

fn main() {}
