use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(approval = caller)]
    fn hours(&self) -> Reply {
        Reply::new("Nine to five.")
    }
}

fn main() {}
