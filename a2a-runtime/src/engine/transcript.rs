//! What is stored of a model's loop. Every build can read it, so that a store always opens whole.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::VecDeque;

/// What a model said in one turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// With no calls, the task's output.
    pub text: String,
    /// They run one after another.
    pub calls: Vec<ToolCall>,
    /// Whatever the provider wants to see again with this turn, such as signed thoughts.
    pub provider_state: Value,
}

/// A model's request to run a skill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The provider's id for it.
    pub id: String,
    /// The skill's id.
    pub name: String,
    /// An object or, if what the model wrote is not JSON, that as a string.
    pub arguments: Value,
}

/// Where the loop stands. Its turns and results are in the log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loop {
    pub turns_left: u32,
    /// The calls of the last turn that have not begun.
    pub waiting: VecDeque<ToolCall>,
    /// The current call's draft, which becomes its result if the caller accepts it.
    pub draft: Option<Value>,
}
