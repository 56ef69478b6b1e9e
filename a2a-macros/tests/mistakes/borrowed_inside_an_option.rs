use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent]
impl Shop {
    /// Serves a customer.
    #[skill]
    fn greet<'a>(&self, _name: Option<&'a str>) {}
}

fn main() {}
