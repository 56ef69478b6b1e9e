//! A tea shop's agent.

mod ledger;

use a2a_runtime::prelude::*;
use ledger::{Ledger, Order};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The scope of those who may approve a large refund.
pub const MANAGER: &str = "refunds:approve";
const LARGE_REFUND_CENTS: u64 = 5000;

#[derive(Default)]
pub struct Shop {
    ledger: Ledger,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quote {
    pub sku: String,
    pub quantity: u32,
    /// In cents.
    pub total: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Damaged,
    Late,
    Unwanted,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub order_id: u64,
    /// In cents.
    pub refunded: u64,
    pub reason: Reason,
}

#[derive(Debug, PartialEq, thiserror::Error, SkillError)]
pub enum ShopError {
    #[error("We do not sell {sku}. Try TEA-1, MUG-1 or POT-1.")]
    #[skill_error(rejected)]
    UnknownProduct { sku: String },
    #[error("Only {left} are in stock.")]
    OutOfStock { left: u32 },
    #[error("There is no order {order_id}.")]
    #[skill_error(rejected)]
    UnknownOrder { order_id: u64 },
    #[error("That order has been refunded already.")]
    AlreadyRefunded,
}

/// Quotes prices, refunds orders and drafts replies to customers.
#[a2a_agent(name = "shop", client)]
impl Shop {
    /// Prices a quantity of one product.
    #[skill(tags = ["pricing"], examples = [r#"{"skill": "quote", "sku": "TEA-1", "quantity": 3}"#])]
    pub async fn quote(
        &self,
        /// The product's code, such as TEA-1.
        sku: String,
        #[schemars(range(min = 1))] quantity: u32,
    ) -> Result<Quote, ShopError> {
        let product = self.ledger.product(&sku).ok_or(ShopError::UnknownProduct { sku })?;
        if quantity > product.in_stock {
            return Err(ShopError::OutOfStock { left: product.in_stock });
        }
        Ok(Quote { sku: product.sku.into(), quantity, total: product.cents * u64::from(quantity) })
    }

    /// Refunds an order. It asks why, then waits for an approval: a manager's, if the sum is large.
    #[skill(tags = ["orders"], examples = [r#"{"skill": "refund", "order_id": 1001}"#])]
    pub async fn refund(
        &self,
        /// Such as 1001 or 1002.
        order_id: u64,
    ) -> Result<Step<Receipt>, ShopError> {
        let order = self.ledger.order(order_id).ok_or(ShopError::UnknownOrder { order_id })?;
        Ok(ShopContinuation::confirm(order).ask("Why is the order being refunded?"))
    }

    #[resume]
    async fn confirm(&self, order: Order, #[answer] reason: Reason) -> Step<Receipt> {
        let question = format!("Refund ${}.{:02} for order {}?", order.cents / 100, order.cents % 100, order.id);
        if order.cents < LARGE_REFUND_CENTS {
            ShopContinuation::pay(order, reason).ask(question)
        } else {
            ShopContinuation::pay_large(order, reason).ask(question)
        }
    }

    #[resume(idempotent)]
    async fn pay(
        &self,
        cx: &Context,
        order: Order,
        reason: Reason,
        #[answer] _granted: Approval,
    ) -> Result<Receipt, ShopError> {
        if !self.ledger.refund(order, cx.effect_id()) {
            return Err(ShopError::AlreadyRefunded);
        }
        Ok(Receipt { order_id: order.id, refunded: order.cents, reason })
    }

    #[resume(idempotent, answered_by = scope("refunds:approve"))]
    async fn pay_large(
        &self,
        cx: &Context,
        order: Order,
        reason: Reason,
        #[answer] granted: Approval,
    ) -> Result<Receipt, ShopError> {
        self.pay(cx, order, reason, granted).await
    }

    /// Drafts a reply to a customer from your notes, and revises it until you accept it.
    #[skill(review, tags = ["support"], examples = [r#"{"skill": "reply", "notes": "Your teapot ships on Monday."}"#])]
    pub async fn reply(&self, cx: &Context, notes: String) -> String {
        const CLOSING: &str = "\n\nKind regards,\nThe tea shop";
        match cx.previous_draft::<String>() {
            None => format!("Dear customer,\n\n{notes}{CLOSING}"),
            Some(draft) => format!("{} {notes}{CLOSING}", draft.trim_end_matches(CLOSING)),
        }
    }
}
