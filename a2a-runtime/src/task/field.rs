//! How values of public and foreign types are stored. A field of one says `#[cbor(with = "field")]`.
//!
//! Their stored form is spelled out here, so that those types can change without changing the format.

use crate::agent::abandoned::Why;
use crate::agent::caller::{Answerer, Caller, Who};
use crate::agent::contract::Takes;
use crate::protocol::{Metadata, Outcome, PauseKind, Stage, TaskState, Timestamp, json};
use minicbor::decode::Error;
use minicbor::encode::{self, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};
use serde_json::Value;
use std::sync::Arc;
use uuid::Uuid;

type Written<W> = Result<(), encode::Error<<W as Write>::Error>>;

pub trait Field: Sized {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W>;
    fn read(input: &mut Decoder) -> Result<Self, Error>;
}

pub fn encode<C, T: Field, W: Write>(value: &T, output: &mut Encoder<W>, _: &mut C) -> Written<W> {
    value.write(output)
}

pub fn decode<C, T: Field>(input: &mut Decoder, _: &mut C) -> Result<T, Error> {
    T::read(input)
}

impl<T: Field> Field for Option<T> {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
        match self {
            Some(value) => value.write(output),
            None => output.null()?.ok(),
        }
    }

    fn read(input: &mut Decoder) -> Result<Self, Error> {
        if input.datatype()? == minicbor::data::Type::Null {
            input.null().map(|()| None)
        } else {
            T::read(input).map(Some)
        }
    }
}

impl<T: Field> Field for Vec<T> {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
        output.array(self.len() as u64)?;
        self.iter().try_for_each(|item| item.write(output))
    }

    fn read(input: &mut Decoder) -> Result<Self, Error> {
        let length = input.array()?.ok_or_else(|| Error::message("a list has no length"))?;
        (0..length).map(|_| T::read(input)).collect()
    }
}

impl<T: Encode<()> + for<'a> Decode<'a, ()>> Field for Arc<T> {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
        output.encode(&**self)?.ok()
    }

    fn read(input: &mut Decoder) -> Result<Self, Error> {
        input.decode().map(Arc::new)
    }
}

impl Field for Uuid {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
        output.bytes(self.as_bytes())?.ok()
    }

    fn read(input: &mut Decoder) -> Result<Self, Error> {
        Self::from_slice(input.bytes()?).map_err(Error::message)
    }
}

/// In microseconds, by which lists are ordered.
impl Field for Timestamp {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
        output.i64(self.as_micros())?.ok()
    }

    fn read(input: &mut Decoder) -> Result<Self, Error> {
        input.i64().map(Self::from_micros)
    }
}

macro_rules! as_json_text {
    ($($ty:ty),*) => {$(
        impl Field for $ty {
            fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
                output.str(&json::to_text(self))?.ok()
            }

            fn read(input: &mut Decoder) -> Result<Self, Error> {
                json::read(input.str()?).map_err(|_| Error::message("a field is not JSON of its type"))
            }
        }
    )*};
}

as_json_text!(Value, Metadata);

macro_rules! as_numbers {
    ($($ty:ident { $($variant:ident = $number:literal),* })*) => {$(
        impl Field for $ty {
            fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
                output.u8(match self { $(Self::$variant => $number),* })?.ok()
            }

            fn read(input: &mut Decoder) -> Result<Self, Error> {
                match input.u8()? {
                    $($number => Ok(Self::$variant),)*
                    other => Err(Error::message(format!("there is no {} {other}", stringify!($ty)))),
                }
            }
        }
    )*};
}

as_numbers! {
    TaskState {
        Unspecified = 0, Submitted = 1, Working = 2, Completed = 3, Failed = 4, Canceled = 5, InputRequired = 6,
        Rejected = 7, AuthRequired = 8
    }
    PauseKind { Input = 0, Approval = 1, Review = 2, Auth = 3, Budget = 4, Model = 5 }
    Stage { Model = 0, Approval = 1, Budget = 2, Run = 3, Delegate = 4, Cancel = 5 }
    Outcome { Started = 0, Ok = 1, Paused = 2, Denied = 3, Failed = 4 }
    Takes { Answer = 0, Signal = 1, Nothing = 2, PeerResult = 3, PeerResults = 4 }
    Why { Denied = 0, Canceled = 1, Expired = 2, Failed = 3, TimedOut = 4, Interrupted = 5 }
}

#[derive(Encode, Decode)]
struct StoredCaller<'a> {
    #[b(0)]
    id: Option<&'a str>,
    #[b(1)]
    scopes: Vec<&'a str>,
}

impl Field for Caller {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
        output.encode(StoredCaller { id: self.id(), scopes: self.scopes().collect() })?.ok()
    }

    fn read(input: &mut Decoder) -> Result<Self, Error> {
        let StoredCaller { id, scopes } = input.decode()?;
        Ok(id.map_or_else(Self::anonymous, Self::new).with_scopes(scopes))
    }
}

#[derive(Encode, Decode)]
#[cbor(flat)]
enum StoredWho<'a> {
    #[n(0)]
    Caller,
    #[n(1)]
    Person,
    #[n(2)]
    Scope(#[b(0)] &'a str),
    #[n(3)]
    Id(#[b(0)] &'a str),
}

impl Field for Who {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
        let stored = match self {
            Self::Caller => StoredWho::Caller,
            Self::Person => StoredWho::Person,
            Self::Scope(scope) => StoredWho::Scope(scope),
            Self::Id(id) => StoredWho::Id(id),
        };
        output.encode(stored)?.ok()
    }

    fn read(input: &mut Decoder) -> Result<Self, Error> {
        Ok(match input.decode()? {
            StoredWho::Caller => Self::Caller,
            StoredWho::Person => Self::Person,
            StoredWho::Scope(scope) => Self::scope(scope),
            StoredWho::Id(id) => Self::id(id),
        })
    }
}

/// A list with the caller, or an empty one for the host.
impl Field for Answerer {
    fn write<W: Write>(&self, output: &mut Encoder<W>) -> Written<W> {
        match self {
            Self::Caller(caller) => caller.write(output.array(1)?),
            Self::Host => output.array(0)?.ok(),
        }
    }

    fn read(input: &mut Decoder) -> Result<Self, Error> {
        Ok(Vec::read(input)?.pop().map_or(Self::Host, Self::Caller))
    }
}
