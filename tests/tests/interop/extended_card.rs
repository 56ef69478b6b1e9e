//! Skills that need a scope are shown only to callers who hold it.

use crate::{probe, probe_with};
use a2a_runtime::prelude::*;
use a2a_tests::client::{Client, Json, body};
use a2a_tests::probe::tokens;
use serde_json::{Value, json};

struct Desk;

/// Answers questions.
#[a2a_agent]
impl Desk {
    /// Adds two numbers.
    #[skill]
    async fn add(&self, a: u8, b: u8) -> u16 {
        u16::from(a) + u16::from(b)
    }

    /// Opens the hidden ledger.
    #[skill(scope = "approve")]
    async fn hidden_ledger(&self, hidden_year: u16) -> Vec<u16> {
        vec![hidden_year]
    }
}

async fn desk() -> Client {
    a2a_tests::serve(Server::new(Desk).authenticator(tokens())).await.0
}

/// Over JSON-RPC 1.0, REST and 0.3.
async fn extended(client: &Client) -> [Value; 3] {
    [
        client.result("GetExtendedAgentCard", json!({})).await,
        body(client.fetch("/a2a/rest/extendedAgentCard").await).await,
        client.result("agent/getAuthenticatedExtendedCard", Value::Null).await,
    ]
}

#[tokio::test]
async fn the_public_card_has_no_trace_of_a_scoped_skill_even_for_its_holder() {
    let client = desk().await;
    for card in [client.card().await, client.caller("c").card().await] {
        assert!(!card.to_string().contains("hidden"), "{card}");
        assert_eq!(card["skills"][0]["id"], "add");
        assert_eq!(
            [&card["capabilities"]["extendedAgentCard"], &card["supportsAuthenticatedExtendedCard"]],
            [true, true]
        );
    }
}

#[tokio::test]
async fn a_holder_of_the_scope_sees_the_skill_its_schemas_and_how_to_call_it() {
    let [over_rpc, over_rest, old] = extended(&desk().await.caller("c")).await;
    assert_eq!(over_rpc, over_rest);
    assert_eq!((over_rpc.get("url").is_some(), old.get("url").is_some()), (false, true));
    for card in [over_rpc, old] {
        assert_eq!(card["skills"][1]["id"], "hidden_ledger");
        assert!(card["description"].string().contains("hidden_ledger(hidden_year"), "{card}");
        let schemas = card["capabilities"]["extensions"][0]["params"]["schemas"].items();
        let input = schemas.iter().find(|entry| entry["mediaType"] == card["skills"][1]["inputModes"][0]).unwrap();
        assert_eq!(input["schema"]["required"], json!(["hidden_year"]));
    }
}

#[tokio::test]
async fn a_caller_without_the_scope_gets_the_public_card() {
    let client = desk().await;
    let pure = client.header("a2a-version", "1.0").card().await;
    assert_eq!(extended(&client.caller("a")).await, [pure.clone(), pure, client.card().await]);
}

#[tokio::test]
async fn the_extended_card_needs_credentials_and_is_not_cached() {
    let client = desk().await;
    assert_eq!(client.call("GetExtendedAgentCard", json!({})).await.status(), 401);
    assert_eq!(client.call("agent/getAuthenticatedExtendedCard", json!({})).await.status(), 401);
    assert_eq!(client.fetch("/a2a/rest/extendedAgentCard").await.status(), 401);
    assert_eq!(client.caller("c").fetch("/a2a/rest/extendedAgentCard").await.headers()["cache-control"], "no-store");
}

#[tokio::test]
async fn with_no_scoped_skill_or_no_authenticator_there_is_no_extended_card() {
    let unscoped = probe_with(|server| server.authenticator(tokens())).await.caller("c");
    for client in [unscoped, probe().await] {
        assert_eq!(client.card().await["capabilities"]["extendedAgentCard"], false);
        assert_eq!(client.rpc("GetExtendedAgentCard", json!({})).await.code(), -32004);
        assert_eq!(client.rpc("agent/getAuthenticatedExtendedCard", json!({})).await.code(), -32007);
    }
}
