//! The agent as MCP clients see it. The official clients are in the tests of `interop`.

mod access;
mod forms;
mod long_work;
mod sessions;
mod stdio;
mod tools;
mod without_forms;

mod common {
    pub use crate::common::*;
    pub use a2a_tests::mcp::*;

    /// The probe in this process.
    pub async fn served(set_up: impl FnOnce(Server) -> Server) -> (Effects, Client, Mcp) {
        let effects = Effects::default();
        let (client, _) = serve(set_up(with_signal_route(Server::new(effects.probe()).mcp()))).await;
        let mcp = Mcp::new(&client);
        (effects, client, mcp)
    }

    /// The same with its tokens, as the caller `a`.
    pub async fn served_with_auth() -> (Effects, Client, Mcp) {
        let (effects, client, mcp) = served(|server| server.authenticator(tokens())).await;
        (effects, client.caller("a"), mcp.caller("a"))
    }

    pub fn targeted(name: &str) -> Value {
        tool(name, json!({"target": "x"}))
    }

    pub fn grant() -> Value {
        accept(json!({"granted": true}))
    }

    pub fn action(name: &str) -> Value {
        json!({"action": name})
    }

    /// The caller's latest task, over A2A.
    pub async fn latest(client: &Client) -> Option<Value> {
        client.result("ListTasks", json!({})).await["tasks"].items().first().cloned()
    }

    pub async fn until_latest_is(client: &Client, state: &str) -> Value {
        eventually(state, async || latest(client).await.filter(|task| task.state() == state)).await
    }
}
