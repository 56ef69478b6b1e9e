//! Every kind of type inside one another. The tests of published schemas use these too.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Everything {
    maybe: Option<u8>,
    maybe_nested: Option<Tree>,
    maybe_choice: Option<Plain>,
    by_name: BTreeMap<String, f32>,
    by_number: BTreeMap<u32, bool>,
    pair: (i16, String),
    triple: [f64; 3],
    set: BTreeSet<char>,
    port: NonZeroU16,
    address: IpAddr,
    v4: Ipv4Addr,
    wait: std::time::Duration,
    anything: Value,
    nothing: (),
    external: Vec<External>,
    adjacent: Adjacent,
    untagged: Vec<Untagged>,
    #[serde(flatten)]
    shape: Shape,
    #[serde(flatten)]
    maybe_flat: Option<Adjacent>,
    outcome: Result<u8, String>,
    range: std::ops::Range<i8>,
    #[schemars(length(min = 1), inner(range(max = 9)))]
    bounded: Option<Vec<u8>>,
    open: Option<Open>,
    strict: Option<Strict>,
    mixed: Option<Mixed>,
}

/// A recursive type with another flattened into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mixed {
    label: String,
    inner: Option<Box<Mixed>>,
    #[serde(flatten)]
    growth: Growth,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Growth {
    Bare { height: u8 },
    Grafted { onto: Box<Growth> },
    Tree(Tree),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Open {
    #[schemars(email)]
    owner: String,
    #[serde(flatten)]
    rest: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "is", deny_unknown_fields)]
pub enum Strict {
    Wrapped(Tree),
    Linked { next: Option<Box<Strict>> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tree {
    #[serde(default)]
    children: Vec<Tree>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Plain {
    Low,
    /// A documented variant has a schema of its own.
    High,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum External {
    Unit,
    Tuple(u8, u8),
    Named { size: usize },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type")]
pub enum Shape {
    Point,
    Circle { radius: f64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "t", content = "c")]
pub enum Adjacent {
    Empty,
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Untagged {
    Number(i128),
    Text(String),
    Tree(Tree),
}
