//! Stands in for the shop's database and its payment provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

pub struct Product {
    pub sku: &'static str,
    pub cents: u64,
    pub in_stock: u32,
}

const PRODUCTS: [Product; 3] = [
    Product { sku: "TEA-1", cents: 450, in_stock: 120 },
    Product { sku: "MUG-1", cents: 1200, in_stock: 8 },
    Product { sku: "POT-1", cents: 6500, in_stock: 2 },
];

const ORDERS: [Order; 2] = [Order { id: 1001, cents: 1650 }, Order { id: 1002, cents: 13000 }];

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    pub id: u64,
    pub cents: u64,
}

#[derive(Default)]
pub struct Ledger {
    /// The idempotency key under which each order was refunded.
    refunds: Mutex<HashMap<u64, String>>,
}

impl Ledger {
    pub fn product(&self, sku: &str) -> Option<&'static Product> {
        PRODUCTS.iter().find(|product| product.sku.eq_ignore_ascii_case(sku.trim()))
    }

    pub fn order(&self, id: u64) -> Option<Order> {
        ORDERS.into_iter().find(|order| order.id == id)
    }

    /// Pays once for each order. A repeat with the same key succeeds and pays nothing.
    pub fn refund(&self, order: Order, key: &str) -> bool {
        let mut refunds = self.refunds.lock().unwrap_or_else(PoisonError::into_inner);
        refunds.entry(order.id).or_insert_with(|| key.into()) == key
    }
}
