use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    async fn open(&self) -> Result<(), Box<dyn std::error::Error>> {
        Ok(())
    }
}

fn main() {}
