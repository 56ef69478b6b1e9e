//! Records and pages as bytes: the number of the format, then postcard.
//!
//! Every commit writes a whole record, which as JSON takes several times as long. postcard names no
//! fields, so those that are free in form are [`as_json`] inside it.

use crate::agent::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;

const FORMAT: u8 = 1;

/// `room` is about as many bytes as it takes.
pub fn encode(value: &impl Serialize, room: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(room);
    bytes.push(FORMAT);
    postcard::to_io(value, bytes).expect("stored types have only string keys, and lists of known length")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BoxError> {
    match bytes.split_first() {
        Some((&FORMAT, rest)) => Ok(postcard::from_bytes(rest)?),
        _ => Err(format!("a task is not stored in format {FORMAT}, so it is damaged or a newer build wrote it").into()),
    }
}

pub mod as_json {
    use crate::protocol::json;
    use serde::de::DeserializeOwned;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<T: Serialize, S: Serializer>(value: &T, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&serde_json::to_string(value).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
        json::read(Deserialize::deserialize(input)?).map_err(de::Error::custom)
    }
}

/// Like [`as_json`], with nothing to encode for `None`.
pub mod some_json {
    use serde::de::DeserializeOwned;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(bound(serialize = "T: Serialize", deserialize = "T: DeserializeOwned"))]
    struct Json<T>(#[serde(with = "super::as_json")] T);

    pub fn serialize<T: Serialize, S: Serializer>(value: &Option<T>, output: S) -> Result<S::Ok, S::Error> {
        value.as_ref().map(Json).serialize(output)
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(input: D) -> Result<Option<T>, D::Error> {
        Ok(Option::deserialize(input)?.map(|Json(value)| value))
    }
}

/// Keeps what the wire format rounds away, by which lists are ordered.
pub mod micros {
    use crate::protocol::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Timestamp, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_i64(time.as_micros())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Timestamp, D::Error> {
        i64::deserialize(input).map(Timestamp::from_micros)
    }
}

/// The specification's number for a state.
pub mod state_number {
    use crate::protocol::TaskState;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(state: &TaskState, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_u8(*state as u8)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<TaskState, D::Error> {
        let state = TaskState::ALL.get(usize::from(u8::deserialize(input)?));
        state.copied().ok_or_else(|| de::Error::custom("there is no such state"))
    }
}
