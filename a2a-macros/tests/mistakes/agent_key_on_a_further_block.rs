use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent(modules = [orders])]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn refund(&self) {}
}

mod orders {
    #[a2a_runtime::a2a_agent(extends = super, name = "shop")]
    impl super::Shop {
        /// Takes an order.
        #[skill]
        fn order(&self) {}
    }
}

fn main() {}
