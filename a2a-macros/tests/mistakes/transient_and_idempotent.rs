use a2a_runtime::prelude::*;

struct Door;

#[a2a_agent]
impl Door {
    /// Opens the door.
    #[skill(transient, idempotent)]
    fn unlock(&self, pin: String) -> String {
        pin.len().to_string()
    }
}

fn main() {}
