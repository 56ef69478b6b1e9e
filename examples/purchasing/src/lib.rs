//! An agent that takes a purchase from its request to its booking, which can last for weeks.

mod books;
pub mod webhook;

pub use books::Books;

use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub const MANAGER: &str = "purchases:approve";
pub const DIRECTOR: &str = "purchases:escalated";
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

type Go = PurchasingContinuation;

pub struct Purchasing {
    pub books: Books,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// What to buy.
    pub item: String,
    /// Its price.
    pub cents: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shipment {
    pub tracking: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub booking: usize,
    pub cents: u64,
    pub tracking: String,
}

#[derive(Debug, thiserror::Error, SkillError)]
pub enum PurchaseError {
    #[error("Only {left} cents are left in the budget.")]
    #[skill_error(rejected)]
    OverBudget { left: u64 },
    #[error(transparent)]
    #[skill_error(internal)]
    Server(#[from] a2a_runtime::protocol::Error),
}

/// An order's number is the id of its task.
pub fn shipped(order: &str) -> Signal<Shipment> {
    Signal::new(format!("shipped:{}", order.trim().to_lowercase()))
}

/// Buys things for the company.
#[a2a_agent(client)]
impl Purchasing {
    /// Buys an item once a manager has approved, and books it once it has shipped.
    #[skill(idempotent)]
    pub async fn purchase(&self, cx: &Context, request: Request) -> Result<Step<Receipt>, PurchaseError> {
        cx.on_abandon(Go::release()).await?;
        self.books.reserve(cx.task_id(), request.cents).map_err(|left| PurchaseError::OverBudget { left })?;
        let question = format!("Buy {:?} for {} cents?", request.item, request.cents);
        Ok(Go::approved(request.clone()).or_after(2 * DAY, Go::escalate(request)).ask(question))
    }

    #[resume]
    fn release(&self, cx: &Context) {
        self.books.release(cx.task_id());
    }

    #[resume(idempotent)]
    pub fn escalate(&self, request: Request) -> Step<Receipt> {
        let question = format!("No manager has answered. Buy {:?} for {} cents?", request.item, request.cents);
        Go::approved_by_director(request).ask(question)
    }

    #[resume(idempotent, answered_by = scope("purchases:approve"))]
    fn approved(&self, request: Request, #[answer] _granted: Approval) -> Step<Receipt> {
        Go::order(request).now()
    }

    #[resume(idempotent, answered_by = scope("purchases:escalated"))]
    fn approved_by_director(&self, request: Request, #[answer] _granted: Approval) -> Step<Receipt> {
        Go::order(request).now()
    }

    #[resume(idempotent)]
    async fn order(&self, cx: &Context, request: Request) -> Result<Step<Receipt>, PurchaseError> {
        // The money is owed from here on, whatever follows.
        cx.drop_clean_ups().await?;
        Ok(wait_for_shipment(cx, request, "has been placed"))
    }

    #[resume(idempotent)]
    fn chase(&self, cx: &Context, request: Request) -> Step<Receipt> {
        wait_for_shipment(cx, request, "is overdue")
    }

    #[resume(idempotent, retry_for = "24h")]
    fn book(&self, cx: &Context, request: Request, #[signal] shipment: Shipment) -> Result<Receipt, BoxError> {
        Ok(Receipt { booking: self.books.book(cx.effect_id())?, cents: request.cents, tracking: shipment.tracking })
    }
}

fn wait_for_shipment(cx: &Context, request: Request, news: &str) -> Step<Receipt> {
    Go::book(request.clone())
        .with_status(format!("The order {} {news}. Waiting for its shipment.", cx.task_id()))
        .or_after(14 * DAY, Go::chase(request))
        .wait_for(shipped(cx.task_id()))
}
