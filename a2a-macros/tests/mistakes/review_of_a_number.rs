use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill(review)]
    fn draft(&self, words: u32) -> String {
        words.to_string()
    }
}

fn main() {}
