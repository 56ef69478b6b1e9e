//! Identity, scopes, limits and the guard hold over MCP too.

use super::common::*;
use a2a_runtime::{BearerTokens, Caller, Jwt, Limits};

const METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

async fn status(client: &Client) -> u16 {
    Mcp::new(client).post("tools/list", json!({})).await.status().as_u16()
}

#[tokio::test]
async fn it_is_served_only_on_request() {
    assert_eq!(status(&serve(Server::new(Probe::default())).await.0).await, 404);
    let clash = Server::new(Probe::default()).path("/mcp").mcp().store_url("memory").router().await;
    assert!(clash.unwrap_err().to_string().starts_with("A2A_PATH"));
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused() {
    let (_, client, _) = served(|server| server).await;
    assert_eq!(status(&client).await, 200);
    for (name, value) in [("host", "evil.example"), ("origin", "https://evil.example"), ("x-forwarded-for", "10.0.0.1")]
    {
        assert_eq!(status(&client.header(name, value)).await, 403, "{name}");
    }
    let public = Server::new(Probe::default()).anonymous(true).store_url("memory").mcp().router().await.unwrap();
    let client = Client::new(a2a_tests::serve_router(axum::Router::new().nest("/probe", public)).await + "/probe");
    assert_eq!(status(&client.header("host", "agents.example")).await, 200);
    assert_eq!(status(&client.header("origin", "https://evil.example")).await, 403);
}

#[tokio::test]
async fn a_scoped_skill_is_a_tool_only_for_its_holders() {
    struct Vault;

    #[a2a_agent]
    impl Vault {
        /// Says who asks.
        #[skill(scope = "read")]
        fn whoami(&self, cx: &Context) -> String {
            cx.caller().id().unwrap_or_default().into()
        }
    }

    let tokens =
        BearerTokens::new().with("token-a", Caller::new("a").with_scopes(["read"])).with("token-b", Caller::new("b"));
    let (client, _) = serve(Server::new(Vault).authenticator(tokens).mcp()).await;
    let (mcp, call) = (Mcp::new(&client), tool("whoami", json!({})));
    assert_eq!((status(&client).await, client.fetch(METADATA).await.status().as_u16()), (401, 404));
    assert_eq!(said(&mcp.caller("a").call(&call).await), "a");
    assert!(refused(&mcp.caller("b").call(&call).await).contains("`read`"));
    let names = mcp.caller("b").result("tools/list", json!({})).await;
    assert_eq!(Vec::from_iter(names["tools"].items().iter().map(|tool| tool["name"].string())), ["check_task"]);
    assert_eq!(names["cacheScope"], "private");
}

#[tokio::test]
async fn with_jwts_a_refusal_leads_to_the_issuer() {
    let jwt = Jwt::with_secret([7; 32], "https://id.example.com", "probe").unwrap();
    let (_, client, mcp) = served(|server| server.authenticator(jwt)).await;
    let refusal = mcp.post("tools/list", json!({})).await;
    let challenge = format!(r#"Bearer realm="a2a", resource_metadata="{}{METADATA}""#, client.base);
    assert_eq!(
        (refusal.status().as_u16(), refusal.headers()["www-authenticate"].to_str().unwrap()),
        (401, &*challenge)
    );
    let metadata = body(client.fetch(METADATA).await).await;
    assert_eq!(metadata["resource"], format!("{}/mcp", client.base));
    assert_eq!(metadata["authorization_servers"], json!(["https://id.example.com"]));
}

#[tokio::test]
async fn the_limits_hold() {
    let limits = Limits { body_bytes: 5 << 20, paused_per_caller: 1, ..Limits::default() };
    let mcp = served(|server| server.limits(limits).authenticator(tokens())).await.2.caller("a");
    let echo = |bytes| tool("echo", json!({"text": "x".repeat(bytes)}));
    assert_eq!(said(&mcp.call(&echo(4_500_000)).await).len(), 4_500_000);
    assert_eq!(mcp.post("tools/call", echo(5 << 20)).await.status(), 413);
    mcp.call(&targeted("wipe")).await;
    assert!(refused(&mcp.call(&targeted("wipe")).await).contains("limit of 1 unfinished"));
}

#[tokio::test]
async fn an_operator_is_not_asked_another_s_question() {
    let (_probe, client) = started_with_auth().await;
    let task = client.caller("a").send(call("greet")).await;
    let operator = Mcp::new(&client).caller("o").with_forms().with_tasks();
    assert_eq!(operator.call(&tool("continue_task", json!({"taskId": task["id"]}))).await["status"], "working");
    let release = client.caller("a").send(skill("release", json!({"target": "x"}))).await;
    assert_eq!(operator.call(&tool("continue_task", json!({"taskId": release["id"]}))).await["status"], "working");
    assert_eq!(form(&operator.call(&tool("greet", json!({}))).await).1["message"], "What is your name?");
}
