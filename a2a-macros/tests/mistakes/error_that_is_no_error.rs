use a2a_runtime::prelude::*;

struct Closed;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn open(&self) -> Result<(), Closed> {
        Err(Closed)
    }
}

fn main() {}
