use crate::skill;
use a2a_runtime::client::{CallError, Connection};
use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

trait Database: Send + Sync + 'static {
    type Id: Serialize + DeserializeOwned + JsonSchema + Send;
    type Error: std::error::Error + Send + Sync;

    fn name(&self, id: Self::Id) -> Result<String, Self::Error>;
}

struct Fixed;

impl Database for Fixed {
    type Id = u8;
    type Error = std::fmt::Error;

    fn name(&self, id: u8) -> Result<String, Self::Error> {
        Ok(format!("row {id}"))
    }
}

struct Injected<D, const LIMIT: usize>(D);

#[a2a_agent(client)]
impl<D: Database, const LIMIT: usize> Injected<D, LIMIT> {
    /// Asks which name to cut.
    #[skill]
    async fn cut(&self, name: String) -> Result<Step<String>, D::Error> {
        Ok(InjectedContinuation::cut_now(name).ask("Cut it?"))
    }

    #[resume]
    async fn cut_now(&self, name: String, #[answer] _granted: Approval) -> Result<String, D::Error> {
        Ok(name.chars().take(LIMIT).collect())
    }
}

#[tokio::test]
async fn an_injected_type_reaches_neither_the_continuation_nor_the_client() -> Result<(), BoxError> {
    let client = InjectedClient::from(Connection::in_process(Injected::<_, 3>(Fixed)).await?);
    assert_eq!(client.cut("teapot".into()).await?.paused()?.approve().await?.done()?, "tea");
    Ok(())
}

#[derive(Debug, PartialEq, thiserror::Error, SkillError)]
enum Missing<T: std::fmt::Debug> {
    #[error("There is no {0:?}.")]
    Item(T),
}

struct Table<D, T>(D, Vec<T>);

#[a2a_agent(client)]
impl<D: Database, T> Table<D, T>
where
    T: Clone + Send + Sync + 'static + Serialize + DeserializeOwned + JsonSchema + std::fmt::Debug + PartialEq,
{
    /// Names a row.
    #[skill]
    fn name(&self, id: D::Id) -> Step<String> {
        TableContinuation::look_up::<D>(id).ask("Look it up?")
    }

    #[resume]
    fn look_up(&self, id: D::Id, #[answer] _granted: Approval) -> Result<String, D::Error> {
        self.0.name(id)
    }

    /// Adds an item to a copy of the list.
    #[skill]
    fn extend(&self) -> Step<Vec<T>> {
        TableContinuation::push(self.1.clone()).ask("With what?")
    }

    #[resume]
    fn push(&self, mut items: Vec<T>, #[answer] item: T) -> Vec<T> {
        items.push(item);
        items
    }

    /// Finds an item.
    #[skill]
    fn find(&self, item: T) -> aliases::SkillResult<T, Missing<T>> {
        if self.1.contains(&item) { Ok(item) } else { Err(Missing::Item(item)) }
    }
}

mod aliases {
    pub type SkillResult<T, E> = Result<T, E>;
}

#[tokio::test]
async fn generic_types_are_arguments_state_answers_outputs_and_errors() -> Result<(), BoxError> {
    assert_eq!(skill::<Table<Fixed, bool>>("name").input["properties"]["id"]["maximum"], 255);
    assert_eq!(skill::<Table<Fixed, bool>>("extend").output.schema.unwrap()["items"], json!({"type": "boolean"}));
    let client = TableClient::<Fixed, bool>::from(Connection::in_process(Table(Fixed, vec![true])).await?);
    assert_eq!(client.name(7).await?.paused()?.approve().await?.done()?, "row 7");
    assert_eq!(client.extend().await?.paused()?.answer(false).await?.done()?, [true, false]);
    assert!(matches!(client.find(false).await, Err(CallError::Failed(failure)) if failure.data == Some(json!(false))));
    Ok(())
}

#[derive(Serialize, serde::Deserialize, JsonSchema)]
struct Counter<T>(T);

#[a2a_agent]
impl Counter<u8> {
    /// Adds another counter.
    #[skill]
    fn add(&self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }
}

#[test]
fn one_instance_of_a_generic_type_is_an_agent_and_self_is_that_type() {
    assert_eq!(skill::<Counter<u8>>("add").input["properties"]["other"]["maximum"], 255);
}
