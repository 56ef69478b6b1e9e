//! Records and pages as bytes: the number of the format, a record's fields in postcard, then entries.
//!
//! Every commit writes a whole record, which as JSON takes several times as long. postcard names no
//! fields, so those that are free in form are [`as_json`] inside it.

use super::entry::{Log, OpenLog};
use super::record::Record;
use crate::agent::BoxError;
use crate::store::Bytes;
use std::sync::Arc;

const FORMAT: u8 = 1;
/// What most records take beside their tail.
const ROOM: usize = 320;

/// Adds entries to the record's tail as it does so.
pub fn encode_record(record: &mut Record, added: &OpenLog) -> Bytes {
    let mut head = Vec::with_capacity(ROOM);
    postcard::to_io(&(FORMAT, &*record), &mut head).expect("stored types have only string keys");
    record.tail.extend_after(&head, added)
}

pub fn decode_record(body: Vec<u8>) -> Result<Arc<Record>, BoxError> {
    let body = without_format(body)?;
    let (record, tail) = postcard::take_from_bytes(&body)?;
    Ok(Arc::new(Record { tail: Log::read(body.slice_ref(tail))?, ..record }))
}

pub fn encode_page(entries: &OpenLog) -> Vec<u8> {
    [&[FORMAT], entries.bytes()].concat()
}

pub fn decode_page(body: Vec<u8>) -> Result<Log, BoxError> {
    Ok(Log::read(without_format(body)?)?)
}

fn without_format(body: Vec<u8>) -> Result<Bytes, BoxError> {
    match body.first() {
        Some(&FORMAT) => Ok(Bytes::from(body).slice(1..)),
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
