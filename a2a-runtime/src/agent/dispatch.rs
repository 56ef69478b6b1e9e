//! Picks behaviour by type where traits would overlap.
//!
//! Method lookup tries `Probe<T>` before `&Probe<T>`. So an impl on the first is the special case,
//! and one on the second takes all that is left.

use super::approval::{self, Approval};
use super::bounds::{InternalError, NotApproval, NotReply, Output};
use super::continuation::Continuation;
use super::contract::{Output as OutputShape, Takes};
use super::failure::{self, ErrorVariant, SkillError};
use super::keys::AnswerType;
use super::peer_result::{Delegated, PeerEnding, Received};
use super::step::{Ending, Resumption};
use super::{BoxFuture, json, schema};
use crate::causes::causes;
use crate::protocol::{Failure, Violation};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::convert::Infallible;
use std::marker::PhantomData;

pub struct Probe<T>(PhantomData<fn() -> T>);

impl<T> Probe<T> {
    pub const NEW: Self = Self(PhantomData);
}

/// How a return type `R` splits into a value `V` and an error `E`.
pub struct Shape<R, V, E>(fn(R) -> Result<V, E>);

impl<R, V, E> Shape<R, V, E> {
    pub fn error(&self) -> Probe<E> {
        Probe::NEW
    }
}

pub struct Errors<E> {
    variants: Vec<ErrorVariant>,
    into_ending: fn(E) -> Ending,
}

pub struct Returns<R> {
    pub(crate) shape: OutputShape,
    pub(crate) errors: Vec<ErrorVariant>,
    pub(crate) into_ending: Box<dyn Fn(R) -> Ending + Send + Sync>,
}

pub fn returns<R: 'static, V: Output + 'static, E: 'static>(shape: Shape<R, V, E>, errors: Errors<E>) -> Returns<R> {
    let (split, Errors { variants, into_ending }) = (shape.0, errors);
    let into_ending = Box::new(move |returned| split(returned).map_or_else(into_ending, V::into_ending));
    Returns { shape: V::shape(), errors: variants, into_ending }
}

pub struct Kind<K>(PhantomData<K>);

pub fn makes_a_task<K: NotReply>(_: Kind<K>) {}

pub fn is_no_approval<K: NotApproval>(_: Kind<K>) {}

pub fn sendable<R>(future: impl Future<Output = R> + Send + 'static) -> BoxFuture<'static, R> {
    Box::pin(future)
}

pub struct Reader<T> {
    pub(crate) schema: fn() -> Value,
    pub(crate) read: fn(&Value) -> Result<T, Violation>,
    pub(crate) holds_approval: fn() -> bool,
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the `#[result]` of a delegation",
    label = "needs to be a `Delegated<T>` or a `Vec<Delegated<T>>`, whose `T` has `Deserialize`",
    note = "a delegation can fail, so its result comes as a `Delegated<T>`, which is a `Result`"
)]
pub trait Results: Sized {
    const TAKES: Takes;
    fn read(endings: &Value) -> Result<Self, Violation>;
}

#[diagnostic::do_not_recommend]
impl<T: Received> Results for Delegated<T> {
    const TAKES: Takes = Takes::PeerResult;

    fn read(endings: &Value) -> Result<Self, Violation> {
        json::read(endings).map(|[only]: [PeerEnding; 1]| only.read())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Received> Results for Vec<Delegated<T>> {
    const TAKES: Takes = Takes::PeerResults;

    fn read(endings: &Value) -> Result<Self, Violation> {
        Ok(json::read::<Vec<PeerEnding>>(endings)?.into_iter().map(PeerEnding::read).collect())
    }
}

/// A result that does not fit is a value for the method, so its type is no part of the contract.
pub fn results<T: Results>() -> (Takes, Reader<T>) {
    (T::TAKES, Reader { schema: || true.into(), read: T::read, holds_approval: || false })
}

pub struct Codec<T> {
    pub(crate) reader: Reader<T>,
    pub(crate) written_schema: fn() -> Value,
    write: fn(&T) -> Result<Value, String>,
}

impl<T> Codec<T> {
    /// The state is read back at once, so that a pause which could never resume is never stored.
    pub fn continuation<R, A, K>(&self, agent: &'static str, method: &'static str, state: &T) -> Continuation<R, A, K> {
        let state = (self.write)(state).and_then(|state| match (self.reader.read)(&state) {
            Ok(_) => Ok(state),
            Err(Violation { field, description }) => Err(format!("`{field}` does not read back: {description}")),
        });
        Continuation::new(Resumption { agent, method, state })
    }
}

/// The traits that generated code brings into scope, nameless so that they hide none of the author's types.
pub mod traits {
    pub use super::{
        ApprovalAnswer as _, ApprovalArgument as _, InternalErrors as _, OtherArgument as _, PlainAnswer as _,
        PublicErrors as _, Readable as _, ReadableField as _, ReplyKind as _, ResultShape as _, Storable as _,
        TaskKind as _, Unchecked as _, UnreadableField as _, ValueShape as _,
    };
}

pub trait ResultShape<V, E> {
    fn __a2a_shape(&self) -> Shape<Result<V, E>, V, E> {
        Shape(|result| result)
    }
}

impl<V, E> ResultShape<V, E> for Probe<Result<V, E>> {}

pub trait ValueShape<V> {
    fn __a2a_shape(&self) -> Shape<V, V, Infallible> {
        Shape(Ok)
    }
}

impl<V> ValueShape<V> for &Probe<V> {}

pub trait ReplyKind {
    fn __a2a_kind(&self) -> Kind<crate::Reply> {
        Kind(PhantomData)
    }
}

impl<R, E> ReplyKind for Shape<R, crate::Reply, E> {}

pub trait TaskKind {
    fn __a2a_kind(&self) -> Kind<()> {
        Kind(PhantomData)
    }
}

impl<R, V, E> TaskKind for &Shape<R, V, E> {}

pub trait ApprovalArgument {
    fn __a2a_argument_kind(&self) -> Kind<Approval> {
        Kind(PhantomData)
    }
}

impl<T> ApprovalArgument for Probe<Approval<T>> {}
impl<T> ApprovalArgument for Probe<Option<Approval<T>>> {}
impl<T> ApprovalArgument for Probe<Vec<Approval<T>>> {}
impl<T> ApprovalArgument for Probe<Delegated<Approval<T>>> {}
impl<T> ApprovalArgument for Probe<Vec<Delegated<Approval<T>>>> {}

pub trait OtherArgument {
    fn __a2a_argument_kind(&self) -> Kind<()> {
        Kind(PhantomData)
    }
}

impl<T> OtherArgument for &Probe<T> {}

pub trait ApprovalAnswer {
    fn __a2a_answer_type(&self) -> AnswerType {
        AnswerType::Approval
    }
}

impl<T> ApprovalAnswer for Probe<Approval<T>> {}

pub trait PlainAnswer<A: 'static> {
    fn __a2a_answer_type(&self) -> AnswerType {
        AnswerType::of::<A>()
    }
}

impl<A: 'static> PlainAnswer<A> for &Probe<A> {}

pub trait PublicErrors<E: SkillError> {
    fn __a2a_errors(&self) -> Errors<E> {
        Errors { variants: E::variants(), into_ending: failure::into_ending }
    }
}

impl<E: SkillError> PublicErrors<E> for Probe<E> {}

pub trait InternalErrors<E> {
    fn __a2a_errors(&self) -> Errors<E>
    where
        E: InternalError,
    {
        Errors { variants: Vec::new(), into_ending: |error| Ending::Internal(causes(&*error.boxed())) }
    }
}

impl<E> InternalErrors<E> for &Probe<E> {}

pub trait Readable<T: DeserializeOwned + JsonSchema> {
    fn __a2a_reader(&self) -> Reader<T> {
        Reader { schema: schema::of_input::<T>, read: json::read, holds_approval: approval::is_inside::<T> }
    }
}

impl<T: DeserializeOwned + JsonSchema> Readable<T> for Probe<T> {}

pub trait Storable<T: Serialize + DeserializeOwned + JsonSchema> {
    fn __a2a_codec(&self) -> Codec<T> {
        Codec { reader: Probe::<T>::NEW.__a2a_reader(), written_schema: schema::of_output::<T>, write: json::write }
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema> Storable<T> for Probe<T> {}

/// Keeps a field that lacks a trait from raising a second error where its struct is used.
pub trait Unchecked<T> {
    fn __a2a_reader(&self) -> Reader<T> {
        self.__a2a_codec().reader
    }

    fn __a2a_codec(&self) -> Codec<T> {
        // Fails the build, should a bound on a generic parameter ever get this far without an error.
        // The condition names `T`, or an optimised build would evaluate it even where nothing calls this.
        const {
            assert!(size_of::<T>() == usize::MAX, "a parameter's type lacks `Serialize`, `Deserialize` or `JsonSchema`")
        };
        unreachable!()
    }
}

impl<T> Unchecked<T> for &Probe<T> {}

pub trait ReadableField<T: DeserializeOwned> {
    fn __a2a_field(&self, failure: &Failure, name: &str, index: usize, count: usize) -> Option<T> {
        T::deserialize(failure::field(failure, name, index, count)?).ok()
    }
}

impl<T: DeserializeOwned> ReadableField<T> for Probe<T> {}

/// A public error's fields need not have `Deserialize`. Without it, their variant is not read back.
pub trait UnreadableField<T> {
    fn __a2a_field(&self, _: &Failure, _: &str, _: usize, _: usize) -> Option<T> {
        None
    }
}

impl<T> UnreadableField<T> for &Probe<T> {}
