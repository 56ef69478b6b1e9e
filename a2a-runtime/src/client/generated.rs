//! What a generated client calls.
//!
//! A client's signatures name the value and the error inside a skill's return type, whatever its
//! alias. Traits alone cannot tell `Result<T, E>` from a plain value, but constants can: an inherent
//! one is found before that of a trait. They then choose the impl of [`Returning`].

use super::call::ReplyHandler;
use super::message::request;
use super::turn::Reader;
use super::{Call, CallError, Connection, Turn};
use crate::agent::dispatch::Probe;
use crate::agent::failure::SkillError;
use crate::agent::json;
use crate::agent::peer_result::{PeerOutput, Received};
use crate::agent::reply::Reply;
use crate::agent::step::Step;
use crate::protocol::{FILE_PARAMETER, Failure, File, Message, Part};
use serde::Serialize;
use serde_json::Value;
use std::any::TypeId;
use std::convert::Infallible;

impl<T, E> Probe<Result<T, E>> {
    pub const IS_RESULT: bool = true;
}

impl<T> Probe<Step<T>> {
    pub const IS_STEP: bool = true;
}

impl<T, E> Probe<Result<Step<T>, E>> {
    pub const IS_STEP: bool = true;
}

pub trait Plain {
    const IS_RESULT: bool = false;
    const IS_STEP: bool = false;
}

impl<R> Plain for Probe<R> {}

pub trait Returning<const IS_RESULT: bool, const IS_STEP: bool> {
    type Value;
    type Error;
}

impl<T> Returning<false, false> for T {
    type Value = T;
    type Error = Infallible;
}

impl<T> Returning<false, true> for Step<T> {
    type Value = T;
    type Error = Infallible;
}

impl<T, E> Returning<true, false> for Result<T, E> {
    type Value = T;
    type Error = E;
}

impl<T, E> Returning<true, true> for Result<Step<T>, E> {
    type Value = T;
    type Error = E;
}

/// What awaiting a call gives, by whether its skill can pause.
pub trait Awaited<const PAUSES: bool, E> {
    type Output;
    fn awaited(self) -> Result<Self::Output, CallError<E>>;
}

impl<T, E> Awaited<false, E> for Turn<T, E> {
    type Output = T;

    fn awaited(self) -> Result<T, CallError<E>> {
        self.done()
    }
}

impl<T, E> Awaited<true, E> for Turn<T, E> {
    type Output = Self;

    fn awaited(self) -> Result<Self, CallError<E>> {
        Ok(self)
    }
}

pub type SkillCall<T, E, const PAUSES: bool> = Call<<Turn<T, E> as Awaited<PAUSES, E>>::Output, E>;

pub fn start<T: 'static, E: 'static, const PAUSES: bool>(
    connection: &Connection,
    skill: &str,
    arguments: Result<Value, String>,
    files: &[Option<&str>],
    output: fn(PeerOutput) -> Result<T, String>,
    error: fn(&Failure) -> Option<E>,
) -> SkillCall<T, E, PAUSES>
where
    Turn<T, E>: Awaited<PAUSES, E>,
{
    let metadata = [("skill".into(), skill.into())].into_iter().collect();
    let request = arguments
        .and_then(|arguments| parts(arguments, files))
        .map(|parts| request(Message { parts, metadata, ..Message::default() }))
        .map_err(|cause| format!("The arguments cannot be written as JSON: {cause}."));
    let conclude =
        Box::new(move |connection, reply, first| Reader { output, error }.turn(connection, reply, first)?.awaited());
    Call {
        request,
        handler: ReplyHandler {
            connection: connection.clone(),
            conclude,
            is_reply: TypeId::of::<T>() == TypeId::of::<Reply>(),
            past: None,
            first_message: None,
        },
    }
}

/// A data part, and then the parts of the arguments that `files` names.
fn parts(mut arguments: Value, files: &[Option<&str>]) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    for name in files.iter().copied().flatten() {
        let files = arguments.as_object_mut().and_then(|arguments| arguments.remove(name)).unwrap_or_default();
        for mut part in File::parts_of(&files).map_err(|cause| cause.to_string())? {
            part.metadata.insert(FILE_PARAMETER.into(), name.into());
            parts.push(part);
        }
    }
    parts.insert(0, Part::data(arguments));
    Ok(parts)
}

#[diagnostic::on_unimplemented(
    message = "the typed client cannot send `{Self}`",
    label = "needs `Serialize`",
    note = "add `#[derive(serde::Serialize)]` to the type, or remove `client` from `#[a2a_agent]`"
)]
pub trait Sent {
    fn check() {}
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Sent for T {}

pub fn received<T: Received>(output: PeerOutput) -> Result<T, String> {
    T::from_output(output)
}

/// Chosen by autoref, like the traits in `agent::dispatch`.
pub mod traits {
    pub use super::{
        FileArgument as _, HiddenError as _, JsonArgument as _, Plain as _, ReadableError as _, Unwritable as _,
        Writable as _,
    };
}

pub trait FileArgument {
    fn __a2a_if_file<'a>(&self, name: &'a str) -> Option<&'a str> {
        Some(name)
    }
}

impl FileArgument for Probe<File> {}
impl FileArgument for Probe<Option<File>> {}
impl FileArgument for Probe<Vec<File>> {}
impl FileArgument for Probe<Option<Vec<File>>> {}

pub trait JsonArgument {
    fn __a2a_if_file<'a>(&self, _: &'a str) -> Option<&'a str> {
        None
    }
}

impl<T> JsonArgument for &Probe<T> {}

pub trait ReadableError<E: SkillError> {
    fn __a2a_error_reader(&self) -> fn(&Failure) -> Option<E> {
        E::read
    }
}

impl<E: SkillError> ReadableError<E> for Probe<E> {}

pub trait HiddenError<E> {
    fn __a2a_error_reader(&self) -> fn(&Failure) -> Option<E> {
        |_| None
    }
}

impl<E> HiddenError<E> for &Probe<E> {}

pub trait Writable<T: Serialize> {
    fn __a2a_write(&self, value: &T) -> Result<Value, String> {
        json::write(value)
    }
}

impl<T: Serialize> Writable<T> for Probe<T> {}

pub trait Unwritable<T> {
    fn __a2a_write(&self, _: &T) -> Result<Value, String> {
        // The condition names `T`, or an optimised build would evaluate it even where nothing calls this.
        const { assert!(size_of::<T>() == usize::MAX, "an argument's type lacks `Serialize`") };
        unreachable!()
    }
}

impl<T> Unwritable<T> for &Probe<T> {}
