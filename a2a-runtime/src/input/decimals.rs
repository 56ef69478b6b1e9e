//! A JSON number reaches a decimal type with exactly the digits that were sent, or is refused.

use super::spelling::has_type;
use super::{Losses, Problem, walk};
use serde_json::Value;

/// schemars describes a decimal type as a number, or a string with a pattern.
pub fn is_decimal(schema: &Value) -> bool {
    has_type(schema, "string") && has_type(schema, "number") && schema.get("pattern").is_some()
}

/// Turns each float for a decimal type into a string, which that type reads exactly.
pub fn make_exact(value: &mut Value, schema: &Value, losses: &Losses) -> Result<(), Problem> {
    if !walk::has_any(value, Value::is_f64) {
        return Ok(());
    }
    let mut make_exact = |value: &mut Value, schemas: &[&Value]| {
        let Some(float) = value.as_f64().filter(|_| schemas.iter().copied().any(is_decimal)) else { return Ok(()) };
        if losses.may_have_rounded(float) {
            return Err("has more digits than a JSON number keeps; send it as a string, such as \"12.50\"".into());
        }
        *value = float.to_string().into();
        Ok(())
    };
    Ok(walk::strings_and_floats(value, schema, &mut make_exact)?)
}
