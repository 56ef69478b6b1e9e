//! What a type needs for each place in a method, worded for the author who gets it wrong.
//!
//! None has a supertrait, for which rustc would report its own error in place of ours.

use super::context::Context;
use super::contract::{Output as Shape, OutputKind};
use super::reply::Reply;
use super::step::{Ending, Next, Step, Until};
use super::{BoxError, files, json, schema};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a skill's argument",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to the type",
    note = "if this is the context, take it as `&Context`; if it is a file, take it as `a2a_runtime::File`"
)]
pub trait Argument {
    fn check() {}
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Argument for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the answer to a pause",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to the type"
)]
pub trait Answer {
    fn check() {}
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Answer for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the value of a signal",
    label = "needs `Serialize`, `Deserialize` and `JsonSchema`",
    note = "add `#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]` to the type",
    note = "only an `#[answer]` can be an `Approval`, so that no signal stands in for an approver"
)]
pub trait SignalValue {
    fn check() {}
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + JsonSchema> SignalValue for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored while the task waits",
    label = "needs `Serialize`, `Deserialize` and `JsonSchema`",
    note = "add `#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]` to the type, or keep an id in its place"
)]
pub trait State {
    fn check() {}
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + JsonSchema> State for T {}

#[diagnostic::on_unimplemented(
    message = "a `review` skill runs again with the caller's feedback as its argument, so it takes a `String`, not `{Self}`",
    note = "remove `review`, and return a continuation's `.review(draft)` instead"
)]
pub trait Feedback {
    fn check() {}
}

#[diagnostic::do_not_recommend]
impl Feedback for String {}

#[diagnostic::on_unimplemented(
    message = "this value is read from JSON, so it cannot be the reference `{Self}`",
    label = "only `&Context` is borrowed",
    note = "take the value without the `&`, or the context as `&Context`"
)]
pub trait Borrowed<'a> {
    fn from_context(context: &'a Context) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a> Borrowed<'a> for &'a Context {
    fn from_context(context: &'a Context) -> Self {
        context
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of a skill",
    note = "for a hidden error use `BoxError` or any type that is `Error + Send + Sync`, or add `#[derive(SkillError)]` for a public one"
)]
pub trait InternalError {
    fn boxed(self) -> BoxError;
}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError>> InternalError for E {
    fn boxed(self) -> BoxError {
        self.into()
    }
}

#[diagnostic::on_unimplemented(
    message = "a method that returns `Reply` makes no task, so it cannot be approved, reviewed, charged, run again or resumed",
    note = "return a `String` or another value in place of `Reply`"
)]
pub trait NotReply {}

#[diagnostic::do_not_recommend]
impl NotReply for () {}

#[diagnostic::on_unimplemented(
    message = "an `Approval` cannot be a skill's argument or a peer's result, since anyone could simply send one",
    label = "nobody would have been asked",
    note = "write `#[skill(approval = …)]`, or take it as the `#[answer]` of a resume method"
)]
pub trait NotApproval {}

#[diagnostic::do_not_recommend]
impl NotApproval for () {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the result of a skill",
    label = "needs `Serialize` and `JsonSchema`",
    note = "add `#[derive(serde::Serialize, schemars::JsonSchema)]` to the type",
    note = "to return a file, use `a2a_runtime::File` and not `Part`"
)]
pub trait Output {
    fn shape() -> Shape;
    fn into_ending(self) -> Ending;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> Output for T {
    fn shape() -> Shape {
        let schema = schema::of_output::<T>();
        let kind = match () {
            () if schema["type"] == "null" => OutputKind::Nothing,
            () if files::are_files(&schema) => OutputKind::Files,
            () if schema::is_always(&schema, "string") => OutputKind::Text,
            () => OutputKind::Json,
        };
        Shape { kind, schema: (kind != OutputKind::Nothing).then_some(schema), may_pause: false }
    }

    fn into_ending(self) -> Ending {
        json::write(&self).map_or_else(unwritable, Ending::Output)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> Output for Step<T> {
    fn shape() -> Shape {
        Shape { may_pause: true, ..T::shape() }
    }

    fn into_ending(self) -> Ending {
        match self.0 {
            Next::Done(output) => output.into_ending(),
            Next::Later(onward, Until::Answer(question)) => Ending::Later(onward, Until::Answer(question)),
            Next::Later(onward, Until::Authorization(text)) => Ending::Later(onward, Until::Authorization(text)),
            Next::Later(onward, Until::Wait(wait)) => Ending::Later(onward, Until::Wait(wait)),
            Next::Later(onward, Until::Delegation(calls, is_list)) => {
                Ending::Later(onward, Until::Delegation(calls, is_list))
            }
            Next::Later(onward, Until::Review(draft)) => {
                json::write(&draft).map_or_else(unwritable, |draft| Ending::Later(onward, Until::Review(draft)))
            }
        }
    }
}

#[diagnostic::do_not_recommend]
impl Output for Reply {
    fn shape() -> Shape {
        Shape { kind: OutputKind::Reply, schema: None, may_pause: false }
    }

    fn into_ending(self) -> Ending {
        Ending::Reply(self)
    }
}

fn unwritable(cause: String) -> Ending {
    Ending::Internal(format!("the result cannot be written as JSON: {cause}"))
}
