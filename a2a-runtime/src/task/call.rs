//! A call that is stored until it can run.

use super::delegation::Delegation;
use super::field;
use super::ids::Now;
use crate::agent::caller::Who;
use crate::agent::contract::Takes;
use crate::protocol::{Metadata, Stage, Timestamp};
use minicbor::{Decode, Encode};
use serde_json::Value;
use uuid::Uuid;

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Call {
    #[n(0)]
    pub target: Target,
    /// A skill's arguments, or a resume method's state.
    #[cbor(n(1), with = "field")]
    pub fields: Value,
    /// The answer or signal as the method reads it: an object with the parameter's name. `null` until there is one.
    #[cbor(n(2), with = "field")]
    pub answer: Value,
    /// The place in the history of the message that gave the arguments or the answer.
    #[n(3)]
    pub message: u32,
    /// The metadata of that message's request.
    #[cbor(n(4), with = "field")]
    pub metadata: Metadata,
    /// Whether it makes the next draft from a reviewer's feedback.
    #[n(5)]
    pub revises: bool,
    /// The effect id of a charge that failed, and so may have been made. Trying it again cannot cost twice.
    #[cbor(n(6), with = "field")]
    pub unsettled_charge: Option<Uuid>,
    /// The effect id under which the call has run before. It keeps that through a retry, or a pause for its budget.
    #[cbor(n(7), with = "field")]
    pub own_effect: Option<Uuid>,
    /// What its method took when the call was stored. A method that has come to take something else cannot run it.
    #[cbor(n(8), with = "field", default)]
    pub takes: Takes,
    /// Set once it has failed and is tried again.
    #[n(9)]
    pub retries: Option<Retries>,
    /// The files whose bytes have been taken out of it. It cannot run until they are back.
    #[cbor(n(10), default)]
    pub files: Vec<FilePlace>,
    /// Who may answer its pause, if its continuation chose that.
    #[cbor(n(11), with = "field")]
    pub who: Option<Who>,
    /// The ids of the callers who may not.
    #[cbor(n(12), default)]
    pub except: Vec<String>,
    /// The calls of other agents that it waits for, until all have ended.
    #[n(13)]
    pub delegation: Option<Box<Delegation>>,
    /// For a `transient` skill, this stands in place of its arguments. It can run only once an answer has brought them.
    #[cbor(n(14), with = "minicbor::bytes")]
    pub arguments_digest: Option<[u8; 32]>,
    /// The effect id for its first run, if that needs no answer. It follows from that of the step before, so a task
    /// that is restored from a backup arrives at the same ids again.
    #[cbor(n(15), with = "field")]
    pub planned_effect: Option<Uuid>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct FilePlace {
    #[n(0)]
    pub is_in_answer: bool,
    /// The JSON pointer of its bytes.
    #[n(1)]
    pub pointer: String,
    /// Its entry in the log.
    #[n(2)]
    pub position: u64,
}

impl Call {
    pub fn new(target: Target, fields: Value, message: u32) -> Self {
        Self {
            target,
            fields,
            answer: Value::Null,
            message,
            metadata: Metadata::new(),
            revises: false,
            unsettled_charge: None,
            own_effect: None,
            takes: Takes::Answer,
            retries: None,
            files: Vec::new(),
            who: None,
            except: Vec::new(),
            delegation: None,
            arguments_digest: None,
            planned_effect: None,
        }
    }

    /// The effect id under which it runs if no answer has let it go on.
    pub fn effect(&self, now: Now) -> Uuid {
        self.own_effect.or(self.planned_effect).unwrap_or_else(|| now.new_id())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Retries {
    #[n(0)]
    pub failures: u32,
    /// The time of the last try.
    #[cbor(n(1), with = "field")]
    pub until: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Target {
    #[n(0)]
    Skill(#[n(0)] String),
    #[n(1)]
    Resume(#[n(0)] String),
    /// A turn of the model.
    #[n(2)]
    Model,
}

impl Target {
    /// The stage in which it does its work.
    pub fn stage(&self) -> Stage {
        if *self == Self::Model { Stage::Model } else { Stage::Run }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Skill(name) | Self::Resume(name) => name,
            Self::Model => "model",
        }
    }
}
