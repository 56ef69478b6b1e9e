use super::schema;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use std::borrow::Cow;

/// The name of an approval's schema, by which one is found inside another type.
const SCHEMA_NAME: &str = "a2a_runtime.Approval";

/// An answer that proves a grant. A method that takes one never runs after a denial.
///
/// `T` is a struct whose fields the approver gives beside `granted`. A bare `yes` grants if none of them is required.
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
pub struct Approval<T = ()> {
    /// What the approver said.
    pub reason: Option<String>,
    /// What came with the grant.
    pub value: T,
}

impl Approval {
    /// A grant, for calling a resume method directly in a test.
    pub fn granted() -> Self {
        Self::granted_with(())
    }
}

impl<T> Approval<T> {
    /// The same, for a grant that carries a value.
    pub fn granted_with(value: T) -> Self {
        Self { reason: None, value }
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
impl<'de, T: DeserializeOwned> Deserialize<'de> for Approval<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (decision, rest) = Decision::split(Map::deserialize(input)?);
        let Decision { granted: true, reason } = Decision::deserialize(decision).map_err(Error::custom)? else {
            return Err(Error::custom("the approval was not granted"));
        };
        let unit = rest.is_empty().then(|| T::deserialize(Value::Null).ok()).flatten();
        Ok(Self { reason, value: unit.map_or_else(|| T::deserialize(rest), Ok).map_err(Error::custom)? })
    }
}

impl Decision {
    /// Splits an answer into a decision's own fields and all others.
    pub(crate) fn split(answer: Map<String, Value>) -> (Map<String, Value>, Map<String, Value>) {
        answer.into_iter().partition(|(name, _)| name == "granted" || name == "reason")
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

impl<T: JsonSchema> JsonSchema for Approval<T> {
    fn schema_name() -> Cow<'static, str> {
        SCHEMA_NAME.into()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("{SCHEMA_NAME}<{}>", T::schema_id()).into()
    }

    /// That of a grant. It allows nothing if `T`'s fields cannot stand beside a decision's, which a server refuses at start.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        // A flattened type is written in place, and would leave no definition.
        if generator.settings().definitions_path == SEARCH {
            generator.definitions_mut().insert(SEARCH.into(), true.into());
        }
        let (decision, mut grant) = (Decision::json_schema(generator).to_value(), T::json_schema(generator).to_value());
        let clashes = schema::properties(&decision).any(|(name, _)| grant["properties"].get(name).is_some());
        if grant["type"] == "null" {
            grant = decision;
        } else if clashes || grant["type"] != "object" {
            grant = false.into();
        } else {
            schema::properties(&decision).for_each(|(name, own)| grant["properties"][name] = own.clone());
            grant["required"] = schema::required(&decision).chain(schema::required(&grant)).collect();
        }
        grant.try_into().unwrap_or_default()
    }
}

/// Marks the generator with which [`is_inside`] searches.
const SEARCH: &str = "/approval";

/// Whether there is an approval anywhere inside a `T`.
pub(super) fn is_inside<T: JsonSchema>() -> bool {
    let mut generator =
        SchemaSettings::default().with(|settings| settings.definitions_path = SEARCH.into()).into_generator();
    generator.subschema_for::<T>();
    generator.definitions().contains_key(SEARCH)
}
