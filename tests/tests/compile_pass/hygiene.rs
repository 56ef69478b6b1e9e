//! Generated code works whatever the author has named things, and wherever the impl block comes from.

use crate::{skill, skill_ids};
use a2a_runtime::client::Connection;
use a2a_runtime::prelude::*;
use serde_json::json;

#[allow(dead_code, non_camel_case_types, non_upper_case_globals)]
mod shadowed {
    use a2a_runtime::{SkillError, a2a_agent};

    pub struct Result;
    pub struct Option;
    pub struct Vec;
    pub struct Box;
    pub struct Send;
    pub struct Context;
    pub struct Connection;
    pub struct Probe;
    pub type Readable = u8;
    pub struct shape;
    pub const keys: u8 = 0;
    mod core {}

    #[derive(Debug, thiserror::Error, SkillError)]
    pub enum Fault {
        #[error("Bad.")]
        Bad { failure: u8, code: u8 },
    }

    pub struct Odd;

    #[a2a_agent(client)]
    impl Odd {
        /// Takes parameters named like the variables of generated code.
        #[skill]
        fn from(&self, agent: Readable, cx: u8, input: u8, definition: u8) -> a2a_runtime::Step<u8> {
            OddContinuation::clone(agent + cx, input + definition).ask("More?")
        }

        #[resume]
        fn clone(&self, answer: u8, returns: u8, #[answer] state: u8) -> ::core::result::Result<u8, Fault> {
            Ok(answer + returns + state)
        }
    }
}

#[tokio::test]
async fn no_name_of_the_author_is_captured() -> Result<(), BoxError> {
    let client: shadowed::OddClient = Connection::in_process(shadowed::Odd).await?.into();
    assert_eq!(client.from(1, 2, 3, 4).await?.paused()?.answer(5).await?.done()?, 15);
    Ok(())
}

pub type Amount = u16;

macro_rules! agent {
    ($vis:vis $name:ident, $doc:literal, $id:expr, $tags:expr, $method:ident($argument:ident: $ty:ty, $cx:ty) -> $output:ty $body:block) => {
        $vis struct $name;

        #[a2a_agent(client)]
        impl $name {
            #[doc = $doc]
            #[skill(id = $id, tags = $tags)]
            $vis async fn $method(&self, $argument: $ty, _extra: $crate::hygiene::Amount, _cx: $cx) -> $output $body
        }
    };
}

agent!(pub Doubler, "Doubles.", "twice", ["maths"], double(n: u8, &Context) -> Result<u8, BoxError> { Ok(n * 2) });
agent!(Halver, "Halves.", "half", ["maths"], halve(n: u8, &Context) -> u8 { n / 2 });

#[tokio::test]
async fn a_macro_makes_two_agents_in_one_module() -> Result<(), BoxError> {
    let twice = skill::<Doubler>("twice");
    assert_eq!((&*twice.description, &*twice.tags[0]), ("Doubles.", "maths"));
    assert_eq!(twice.input["required"], json!(["n", "extra"]));
    assert_eq!(DoublerClient::from(Connection::in_process(Doubler).await?).double(4, 0).await.unwrap(), 8);
    assert_eq!(HalverClient::from(Connection::in_process(Halver).await?).halve(4, 0).await?, 2);
    Ok(())
}

type Cx = Context;
type Later<T> = std::io::Result<Step<T>>;

struct Raw;

#[a2a_agent(client)]
impl Raw {
    /// Has keywords for names, and aliases for types.
    #[skill]
    fn r#move(&self, _cx: &Cx, r#type: String) -> Later<String> {
        Ok(RawContinuation::r#loop(r#type).ask("Where?"))
    }

    #[resume]
    fn r#loop(&self, r#type: String, #[answer] r#in: String) -> Later<String> {
        Ok(Step::done(format!("{type} in {}", r#in)))
    }
}

#[tokio::test]
async fn raw_identifiers_lose_their_prefix_and_aliases_are_seen_through() -> Result<(), BoxError> {
    assert_eq!(skill::<Raw>("move").input["required"], json!(["type"]));
    let paused = RawClient::from(Connection::in_process(Raw).await?).r#move("tea".into()).await?.paused()?;
    assert_eq!((&*paused.pause().method, &paused.pause().schema["required"]), ("loop", &json!(["in"])));
    assert_eq!(paused.answer("pot").await?.done()?, "tea in pot");
    Ok(())
}

struct Gated;

#[a2a_agent(client)]
impl Gated {
    /// Is built.
    #[cfg(test)]
    #[skill(default)]
    fn twin(&self) -> bool {
        true
    }

    /// Is not built.
    #[skill(default)]
    #[cfg(not(test))]
    fn twin(&self, absent: Absent) -> Absent {
        absent
    }

    #[cfg(not(test))]
    #[resume]
    fn later(&self, state: Absent, #[answer] answer: Absent) {}
}

#[tokio::test]
async fn a_method_that_is_not_built_leaves_no_trace() -> Result<(), BoxError> {
    assert_eq!((skill_ids::<Gated>(), Gated::contract().resume_points), (vec!["twin".into()], vec![]));
    assert!(GatedClient::from(Connection::in_process(Gated).await?).twin().await?);
    Ok(())
}
