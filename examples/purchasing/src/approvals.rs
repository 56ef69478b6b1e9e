//! Who must agree to a purchase.

use crate::{DAY, Go, PurchaseError, Purchasing, Request};
use a2a_runtime::Who;
use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MANAGER: &str = "purchases:approve";
pub const DIRECTOR: &str = "purchases:escalated";
pub const FINANCE: &str = "purchases:release";
/// A purchase of more cents than this needs a second approver.
pub const LARGE: u64 = 100_000;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Limit {
    /// The most to spend, if that is less than was asked for.
    pub cents: Option<u64>,
}

pub(crate) fn ask_a_manager(request: Request, quote: File) -> Step<File> {
    Go::approved(request.clone(), quote.clone())
        .showing(&request)
        .attach(quote.clone())
        .or_after(2 * DAY, Go::escalate(request, quote))
        .ask("Approve this purchase?")
}

#[a2a_agent(extends = crate)]
impl Purchasing {
    #[resume(idempotent)]
    fn escalate(&self, request: Request, quote: File) -> Step<File> {
        Go::approved(request.clone(), quote.clone())
            .answered_by(Who::scope(DIRECTOR))
            .showing(&request)
            .attach(quote)
            .ask("No manager has answered. Approve this purchase?")
    }

    #[resume(idempotent, answered_by = scope("purchases:approve"))]
    fn approved(
        &self,
        cx: &Context,
        mut request: Request,
        quote: File,
        #[answer] granted: Approval<Limit>,
    ) -> Result<Step<File>, PurchaseError> {
        request.cents = granted.value.cents.map_or(request.cents, |limit| limit.min(request.cents));
        self.reserve(cx, &request)?;
        if request.cents <= LARGE {
            return Ok(Go::order(request).now());
        }
        Ok(Go::financed(request.clone())
            .except(cx.answered_by())
            .showing(&request)
            .attach(quote)
            .ask("Release the money?"))
    }

    #[resume(idempotent, answered_by = scope("purchases:release"))]
    fn financed(&self, request: Request, #[answer] _granted: Approval) -> Step<File> {
        Go::order(request).now()
    }
}
