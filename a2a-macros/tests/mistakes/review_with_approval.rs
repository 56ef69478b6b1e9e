use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(review, approval = caller)]
    fn draft(&self, notes: String) -> String {
        notes
    }
}

fn main() {}
