use a2a_runtime::prelude::*;

#[derive(serde::Deserialize)]
struct Coupon(String);

struct Till;

#[a2a_agent]
impl Till {
    /// Says whether a coupon is valid.
    #[skill]
    fn check(&self, coupon: Coupon) -> bool {
        coupon.0 == "TEA10"
    }
}

fn main() {}
