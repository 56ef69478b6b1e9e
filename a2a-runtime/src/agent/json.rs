//! Authors' values to and from JSON.

use crate::protocol::Violation;
use crate::protocol::json::check_keys;
use serde::de::DeserializeOwned;
use serde::ser::{self, Error as _, Serialize};
use serde_json::{Error, Value};

pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Violation> {
    // Tracking the path costs allocations, so only a failure pays for it.
    T::deserialize(value).or_else(|_| {
        serde_path_to_error::deserialize(value)
            .map_err(|error| Violation { field: error.path().to_string(), description: error.inner().to_string() })
    })
}

pub fn write<T: Serialize + ?Sized>(value: &T) -> Result<Value, String> {
    let value =
        value.serialize(Finite).and_then(|()| serde_json::to_value(value)).map_err(|error| error.to_string())?;
    check_keys(&value).map(|()| value)
}

/// Refuses the floats that serde_json would turn into `null`, which an `Option` reads back as `None`.
#[derive(Clone, Copy)]
struct Finite;

macro_rules! accept {
    ($($method:ident($($argument:ty),*) -> $ok:ty = $value:expr;)*) => {
        $(fn $method(self, $(_: $argument),*) -> Result<$ok, Error> { Ok($value) })*
    };
    ($($method:ident($($argument:ty),*)),*) => { accept!($($method($($argument),*) -> () = ();)*); };
}

macro_rules! descend {
    ($($compound:ident: $($method:ident($($key:ty)?)),*;)*) => {$(
        impl ser::$compound for Finite {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Result<(), Error> {
                value.serialize(Finite)
            })*

            accept!(end());
        }
    )*};
}

descend! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(&'static str);
    SerializeStructVariant: serialize_field(&'static str);
}

impl ser::Serializer for Finite {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        if value.is_finite() { Ok(()) } else { Err(Error::custom(format!("JSON cannot hold the number {value}"))) }
    }

    fn serialize_f32(self, value: f32) -> Result<(), Error> {
        self.serialize_f64(value.into())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    accept! {
        serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128),
        serialize_none(), serialize_unit(), serialize_unit_struct(&str), serialize_unit_variant(&str, u32, &str)
    }

    accept! {
        serialize_seq(Option<usize>) -> Self = Self;
        serialize_tuple(usize) -> Self = Self;
        serialize_tuple_struct(&str, usize) -> Self = Self;
        serialize_tuple_variant(&str, u32, &str, usize) -> Self = Self;
        serialize_map(Option<usize>) -> Self = Self;
        serialize_struct(&str, usize) -> Self = Self;
        serialize_struct_variant(&str, u32, &str, usize) -> Self = Self;
    }
}
