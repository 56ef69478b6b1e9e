//! How a method ends: with a result, a pause, a wait or a direct reply.

use super::caller::Who;
use super::peer_call::UntypedCall;
use super::reply::Reply;
use crate::protocol::{Failure, Message, Part};
use serde_json::Value;
use std::time::{Duration, SystemTime};

/// A result of type `T`, or a pause or a wait that leads to one.
///
/// ```
/// # use a2a_runtime::prelude::*;
/// # struct Door;
/// #[a2a_agent]
/// impl Door {
///     /// Welcomes a guest.
///     #[skill]
///     fn welcome(&self, name: Option<String>) -> Step<String> {
///         match name {
///             Some(name) => Step::done(format!("Welcome, {name}")),
///             None => DoorContinuation::named().ask("What is your name?"),
///         }
///     }
///
///     #[resume]
///     fn named(&self, #[answer] name: String) -> String {
///         format!("Welcome, {name}")
///     }
/// }
///
/// assert_eq!(Door.welcome(None).question(), Some("What is your name?"));
/// ```
#[derive(Debug)]
#[must_use = "a step has no effect until the method returns it"]
pub struct Step<T>(pub(crate) Next<T>);

#[derive(Debug)]
pub(crate) enum Next<T> {
    Done(T),
    Later(Box<Onward>, Until<T>),
}

/// What lets a task go on.
#[derive(Debug)]
pub enum Until<T> {
    Answer(String),
    Review(T),
    Authorization(String),
    Wait(Wait),
    /// With whether the method takes a list.
    Delegation(Vec<UntypedCall>, bool),
}

/// What a [`Step`] waits for, if that is not an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// So much time. It is zero for [`Continuation::now`](crate::Continuation::now).
    After(Duration),
    /// This time.
    At(SystemTime),
    /// The signal with this key.
    Signal(String),
}

/// A resume method with its state.
#[derive(Clone, Debug, PartialEq)]
pub struct Resumption {
    pub(crate) agent: &'static str,
    pub(crate) method: &'static str,
    /// Or why JSON cannot keep it.
    pub(crate) state: Result<Value, String>,
}

/// Where a task goes on, and all that the author has said about that.
#[derive(Debug)]
pub struct Onward {
    pub(crate) to: Resumption,
    /// Where it goes on instead, if so much time passes first.
    pub(crate) deadline: Option<(Duration, Resumption)>,
    pub(crate) status: Option<String>,
    /// The parts that come with a pause's question, or why one cannot be made.
    pub(crate) shown: Vec<Result<Part, String>>,
    /// Who may answer, in place of the party that the method names.
    pub(crate) who: Option<Who>,
    /// The ids of those who may not.
    pub(crate) except: Vec<String>,
    /// Who may answer the questions of a peer, if those are passed on.
    pub(crate) relay: Option<Who>,
}

impl<T> Step<T> {
    /// Finishes with a result.
    pub fn done(output: T) -> Self {
        Self(Next::Done(output))
    }

    /// The result, unless the step goes on. This and the methods below are for tests that call a method directly.
    pub fn into_output(self) -> Option<T> {
        if let Next::Done(output) = self.0 { Some(output) } else { None }
    }

    /// The question or instructions of a pause.
    pub fn question(&self) -> Option<&str> {
        match &self.0 {
            Next::Later(_, Until::Answer(text) | Until::Authorization(text)) => Some(text),
            _ => None,
        }
    }

    /// The time or the signal that it waits for.
    pub fn wait(&self) -> Option<&Wait> {
        if let Next::Later(_, Until::Wait(wait)) = &self.0 { Some(wait) } else { None }
    }

    /// The peer and the message of each call that it delegates.
    pub fn delegated(&self) -> Vec<(&str, &Message)> {
        let Next::Later(_, Until::Delegation(calls, _)) = &self.0 else { return Vec::new() };
        calls.iter().filter_map(|call| Some((&*call.peer, call.message.as_ref().ok()?))).collect()
    }

    /// The resume method in which it goes on.
    pub fn method(&self) -> Option<&str> {
        Some(self.onward()?.to.method)
    }

    /// The state of that method, as an object with the names of its parameters.
    pub fn state(&self) -> Option<&Value> {
        self.onward()?.to.state.as_ref().ok()
    }

    /// How long it waits at most, and the resume method in which it goes on then.
    pub fn deadline(&self) -> Option<(Duration, &str)> {
        self.onward()?.deadline.as_ref().map(|(after, instead)| (*after, instead.method))
    }

    fn onward(&self) -> Option<&Onward> {
        if let Next::Later(onward, _) = &self.0 { Some(onward) } else { None }
    }
}

impl<T> From<T> for Step<T> {
    fn from(output: T) -> Self {
        Self::done(output)
    }
}

/// How a method ended, with its types erased.
#[derive(Debug)]
pub enum Ending {
    Output(Value),
    Later(Box<Onward>, Until<Value>),
    Reply(Reply),
    Failed {
        failure: Failure,
        rejected: bool,
    },
    /// The cause, which is for the log alone.
    Internal(String),
}
