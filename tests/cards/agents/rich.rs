//! An agent with every kind of type inside one another.

pub use super::nested_types::*;
use a2a_runtime::prelude::*;
use serde_json::{Value, json};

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
