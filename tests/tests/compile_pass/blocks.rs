//! Agents whose methods are in several modules.

use crate::skill_ids;
use a2a_runtime::client::Connection;
use a2a_runtime::prelude::*;

struct Shop;

#[a2a_agent(client, modules = [orders, back::office])]
impl Shop {
    /// Goes on in another block.
    #[skill]
    fn ask(&self) -> Step<String> {
        ShopContinuation::named().ask("Who?")
    }

    #[resume]
    fn greeted(&self, name: String) -> String {
        format!("Hello, {name}")
    }
}

mod orders {
    use super::{Shop, ShopContinuation};
    use a2a_runtime::prelude::*;

    #[a2a_agent(extends = super)]
    impl Shop {
        /// Orders.
        #[skill(default)]
        fn order(&self, count: u8) -> u8 {
            count
        }

        #[resume]
        pub(super) fn named(&self, #[answer] name: String) -> Step<String> {
            ShopContinuation::greeted(name).now()
        }
    }
}

mod back {
    pub mod office {
        /// It imports nothing.
        #[a2a_runtime::a2a_agent(extends = crate::blocks)]
        impl crate::blocks::Shop {
            /// Counts.
            #[skill]
            fn count(&self) -> u8 {
                3
            }

            /// Is not built, so its id is free.
            #[cfg(any())]
            #[skill(id = "order", default)]
            fn other(&self) {}
        }
    }
}

#[tokio::test]
async fn blocks_make_one_card_one_continuation_and_one_client() -> Result<(), BoxError> {
    assert_eq!(skill_ids::<Shop>(), ["ask", "order", "count"]);
    let shop = ShopClient::from(Connection::in_process(Shop).await?);
    assert_eq!(shop.ask().await?.paused()?.answer("Ann").await?.done()?, "Hello, Ann");
    assert_eq!((shop.order(2).await?, shop.count().await?), (2, 3));
    Ok(())
}

trait Shelf {
    type Id: serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + 'static;
}

impl Shelf for () {
    type Id = u8;
}

struct Library<S>(S);

#[a2a_agent(client, modules = [loans])]
impl<S: Shelf> Library<S> {}

mod loans {
    use super::*;

    #[a2a_agent(extends = super)]
    impl<S: Shelf> Library<S> {
        /// Lends.
        #[skill]
        fn lend(&self, _id: S::Id) -> bool {
            true
        }
    }
}

#[tokio::test]
async fn a_generic_agent_can_have_all_of_its_skills_in_another_block() -> Result<(), BoxError> {
    assert!(LibraryClient::from(Connection::in_process(Library(())).await?).lend::<()>(7).await?);
    Ok(())
}
