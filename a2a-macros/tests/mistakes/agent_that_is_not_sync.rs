use a2a_runtime::prelude::*;

struct Shop(std::cell::Cell<u8>);

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    async fn count(&self) -> u8 {
        self.0.get()
    }

    /// Serves a customer.
    #[skill]
    async fn reset(&self) {
        self.0.set(0);
    }
}

fn main() {}
