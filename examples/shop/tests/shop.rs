use a2a_runtime::client::{CallError, Connection};
use a2a_runtime::prelude::*;
use a2a_runtime::{BearerTokens, Caller};
use shop::{MANAGER, Quote, Reason, Receipt, Shop, ShopClient, ShopError};

async fn shop() -> Result<ShopClient, ServeError> {
    Ok(Connection::in_process(Shop::default()).await?.into())
}

#[test]
fn keeps_its_contract() -> Result<(), a2a_build::Error> {
    a2a_build::check::<Shop>("contract.json")
}

#[tokio::test]
async fn starts_with_the_card_that_was_built_and_no_other() {
    let card = include_str!(concat!(env!("OUT_DIR"), "/agent-card.json"));
    let start =
        async |card: String| Connection::in_process_with(Shop::default(), |server| server.check_card(card)).await;
    start(card.into()).await.unwrap();
    assert!(start(card.replace("pricing", "prices")).await.unwrap_err().to_string().contains("/skills/0/tags/0"));
}

#[tokio::test]
async fn quotes_a_price() -> Result<(), BoxError> {
    let quote = shop().await?.quote("tea-1".into(), 3).await?;
    assert_eq!(quote, Quote { sku: "TEA-1".into(), quantity: 3, total: 1350 });
    Ok(())
}

#[tokio::test]
async fn says_how_many_are_left() -> Result<(), BoxError> {
    let quote = shop().await?.quote("MUG-1".into(), 9).await;
    assert!(matches!(quote, Err(CallError::Skill(ShopError::OutOfStock { left: 8 }))));
    Ok(())
}

#[tokio::test]
async fn revises_a_reply_until_it_is_accepted() -> Result<(), BoxError> {
    let first = shop().await?.reply("It ships on Monday.".into()).await?.paused()?;
    assert!(first.draft().unwrap().starts_with("Dear customer,\n\nIt ships on Monday.\n"));
    let second = first.revise("Sorry for the wait.").await?.paused()?;
    assert!(second.accept().await?.done()?.contains("It ships on Monday. Sorry for the wait."));
    Ok(())
}

#[tokio::test]
async fn refunds_an_order_once_after_a_reason_and_an_approval() -> Result<(), BoxError> {
    let shop = shop().await?;
    let refund = async || {
        let why = shop.refund(1001).await?.paused()?;
        let confirm = why.answer(Reason::Late).await?.paused()?;
        assert!(confirm.question().starts_with("Refund $16.50 for order 1001?"));
        confirm.approve().await?.done()
    };
    assert_eq!(refund().await?, Receipt { order_id: 1001, refunded: 1650, reason: Reason::Late });
    assert!(matches!(refund().await, Err(CallError::Skill(ShopError::AlreadyRefunded))));
    Ok(())
}

#[tokio::test]
async fn only_the_manager_approves_a_large_refund() -> Result<(), BoxError> {
    let tokens = BearerTokens::new()
        .with("clerk", Caller::new("clerk"))
        .with("colleague", Caller::new("colleague"))
        .with("manager", Caller::new("manager").with_scopes([MANAGER]));
    let connection = Connection::in_process_with(Shop::default(), |server| server.authenticator(tokens)).await?;
    let clerk = ShopClient::from(connection.with_bearer("clerk")?);
    let confirm = clerk.refund(1002).await?.paused()?.answer(Reason::Damaged).await?.paused()?;

    assert!(matches!(confirm.approve().await, Err(CallError::BadAnswer(_))));
    let by_colleague = connection.with_bearer("colleague")?.answer(confirm.pause(), true).await;
    assert!(matches!(by_colleague, Err(CallError::Refused(_))));
    connection.with_bearer("manager")?.answer(confirm.pause(), true).await?;
    assert_eq!(confirm.wait().await?.done()?.refunded, 13000);
    Ok(())
}
