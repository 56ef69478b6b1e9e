//! An agent that takes orders. `purchasing` knows it only by its card.

use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SMALLEST_ORDER: u64 = 50;

pub struct Supplier;

#[derive(Serialize, JsonSchema)]
pub struct Order {
    /// The supplier's number for the order.
    pub number: String,
    /// What will be delivered.
    pub item: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    Black,
    Green,
}

#[derive(Debug, thiserror::Error, SkillError)]
pub enum OrderError {
    #[error("An order must be worth {least} cents at least.")]
    #[skill_error(rejected)]
    TooSmall { least: u64 },
}

/// Sells office furniture.
#[a2a_agent]
impl Supplier {
    /// Takes an order. For a chair, it asks for the colour.
    #[skill(idempotent)]
    fn order(
        &self,
        cx: &Context,
        item: String,
        /// The price that was quoted.
        cents: u64,
    ) -> Result<Step<Order>, OrderError> {
        if cents < SMALLEST_ORDER {
            return Err(OrderError::TooSmall { least: SMALLEST_ORDER });
        }
        if item.to_lowercase().contains("chair") {
            return Ok(SupplierContinuation::coloured(item).ask("In which colour would you like it?"));
        }
        Ok(Step::done(Order { number: cx.task_id().into(), item }))
    }

    #[resume(idempotent)]
    fn coloured(&self, cx: &Context, item: String, #[answer] colour: Colour) -> Order {
        let colour = match colour {
            Colour::Black => "black",
            Colour::Green => "green",
        };
        Order { number: cx.task_id().into(), item: format!("{item} in {colour}") }
    }
}
