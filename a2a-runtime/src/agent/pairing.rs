//! Which resume methods go with which way of going on, worded for the author who gets it wrong.

use super::approval::{Approval, Decision};
use super::step::Step;
use super::takes;
use std::marker::PhantomData;

/// Return types that end in a `T`. `M` only keeps the impls apart.
#[diagnostic::on_unimplemented(
    message = "this continuation ends in `{Self}`, but the step must end in `{T}`",
    label = "the resume method returns `{Self}`",
    note = "make the resume method return `{T}`, `Step<{T}>`, or a `Result` of either"
)]
pub trait Yields<T, M> {}

#[diagnostic::do_not_recommend]
impl<T> Yields<T, [(); 0]> for T {}
#[diagnostic::do_not_recommend]
impl<T> Yields<T, [(); 1]> for Step<T> {}
#[diagnostic::do_not_recommend]
impl<T, E> Yields<T, [(); 2]> for Result<T, E> {}
#[diagnostic::do_not_recommend]
impl<T, E> Yields<T, [(); 3]> for Result<Step<T>, E> {}
// With one impl to choose, rustc would infer `T` from it and report a bare mismatch in place of the words above.
#[diagnostic::do_not_recommend]
impl<R> Yields<Unnamed, [(); 4]> for R {}

#[derive(Debug)]
pub enum Unnamed {}

#[diagnostic::on_unimplemented(
    message = "`.ask` waits for an answer, but the resume method has no `#[answer]`",
    label = "this needs a method that takes an answer",
    note = "mark the parameter that the caller gives with `#[answer]`, or go on with `.now()`, `.after`, `.at` or `.wait_for`"
)]
pub trait IsAnswered {}

#[diagnostic::do_not_recommend]
impl<const DECIDES: bool> IsAnswered for takes::Answer<DECIDES> {}

#[diagnostic::on_unimplemented(
    message = "`.review` passes on feedback, but the resume method takes an approval or has no `#[answer]`",
    label = "this needs a method that takes feedback",
    note = "declare the answer as the feedback's type, such as `#[answer] feedback: String`, or pause with `.ask`"
)]
pub trait TakesFeedback {}

#[diagnostic::do_not_recommend]
impl TakesFeedback for takes::Answer<false> {}

#[diagnostic::on_unimplemented(
    message = "`.authorize` passes nothing on, so the resume method's answer must be `()`",
    label = "the resume method takes another answer, or none",
    note = "declare the answer as `#[answer] _: ()`, or pause with `.ask`"
)]
pub trait Authorizes {}

#[diagnostic::on_unimplemented(
    message = "a time passes nothing on, but the resume method takes an `#[answer]`, a `#[signal]` or a `#[result]`",
    label = "this needs a method that takes only its state",
    note = "use `.ask` for an answer, `.wait_for` for a signal and `.delegate` for a result, or remove that parameter"
)]
pub trait IsTimed {}

#[diagnostic::do_not_recommend]
impl IsTimed for takes::Nothing {}

#[diagnostic::on_unimplemented(
    message = "`.wait_for` passes on a signal's value, but the resume method has no `#[signal]`",
    label = "this needs a method that takes the signal's value",
    note = "mark the parameter for that value with `#[signal]`; it cannot be an `#[answer]`"
)]
pub trait TakesSignal<S> {}

#[diagnostic::on_unimplemented(
    message = "a deadline or a clean-up passes nothing on, but this resume method takes an `#[answer]`, a `#[signal]` or a `#[result]`",
    label = "this needs a method that takes only its state",
    note = "write a resume method without that parameter"
)]
pub trait TakesOnlyState {}

#[diagnostic::do_not_recommend]
impl TakesOnlyState for takes::Nothing {}

#[diagnostic::on_unimplemented(
    message = "`.with_status` is for a wait, but this resume method takes an `#[answer]`",
    label = "the status of a pause is its question",
    note = "put these words in the question"
)]
pub trait WaitsUnasked {}

#[diagnostic::do_not_recommend]
impl WaitsUnasked for takes::Nothing {}
#[diagnostic::do_not_recommend]
impl WaitsUnasked for takes::Signal {}
#[diagnostic::do_not_recommend]
impl WaitsUnasked for takes::PeerResult {}

#[diagnostic::on_unimplemented(
    message = "`.delegate` passes on one result, but the resume method has no `#[result]` that is a `Delegated<T>`",
    label = "this needs a method that takes the result",
    note = "give the resume method a parameter such as `#[result] order: Delegated<Order>`; for a list, use `.delegate_all`"
)]
pub trait TakesResult<O> {}

#[diagnostic::on_unimplemented(
    message = "`.delegate_all` passes on a list of results, but the resume method has no `#[result]` that is one",
    label = "this needs a method that takes the results",
    note = "give the resume method a parameter such as `#[result] orders: Vec<Delegated<Order>>`"
)]
pub trait TakesResults<O> {}

#[diagnostic::on_unimplemented(
    message = "`.relay_questions` is for a delegation, but the resume method has no `#[result]`",
    label = "no other agent is called here",
    note = "to choose who answers a pause of your own, use `.answered_by`"
)]
pub trait IsDelegation {}

#[diagnostic::do_not_recommend]
impl IsDelegation for takes::PeerResult {}

#[diagnostic::on_unimplemented(
    message = "this is for a pause, but the resume method has no `#[answer]`, so nobody is asked",
    label = "this needs a method that takes an answer",
    note = "mark the parameter that the answerer gives with `#[answer]`, or remove this call"
)]
pub trait IsPause {}

#[diagnostic::do_not_recommend]
impl<const DECIDES: bool> IsPause for takes::Answer<DECIDES> {}

#[diagnostic::on_unimplemented(
    message = "a clean-up has no result and cannot go on, but this resume method returns `{Self}`",
    label = "the resume method returns `{Self}`",
    note = "make it return `()` or `Result<(), _>`"
)]
pub trait EndsCleanUp {}

#[diagnostic::do_not_recommend]
impl EndsCleanUp for () {}
#[diagnostic::do_not_recommend]
impl<E> EndsCleanUp for Result<(), E> {}

/// No trait can hold for all types but two. A constant can, since an inherent one is found before a trait's.
pub struct AnswerOf<A>(PhantomData<A>);

impl<T> AnswerOf<Approval<T>> {
    pub const DECIDES: bool = true;
}

impl AnswerOf<Decision> {
    pub const DECIDES: bool = true;
}

pub trait OtherAnswer {
    const DECIDES: bool = false;
}

impl<A> OtherAnswer for AnswerOf<A> {}
