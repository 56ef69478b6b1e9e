use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(review)]
    fn draft(&self, to: String, notes: String) -> String {
        to + &notes
    }
}

fn main() {}
