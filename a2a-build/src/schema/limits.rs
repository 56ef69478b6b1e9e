//! The keywords that bound a number or a size.

use super::cases::{Case, Kind};
use serde_json::Value;
use std::cmp::Ordering::{self, Equal, Greater, Less};

const NUMBERS: &[Kind] = &[Kind::Integer, Kind::Fraction];

/// Each keyword, the kinds that it bounds, and the side of it on which values lie.
const LIMITS: [(&str, &[Kind], Ordering); 10] = [
    ("minimum", NUMBERS, Greater),
    ("exclusiveMinimum", NUMBERS, Greater),
    ("maximum", NUMBERS, Less),
    ("exclusiveMaximum", NUMBERS, Less),
    ("minLength", &[Kind::String], Greater),
    ("maxLength", &[Kind::String], Less),
    ("minItems", &[Kind::Array], Greater),
    ("maxItems", &[Kind::Array], Less),
    ("minProperties", &[Kind::Object], Greater),
    ("maxProperties", &[Kind::Object], Less),
];

/// Whether every value of the case keeps to the limit. `None` if the keyword is no limit.
pub fn keeps_to(case: &Case, keyword: &str, limit: &Value) -> Option<bool> {
    let (_, kinds, side) = LIMITS.into_iter().find(|(name, ..)| *name == keyword)?;
    let is_exclusive = |keyword: &str| keyword.starts_with("exclusive");
    let is_within = |own: &Value, is_own_exclusive: bool| match order(own, limit) {
        Some(Equal) => is_own_exclusive || !is_exclusive(keyword),
        found => found == Some(side),
    };
    let exact =
        case.value.map(|value| value.as_str().map_or_else(|| value.clone(), |text| text.chars().count().into()));
    let mut alike = LIMITS.into_iter().filter(|(_, its_kinds, its_side)| (*its_kinds, *its_side) == (kinds, side));
    Some(
        !kinds.contains(&case.kind)
            || (kinds != NUMBERS && side == Greater && limit == 0)
            || exact.is_some_and(|exact| is_within(&exact, false))
            || alike.any(|(name, ..)| case.keyword(name).any(|own| is_within(own, is_exclusive(name)))),
    )
}

/// Exact, though floats cannot tell large integers apart.
fn order(a: &Value, b: &Value) -> Option<Ordering> {
    let whole = |value: &Value| {
        let float = value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e30);
        value.as_number()?.as_i128().or(float.map(|float| float as i128))
    };
    match (whole(a), whole(b)) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}
