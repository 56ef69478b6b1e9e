//! The entries of a task's log.

use super::call::Call;
use super::field;
use super::format::Unreadable;
use super::transcript::ModelTurn;
use crate::protocol::{Evidence, Outcome, Stage, TaskState, Timestamp, json};
use crate::store::Lanes;
use minicbor::{Decode, Encode};
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use uuid::Uuid;

#[derive(Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Entry<'a> {
    /// A caller's `Message`.
    #[n(0)]
    Message(#[b(0)] Json<'a>),
    /// A change of state. Its message is part of the history.
    #[n(1)]
    Status {
        #[cbor(n(0), with = "field")]
        state: TaskState,
        #[cbor(n(1), with = "field")]
        at: Timestamp,
        #[b(2)]
        message: Option<Json<'a>>,
        #[b(3)]
        failure: Option<Json<'a>>,
    },
    #[n(2)]
    Progress {
        #[cbor(n(0), with = "field")]
        at: Timestamp,
        #[b(1)]
        message: Json<'a>,
    },
    #[n(3)]
    Chunk {
        #[b(0)]
        name: &'a str,
        #[b(1)]
        part: Json<'a>,
        #[n(2)]
        append: bool,
        #[n(3)]
        last: bool,
    },
    /// A result or a draft, kept as a value so that later steps and tasks can read it as their own type.
    #[n(4)]
    Output {
        #[b(0)]
        value: Json<'a>,
        #[b(1)]
        parts: OutputParts<'a>,
    },
    /// A failure's message as a last artifact. Without it, some clients take a half-made artifact for the result.
    #[n(5)]
    FailureArtifact(#[b(0)] &'a str),
    #[n(6)]
    Evidence(#[b(0)] EvidenceEntry<'a>),
    /// The call of a step that may have to start again after a crash.
    #[n(7)]
    Call(#[n(0)] Box<Cow<'a, Call>>),
    /// The metadata of the request that gave a task to the model, for all of the model's calls.
    #[n(8)]
    RequestMetadata(#[b(0)] Json<'a>),
    /// A turn in which the model called tools.
    #[n(9)]
    Turn(#[n(0)] Cow<'a, ModelTurn>),
    /// What came of the next of those calls.
    #[n(10)]
    ToolResult(#[b(0)] &'a str),
    /// The base64 of a file in a stored call.
    #[n(11)]
    File(#[b(0)] &'a str),
}

impl Entry<'_> {
    /// The highest number above. An entry with a higher one is from a newer build.
    pub const LAST_KIND: u32 = 11;

    pub fn lane(&self) -> Lane {
        match self {
            Self::Evidence(_) => Lane::Evidence,
            Self::Progress { .. } | Self::Chunk { .. } | Self::Output { .. } | Self::FailureArtifact(_) => {
                Lane::Artifacts
            }
            Self::Message(_) | Self::Status { .. } => Lane::Messages,
            Self::Call(_) | Self::RequestMetadata(_) | Self::Turn(_) | Self::ToolResult(_) => Lane::Calls,
            Self::File(_) => Lane::Files,
        }
    }

    /// The message that it adds to the history.
    pub fn history(&self) -> Option<Json<'_>> {
        match self {
            Self::Message(message) | Self::Status { message: Some(message), .. } => Some(*message),
            _ => None,
        }
    }
}

/// A page holds the entries of one lane, so that a read skips what it does not need. Stores keep these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Evidence = 0,
    Artifacts = 1,
    Messages = 2,
    Calls = 3,
    Files = 4,
}

/// The lanes whose entries can be events.
pub const EVENT_LANES: Lanes = Lanes(!(1 << Lane::Files as u8));

impl From<Lane> for Lanes {
    fn from(lane: Lane) -> Self {
        Self(1 << lane as u8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct EvidenceEntry<'a> {
    #[n(0)]
    pub seq: u32,
    #[b(1)]
    pub step: &'a str,
    #[cbor(n(2), with = "field")]
    pub stage: Stage,
    #[cbor(n(3), with = "field")]
    pub outcome: Outcome,
    #[cbor(n(4), with = "field")]
    pub effect: Uuid,
    #[b(5)]
    pub by: Option<&'a str>,
    #[b(6)]
    pub peer: Option<&'a str>,
    #[b(7)]
    pub peer_task: Option<&'a str>,
    /// An `Option`, so that nothing is stored for any other item.
    #[n(8)]
    pub canceled: Option<bool>,
}

impl From<&EvidenceEntry<'_>> for Evidence {
    fn from(
        &EvidenceEntry { seq, step, stage, outcome, effect, by, peer, peer_task, canceled }: &EvidenceEntry,
    ) -> Self {
        let canceled = canceled.unwrap_or_default();
        let [by, peer, peer_task_id] = [by, peer, peer_task].map(|text| text.map(Into::into));
        Self { seq, step: step.into(), stage, outcome, canceled, effect_id: effect.into(), by, peer, peer_task_id }
    }
}

/// Which parts an output is shown as. The strings are the data part's media type.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum OutputParts<'a> {
    #[n(0)]
    None,
    #[n(1)]
    Text,
    #[n(2)]
    JsonText,
    #[n(3)]
    Data(#[b(0)] &'a str),
    #[n(4)]
    Both(#[b(0)] &'a str),
    #[n(5)]
    Files,
}

/// A value as the JSON that callers get. The protocol fixes that form, and a reply can hold it without decoding it.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(transparent)]
pub struct Json<'a>(#[b(0)] pub &'a str);

impl Json<'_> {
    pub fn read<T: DeserializeOwned>(self) -> Result<T, Unreadable> {
        Ok(json::read(self.0)?)
    }
}
