//! An agent with every kind of type inside one another.

use a2a_runtime::prelude::*;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU16;

types! {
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
    pub struct Mixed {
        label: String,
        inner: Option<Box<Mixed>>,
        #[serde(flatten)]
        growth: Growth,
    }

    #[serde(untagged)]
    pub enum Growth {
        Bare { height: u8 },
        Grafted { onto: Box<Growth> },
        Tree(Tree),
    }

    pub struct Open {
        #[schemars(email)]
        owner: String,
        #[serde(flatten)]
        rest: BTreeMap<String, i64>,
    }

    #[serde(tag = "is", deny_unknown_fields)]
    pub enum Strict {
        Wrapped(Tree),
        Linked { next: Option<Box<Strict>> },
    }

    pub struct Tree {
        #[serde(default)]
        children: Vec<Tree>,
    }

    pub enum Plain {
        Low,
        /// A documented variant has a schema of its own.
        High,
    }

    pub enum External {
        Unit,
        Tuple(u8, u8),
        Named { size: usize },
    }

    #[serde(tag = "type")]
    pub enum Shape {
        Point,
        Circle { radius: f64 },
    }

    #[serde(tag = "t", content = "c")]
    pub enum Adjacent {
        Empty,
        Text(String),
    }

    #[serde(untagged)]
    pub enum Untagged {
        Number(i128),
        Text(String),
        Tree(Tree),
    }
}

pub struct Rich;

#[a2a_agent]
impl Rich {
    /// Returns its argument.
    #[skill]
    fn nested(&self, value: Everything) -> Everything {
        value
    }

    /// Takes a flattened enum beside a recursive type.
    #[skill]
    fn flat(&self, tree: Tree, #[serde(flatten)] shape: Shape) -> (Tree, Option<Shape>) {
        (tree, Some(shape))
    }
}

pub fn everything() -> Value {
    json!({
        "maybe": null, "maybe_nested": {"children": [{}]}, "maybe_choice": "High",
        "by_name": {"a": 0.5}, "by_number": {"7": true}, "pair": [-1, "b"], "triple": [1, 2.5, 3], "set": ["c"],
        "port": 80, "address": "::1", "v4": "127.0.0.1", "wait": {"secs": 1, "nanos": 0},
        "anything": [null], "nothing": null,
        "external": ["Unit", {"Tuple": [1, 2]}, {"Named": {"size": 3}}], "adjacent": {"t": "Text", "c": "d"},
        "untagged": ["e", {"children": []}], "type": "Circle", "radius": 1.5,
        "outcome": {"Err": "f"}, "range": {"start": 0, "end": 1}, "bounded": [9], "open": {"owner": "g@h.test", "i": 1},
        "strict": {"is": "Linked", "next": {"is": "Wrapped"}},
        "mixed": {"label": "j", "onto": {"height": 1}, "inner": {"label": "k", "children": [{}]}},
    })
}
