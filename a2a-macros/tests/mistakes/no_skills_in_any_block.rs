use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent(modules = [orders])]
impl Shop {
    /// Serves a customer.
    #[resume]
    fn refund(&self) {}
}

mod orders {
    #[a2a_runtime::a2a_agent(extends = super)]
    impl super::Shop {
        /// Takes an order.
        #[resume]
        fn order(&self) {}
    }
}

fn main() {}
