//! Readers for the spellings that ProtoJSON allows beside the plain one.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::fmt;
use std::marker::PhantomData;

/// A struct that is read from an object only. By itself, serde also takes a list of its fields.
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Fields(PhantomData)).map(Self)
    }
}

struct Fields<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields))
    }
}

/// An object, or `null` for unset.
pub fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    Ok(Option::deserialize(input)?.map(|Object(object)| object))
}

/// An object, or `null` for the default.
pub fn object_or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    object(input).map(Option::unwrap_or_default)
}

/// `null` is the default.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// `null` and `""` are unset.
pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(input)?.filter(|text| !text.is_empty()))
}

/// Tells a `null` that is there from a field that is not.
pub fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(input).map(Some)
}

/// An `int32`, as `3`, `3.0` or `"3"`.
pub fn integer<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i32>, D::Error> {
    let number = match Value::deserialize(input)? {
        Value::Null => return Ok(None),
        Value::String(text) if text.is_empty() => return Ok(None),
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    let fits = |number: &f64| number.fract() == 0.0 && (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(number);
    number.filter(fits).map(|number| Some(number as i32)).ok_or_else(|| D::Error::custom("expected a 32-bit integer"))
}

/// An `int32` that is not negative. Unset is 0.
pub fn count<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    integer(input)?.unwrap_or(0).try_into().map_err(|_| D::Error::custom("expected a count, which is not negative"))
}

/// An enum by name or number, as its index in `names`. Unset is 0.
pub fn enum_index<'de, D: Deserializer<'de>>(input: D, names: &[&str]) -> Result<usize, D::Error> {
    let index = match Value::deserialize(input)? {
        Value::Null => Some(0),
        Value::String(name) if name.is_empty() => Some(0),
        Value::String(name) => names.iter().position(|known| *known == name).or_else(|| name.parse().ok()),
        other => (0..names.len()).find(|index| other.as_f64() == Some(*index as f64)),
    };
    let expected = || D::Error::custom(format!("expected one of {}", names[1..].join(", ")));
    index.filter(|index| *index < names.len()).ok_or_else(expected)
}

/// Base64 in either alphabet, padded or not.
pub fn bytes(text: &str) -> Result<Vec<u8>, base64::DecodeError> {
    if text.contains(['-', '_']) {
        URL_SAFE_PAD_INDIFFERENT.decode(text)
    } else {
        STANDARD_PAD_INDIFFERENT.decode(text)
    }
}
