use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use std::borrow::Cow;

/// An answer that proves a grant. A method that takes one never runs after a denial.
///
/// ```
/// # use a2a_runtime::prelude::*;
/// # struct Archive;
/// #[a2a_agent]
/// impl Archive {
///     /// Deletes a folder.
///     #[skill]
///     fn delete(&self, folder: String) -> Step<()> {
///         let question = format!("Delete {folder}?");
///         ArchiveContinuation::erase(folder).ask(question)
///     }
///
///     #[resume]
///     fn erase(&self, folder: String, #[answer] _granted: Approval) {
///         println!("erasing {folder}");
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Approval {
    /// What the approver said.
    pub reason: Option<String>,
}

impl Approval {
    /// A grant, for calling a resume method directly in a test.
    pub fn granted() -> Self {
        Self { reason: None }
    }
}

/// A grant or a denial, for a method that wants to see both. Otherwise like [`Approval`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// Whether the step was approved.
    pub granted: bool,
    /// What the approver said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

// Refusing a denial here keeps the promise even for an `Approval` nested in another type.
impl<'de> Deserialize<'de> for Approval {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Decision::deserialize(input)? {
            Decision { granted: true, reason } => Ok(Self { reason }),
            Decision { granted: false, .. } => Err(serde::de::Error::custom("the approval was not granted")),
        }
    }
}

impl JsonSchema for Decision {
    fn schema_name() -> Cow<'static, str> {
        "Decision".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "granted": {"type": "boolean", "description": "Whether the step may go ahead."},
                "reason": {"type": "string", "description": "Why."},
            },
            "required": ["granted"],
            "additionalProperties": false,
        })
    }
}

impl JsonSchema for Approval {
    fn schema_name() -> Cow<'static, str> {
        "Approval".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Decision::json_schema(generator)
    }
}
