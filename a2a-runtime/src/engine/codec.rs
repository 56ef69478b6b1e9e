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
    let (mut head, entries) = (Vec::with_capacity(ROOM), record.tail.len() + added.len());
    postcard::to_io(&(FORMAT, &*record, entries), &mut head).expect("stored types have only string keys");
    record.tail.extend_after(&head, added)
}

pub fn decode_record(body: Vec<u8>) -> Result<Arc<Record>, BoxError> {
    let body = without_format(body)?;
    let ((record, entries), tail) = postcard::take_from_bytes::<(Record, usize)>(&body)?;
    let tail = Log::read(body.slice_ref(tail))?;
    if tail.len() == entries {
        Ok(Arc::new(Record { tail, ..record }))
    } else {
        Err("a stored task is cut short".into())
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Caller;
    use crate::agent::caller::Who;
    use crate::engine::change::Change;
    use crate::engine::entry::{Entry, Json, OutputParts, Witness};
    use crate::engine::transcript::Turn;
    use crate::protocol::json::Pieces;
    use crate::protocol::{Failure, Outcome, PauseKind, Stage, TaskState, Timestamp};
    use crate::store::Uuid;
    use serde::Serialize;

    /// Stored data knows a variant by its number, so a new one goes at the end.
    #[test]
    fn variants_keep_their_numbers() {
        fn assert_in_order(variants: &[impl Serialize]) {
            let numbers = variants.iter().map(|variant| usize::from(postcard::to_stdvec(variant).unwrap()[0]));
            assert_eq!(Vec::from_iter(numbers), Vec::from_iter(0..variants.len()));
        }
        fn any<T: Serialize + serde::de::DeserializeOwned>() -> Json<'static, T> {
            Json::joined(Pieces::default())
        }
        use {Outcome as O, OutputParts as P, PauseKind as K};
        assert_in_order(&[Stage::Model, Stage::Approval, Stage::Budget, Stage::Run]);
        assert_in_order(&[O::Started, O::Ok, O::Paused, O::Denied, O::Failed]);
        assert_in_order(&[K::Input, K::Approval, K::Review, K::Auth, K::Budget, K::Model]);
        assert_in_order(&[Who::Caller, Who::Person, Who::scope("")]);
        assert_in_order(&[P::None, P::Text, P::JsonText, P::Data(""), P::Both("")]);
        let (at, effect) = (Timestamp::default(), Uuid::nil());
        assert_in_order(&[
            Entry::Message(any()),
            Entry::Status { state: TaskState::Working, at, message: None, failure: None },
            Entry::Progress { at, message: any() },
            Entry::Chunk { name: "", part: any(), append: false, last: false },
            Entry::Output { value: any(), parts: P::None },
            Entry::FailureArtifact(""),
            Entry::Evidence(Witness { seq: 1, step: "", stage: Stage::Run, outcome: O::Ok, effect, by: None }),
            Entry::Receipt(effect),
            Entry::Call(any()),
            Entry::RequestMetadata(any()),
            Entry::Turn(any::<Turn>()),
            Entry::ToolResult(""),
        ]);
    }

    #[test]
    fn a_record_that_is_cut_short_or_of_a_newer_format_is_an_error() {
        let mut change = Change::first(Caller::new("a"), "context".into());
        change.fail(TaskState::Failed, Failure::new("code", "message"));
        let body = change.seal(false).0.write.body.to_vec();
        let whole = decode_record(body.clone()).unwrap();
        assert_eq!((whole.state, whole.tail.len()), (TaskState::Failed, 1));
        for length in 0..body.len() {
            assert!(decode_record(body[..length].into()).is_err(), "{length} of {} bytes", body.len());
        }
        let newer = decode_record([&[FORMAT + 1], &body[1..]].concat());
        assert!(newer.is_err_and(|error| error.to_string().contains("a newer build")));
    }
}
