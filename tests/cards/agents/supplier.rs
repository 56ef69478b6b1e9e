//! An agent as an author would write it.

use a2a_runtime::prelude::*;

types! {
    pub struct Line { sku: String, quantity: u32 }
    pub struct Order { id: u64, state: State, note: Option<String>, invoice: Option<File> }
    #[serde(rename_all = "snake_case")]
    pub enum State { Placed, BackOrdered }
}

#[derive(Debug, thiserror::Error, SkillError)]
pub enum OrderError {
    /// There is too little of it.
    #[error("Only {left} left.")]
    OutOfStock { left: u32 },
    #[error("It is not from {0} to {1}.")]
    Outside(f64, f64),
    #[error("Try later.")]
    Busy(Option<u8>),
    #[error("We are closed.")]
    Closed,
}

pub struct Supplier;

#[a2a_agent]
impl Supplier {
    /// Places an order.
    #[skill]
    fn order(&self, note: Option<String>, to: String, lines: Vec<Line>) -> Result<Order, OrderError> {
        Err(OrderError::Closed)
    }

    /// Gives the opening hours.
    #[skill]
    fn hours(&self) -> String {
        "Nine to five.".into()
    }

    /// Stamps some papers.
    #[skill(accepts = ["application/pdf"])]
    fn stamp(&self, text: String, contract: File, cover: Option<File>, extras: Vec<File>) -> File {
        contract
    }
}
