//! A resume method with its state, and the ways to make a [`Step`] of it.

use super::caller::{CallerId, Who};
use super::pairing::{
    Authorizes, IsAnswered, IsDelegation, IsPause, IsTimed, TakesFeedback, TakesOnlyState, TakesResult, TakesResults,
    TakesSignal, WaitsUnasked, Yields,
};
use super::peer_call::PeerCall;
use super::peer_result::Delegated;
use super::signal::Signal;
use super::step::{Next, Onward, Resumption, Step, Until, Wait};
use super::{json, takes};
use crate::protocol::{File, Part};
use serde::Serialize;
use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

/// A resume method with its state, from the generated `<Type>Continuation::method(state…)`.
///
/// `R` is the method's return type, `A` is its answer, signal or result, and `K` says which of those it [`takes`].
///
/// | The method takes | End the continuation with | The caller sees |
/// |---|---|---|
/// | An `#[answer]` | [`ask`](Self::ask), [`review`](Self::review) or [`authorize`](Self::authorize) | A pause |
/// | Only its state | [`now`](Self::now), [`after`](Self::after) or [`at`](Self::at) | `WORKING` |
/// | A `#[signal]` | [`wait_for`](Self::wait_for) | `WORKING` |
/// | A `#[result]` | [`delegate`](Self::delegate) or [`delegate_all`](Self::delegate_all) | `WORKING`, or a relayed question |
///
/// ```
/// # use a2a_runtime::prelude::*;
/// # use std::time::Duration;
/// # struct Leave;
/// #[a2a_agent]
/// impl Leave {
///     /// Asks for days off, and gives up after two days.
///     #[skill]
///     fn request(&self, days: u8) -> Step<bool> {
///         LeaveContinuation::granted()
///             .or_after(Duration::from_secs(48 * 60 * 60), LeaveContinuation::unanswered())
///             .ask(format!("Grant {days} days?"))
///     }
///
///     #[resume]
///     fn granted(&self, #[answer] _approval: Approval) -> bool {
///         true
///     }
///
///     #[resume]
///     fn unanswered(&self) -> bool {
///         false
///     }
/// }
///
/// assert_eq!(Leave.request(3).deadline().unwrap().1, "unanswered");
/// ```
#[derive(Debug)]
#[must_use = "a continuation has no effect until a method such as `.ask` or `.now` makes a step of it"]
pub struct Continuation<R, A, K = takes::Answer> {
    pub(super) onward: Box<Onward>,
    types: PhantomData<fn(A, K) -> R>,
}

impl<R, A, K> Continuation<R, A, K> {
    pub(crate) fn new(to: Resumption) -> Self {
        let onward =
            Onward { to, deadline: None, status: None, shown: Vec::new(), who: None, except: Vec::new(), relay: None };
        Self { onward: onward.into(), types: PhantomData }
    }

    /// Pauses until the caller gives a value of the `#[answer]` type.
    pub fn ask<T, M>(self, question: impl Into<String>) -> Step<T>
    where
        R: Yields<T, M>,
        K: IsAnswered,
    {
        self.until(Until::Answer(question.into()))
    }

    /// Delivers a draft. Acceptance completes the task with it; feedback goes to the method as its answer.
    pub fn review<T, M>(self, draft: T) -> Step<T>
    where
        R: Yields<T, M>,
        K: TakesFeedback,
    {
        self.until(Until::Review(draft))
    }

    /// Pauses until a credential has arrived by another channel. The method's answer is `()`.
    pub fn authorize<T, M>(self, instructions: impl Into<String>) -> Step<T>
    where
        R: Yields<T, M>,
        Self: Authorizes,
    {
        self.until(Until::Authorization(instructions.into()))
    }

    /// Goes on at once, as a step of its own. Once that is on record, this step never runs again.
    pub fn now<T, M>(self) -> Step<T>
    where
        R: Yields<T, M>,
        K: IsTimed,
    {
        self.after(Duration::ZERO)
    }

    /// Goes on after so much time, and never earlier.
    pub fn after<T, M>(self, duration: Duration) -> Step<T>
    where
        R: Yields<T, M>,
        K: IsTimed,
    {
        self.until(Until::Wait(Wait::After(duration)))
    }

    /// Goes on at this time, and never earlier. A `DateTime` of `chrono` converts.
    pub fn at<T, M>(self, time: impl Into<SystemTime>) -> Step<T>
    where
        R: Yields<T, M>,
        K: IsTimed,
    {
        self.until(Until::Wait(Wait::At(time.into())))
    }

    /// Goes on once the signal is set, which may have happened already. Its value is the method's `#[signal]`.
    pub fn wait_for<T, M, S>(self, signal: Signal<S>) -> Step<T>
    where
        R: Yields<T, M>,
        Self: TakesSignal<S>,
    {
        self.until(Until::Wait(Wait::Signal(signal.key)))
    }

    /// Hands a call to another agent, and goes on once that has ended. The method's `#[result]` is a
    /// [`Delegated`] of the call's result type.
    pub fn delegate<T, M, O, E>(self, call: PeerCall<O, E>) -> Step<T>
    where
        R: Yields<T, M>,
        Self: TakesResult<O>,
    {
        self.until(Until::Delegation(vec![call.untyped], false))
    }

    /// Hands several calls over at once, and goes on once all have ended. The method's `#[result]` is a list with a
    /// [`Delegated`] for each, in order.
    pub fn delegate_all<T, M, O, E>(self, calls: impl IntoIterator<Item = PeerCall<O, E>>) -> Step<T>
    where
        R: Yields<T, M>,
        Self: TakesResults<O>,
    {
        self.until(Until::Delegation(calls.into_iter().map(|call| call.untyped).collect(), true))
    }

    /// Makes each question of a peer a pause of this task, which `who` may answer. The answer goes to the peer under the
    /// host's credentials. Without this, a question is a failure of the delegation.
    pub fn relay_questions(mut self, who: Who) -> Self
    where
        K: IsDelegation,
    {
        self.onward.relay = Some(who);
        self
    }

    /// Sets a deadline: if the pause or wait lasts this long, the task goes on in `instead`. Exactly one of the two
    /// methods runs. Of several deadlines, the earliest counts.
    pub fn or_after<T, M, R2, A2, K2, M2>(
        self,
        duration: Duration,
        instead: Continuation<R2, A2, K2>,
    ) -> Continuation<Step<T>, A, K>
    where
        R: Yields<T, M>,
        R2: Yields<T, M2>,
        K2: TakesOnlyState,
    {
        let mut onward = self.onward;
        if onward.deadline.as_ref().is_none_or(|(earlier, _)| duration < *earlier) {
            onward.deadline = Some((duration, instead.onward.to));
        }
        Continuation { onward, types: PhantomData }
    }

    /// Says in the task's status what a wait is for.
    pub fn with_status(mut self, text: impl Into<String>) -> Self
    where
        K: WaitsUnasked,
    {
        self.onward.status = Some(text.into());
        self
    }

    /// Puts a value in a pause's question, as a data part. A file in it is base64, so give that to [`Self::attach`].
    pub fn showing(mut self, value: &(impl Serialize + ?Sized)) -> Self
    where
        K: IsPause,
    {
        self.onward.shown.push(json::write(value).map(|value| Part::data(value).typed("application/json")));
        self
    }

    /// Puts a file in a pause's question.
    pub fn attach(mut self, file: File) -> Self
    where
        K: IsPause,
    {
        self.onward.shown.push(Ok(file.into()));
        self
    }

    /// Chooses who may answer a pause, in place of the method's `answered_by`.
    pub fn answered_by(mut self, who: Who) -> Self
    where
        K: IsPause,
    {
        self.onward.who = Some(who);
        self
    }

    /// Shuts a caller out of a pause. Unless it owns the task, it does not see the pause either.
    pub fn except(mut self, caller: impl CallerId) -> Self
    where
        K: IsPause,
    {
        self.onward.except.extend(caller.caller_id().map(Into::into));
        self
    }

    fn until<T>(self, until: Until<T>) -> Step<T> {
        Step(Next::Later(self.onward, until))
    }
}

#[diagnostic::do_not_recommend]
impl<R> Authorizes for Continuation<R, (), takes::Answer> {}

#[diagnostic::do_not_recommend]
impl<R, S> TakesSignal<S> for Continuation<R, S, takes::Signal> {}

#[diagnostic::do_not_recommend]
impl<R, O> TakesResult<O> for Continuation<R, Delegated<O>, takes::PeerResult> {}

#[diagnostic::do_not_recommend]
impl<R, O> TakesResults<O> for Continuation<R, Vec<Delegated<O>>, takes::PeerResult> {}
