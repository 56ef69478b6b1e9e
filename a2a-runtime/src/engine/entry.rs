//! The entries of a task's log. Each is encoded once, as it is added; after that it is copied as
//! bytes, and read in place.
//!
//! Fields and variants are known by their order, so any change to these types, or to those in them, is a
//! change of the store's format.

use super::codec::{micros, state_number};
use super::record::Call;
use super::transcript::Turn;
use crate::protocol::json::{self, Pieces};
use crate::protocol::{Evidence, Failure, Message, Metadata, Outcome, Part, Stage, TaskState, Timestamp};
use crate::store::{Bytes, Uuid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use std::borrow::Cow;
use std::marker::PhantomData;

/// About what an entry takes, once it is an event, beside its own bytes.
const ENTRY_OVERHEAD: u64 = 64;
/// Enough for most messages, and for what most changes add.
const ROOM: usize = 1024;

/// One item of a task's log. A snapshot folds them, and a stream replays them.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub enum Entry<'a> {
    /// From a caller.
    Message(Json<'a, Message>),
    /// A change of state. Its message is part of the history.
    Status {
        #[serde(with = "state_number")]
        state: TaskState,
        #[serde(with = "micros")]
        at: Timestamp,
        message: Option<Json<'a, Message>>,
        failure: Option<Json<'a, Failure>>,
    },
    Progress {
        #[serde(with = "micros")]
        at: Timestamp,
        message: Json<'a, Message>,
    },
    Chunk {
        name: &'a str,
        part: Json<'a, Part>,
        append: bool,
        last: bool,
    },
    /// A result or a draft, kept as a value so that later steps and tasks can read it typed.
    Output {
        value: Json<'a, Value>,
        parts: OutputParts<'a>,
    },
    /// A failure's message as a last artifact, or some clients would take a half-made one for the result.
    FailureArtifact(&'a str),
    Evidence(Witness<'a>),
    /// An answer that was accepted, by which its retry is known.
    Receipt(Uuid),
    Call(Json<'a, Call>),
    /// Of the request that gave a task to the model, for all of its calls.
    RequestMetadata(Json<'a, Metadata>),
    /// A turn in which the model called tools.
    Turn(Json<'a, Turn>),
    /// What came of the next of those calls.
    ToolResult(&'a str),
}

/// An item of evidence.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Witness<'a> {
    pub seq: u32,
    pub step: &'a str,
    pub stage: Stage,
    pub outcome: Outcome,
    pub effect: Uuid,
    pub by: Option<&'a str>,
}

/// Which parts an output is shown as. A data part has this media type.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum OutputParts<'a> {
    None,
    Text,
    JsonText,
    Data(&'a str),
    Both(&'a str),
}

impl<'a> Entry<'a> {
    /// Whether a read that wants no artifacts can skip it.
    pub fn is_bulk(&self) -> bool {
        matches!(self, Self::Progress { .. } | Self::Chunk { .. } | Self::Output { .. } | Self::FailureArtifact(_))
    }

    pub fn is_history(&self) -> bool {
        matches!(self, Self::Message(_) | Self::Status { message: Some(_), .. })
    }

    /// The message that it adds to the history.
    pub fn into_history(self) -> Option<Json<'a, Message>> {
        match self {
            Self::Message(message) | Self::Status { message: Some(message), .. } => Some(message),
            _ => None,
        }
    }
}

impl Witness<'_> {
    /// Writes the JSON of its [`Evidence`].
    pub fn write(&self, json: &mut Pieces) {
        json.raw(r#"{"seq":"#).value(&self.seq).raw(r#","step":"#).value(self.step);
        json.raw(r#","stage":"#).value(&self.stage).raw(r#","outcome":"#).value(&self.outcome);
        json.raw(r#","effectId":"#).id(self.effect);
        if let Some(by) = self.by {
            json.raw(r#","by":"#).value(by);
        }
        json.raw("}");
    }

    pub fn evidence(&self) -> Evidence {
        let Self { seq, step, stage, outcome, effect, by } = *self;
        Evidence { seq, step: step.into(), stage, outcome, effect_id: effect.to_string(), by: by.map(Into::into) }
    }
}

/// A `T` as JSON, which a reply can hold as it is.
#[derive(Clone)]
pub struct Json<'a, T>(Cow<'a, [u8]>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Json<'_, T> {
    pub fn of(value: &T) -> Self {
        let mut json = Pieces::with_room(ROOM);
        json.value(value);
        Self::joined(json)
    }

    /// The pieces must make a `T`.
    pub fn joined(Pieces(json): Pieces) -> Self {
        Self(json.into(), PhantomData)
    }

    pub fn try_read(&self) -> Option<T> {
        json::read(str::from_utf8(&self.0).ok()?).ok()
    }

    pub fn read(&self) -> T {
        self.try_read().expect("it was written from a value of this type")
    }
}

impl<T> AsRef<[u8]> for Json<'_, T> {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl<T> Serialize for Json<'_, T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_bytes(&self.0)
    }
}

impl<'de: 'a, 'a, T> Deserialize<'de> for Json<'a, T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Cow::Borrowed(Deserialize::deserialize(input)?), PhantomData))
    }
}

/// Entries, one after another. Each version of a task shares its tail with the write that stored it.
#[derive(Clone, Default)]
pub struct Log<B = Bytes> {
    bytes: B,
    length: usize,
}

/// A log that is being added to.
pub type OpenLog = Log<Vec<u8>>;

impl<B: AsRef<[u8]>> Log<B> {
    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut reader = postcard::Deserializer::from_bytes(self.bytes());
        (0..self.length).map(move |_| Entry::deserialize(&mut reader).expect("a log is checked as it is read"))
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_ref()
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn weight(&self) -> u64 {
        self.bytes().len() as u64 + self.length as u64 * ENTRY_OVERHEAD
    }
}

impl Log {
    pub fn read(bytes: Bytes) -> postcard::Result<Self> {
        let (mut rest, mut length) = (&*bytes, 0);
        while !rest.is_empty() {
            rest = postcard::take_from_bytes::<Entry>(rest)?.1;
            length += 1;
        }
        Ok(Self { bytes, length })
    }

    /// Adds entries. Returns `head` and all entries in one buffer, which the log then shares.
    pub fn extend_after(&mut self, head: &[u8], more: &OpenLog) -> Bytes {
        let whole = Bytes::from([head, &self.bytes, &more.bytes].concat());
        *self = Self { bytes: whole.slice(head.len()..), length: self.length + more.length };
        whole
    }
}

impl OpenLog {
    pub fn with_room() -> Self {
        Self { bytes: Vec::with_capacity(ROOM), length: 0 }
    }

    pub fn push(&mut self, entry: &Entry) {
        postcard::to_io(entry, &mut self.bytes).expect("an entry holds only bytes, text and numbers");
        self.length += 1;
    }
}
