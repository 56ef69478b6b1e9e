//! An agent that takes a purchase from its request to its booking, which can last for weeks.
//!
//! A purchase begins here, goes on in [`approvals`], and ends in [`fulfilment`].

pub mod approvals;
mod books;
pub mod fulfilment;
pub mod host;
mod metrics;
pub mod warehouse;
pub mod webhook;

/// Calls of the supplier, generated from `cards/supplier.json`.
pub mod supplier {
    include!(concat!(env!("OUT_DIR"), "/supplier.rs"));
}

pub use books::Books;

use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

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

#[derive(Debug, thiserror::Error, SkillError)]
pub enum PurchaseError {
    #[error("Only {left} cents are left in the budget.")]
    #[skill_error(rejected)]
    OverBudget { left: u64 },
    #[error("The supplier did not take the order: {reason}")]
    NotOrdered { reason: String },
    #[error(transparent)]
    #[skill_error(internal)]
    Server(#[from] a2a_runtime::protocol::Error),
}

/// Buys things for the company.
#[a2a_agent(client, modules = [approvals, fulfilment])]
impl Purchasing {
    /// Buys an item once it has been approved. The result is a receipt in CSV, once the item has shipped.
    #[skill(idempotent, accepts = ["application/pdf"])]
    pub async fn purchase(
        &self,
        cx: &Context,
        request: Request,
        /// The supplier's quote.
        quote: File,
    ) -> Result<Step<File>, PurchaseError> {
        cx.on_abandon(Go::release()).await?;
        self.reserve(cx, &request)?;
        Ok(approvals::ask_a_manager(request, quote))
    }

    #[resume]
    fn release(&self, cx: &Context) {
        self.books.release(cx.task_id());
    }

    fn reserve(&self, cx: &Context, request: &Request) -> Result<(), PurchaseError> {
        self.books.reserve(cx.task_id(), request.cents).map_err(|left| PurchaseError::OverBudget { left })
    }
}
