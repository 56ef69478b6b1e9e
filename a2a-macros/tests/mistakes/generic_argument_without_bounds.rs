use a2a_runtime::prelude::*;

struct Shop<T>(T);

#[a2a_agent]
impl<T: Send> Shop<T> {
    /// Serves a customer.
    #[skill]
    fn place(&self, _order: T) {}
}

fn main() {}
