//! From the order to the receipt.

use crate::{DAY, Go, PurchaseError, Purchasing, Request, supplier};
use a2a_runtime::Who;
use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shipment {
    pub tracking: String,
}

/// An order's number is the id of its task.
pub fn shipped(order: &str) -> Signal<Shipment> {
    Signal::new(format!("shipped:{}", order.trim().to_lowercase()))
}

#[a2a_agent(extends = crate)]
impl Purchasing {
    #[resume(idempotent)]
    pub(crate) fn order(&self, request: Request) -> Step<File> {
        let order = supplier::order(request.item.clone(), request.cents);
        Go::ordered(request).with_status("Ordering from the supplier.").relay_questions(Who::Caller).delegate(order)
    }

    #[resume(idempotent)]
    async fn ordered(
        &self,
        cx: &Context,
        mut request: Request,
        #[result] order: Delegated<supplier::OrderOutput>,
    ) -> Result<Step<File>, PurchaseError> {
        request.item = order.map_err(|error| PurchaseError::NotOrdered { reason: error.failure.message })?.item;
        // The money is owed from here on, whatever follows.
        cx.drop_clean_ups().await?;
        Ok(wait_for_shipment(cx, request, "has been placed"))
    }

    #[resume(idempotent)]
    fn chase(&self, cx: &Context, request: Request) -> Step<File> {
        wait_for_shipment(cx, request, "is overdue")
    }

    #[resume(idempotent, retry_for = "24h")]
    fn book(&self, cx: &Context, request: Request, #[signal] shipment: Shipment) -> Result<File, BoxError> {
        let booking = self.books.book(cx.effect_id())?;
        let mut receipt = csv::Writer::from_writer(Vec::new());
        receipt.write_record(["booking", "item", "cents", "tracking"])?;
        receipt.serialize((booking, as_text(&request.item), request.cents, as_text(&shipment.tracking)))?;
        Ok(File::new(receipt.into_inner()?, "text/csv").named("receipt.csv"))
    }
}

fn wait_for_shipment(cx: &Context, request: Request, news: &str) -> Step<File> {
    Go::book(request.clone())
        .with_status(format!("The order {} {news}. Waiting for its shipment.", cx.task_id()))
        .or_after(14 * DAY, Go::chase(request))
        .wait_for(shipped(cx.task_id()))
}

/// Keeps a spreadsheet from taking a cell for a formula.
fn as_text(cell: &str) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.into() }
}
