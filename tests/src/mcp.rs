//! A client of MCP's revision 2026-07-28, in plain JSON.

use crate::client::{Client, Events, Json, body};
use reqwest::Response;
use serde_json::{Value, json};

pub const REVISION: &str = "2026-07-28";

#[derive(Clone)]
pub struct Mcp {
    pub client: Client,
    capabilities: Value,
}

/// A whole request, from a client with these capabilities.
pub fn request(method: &str, mut params: Value, capabilities: &Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = REVISION.into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities.clone();
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub fn tool(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

pub fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

/// The one form that a result asks for, with its key.
pub fn form(asking: &Value) -> (&str, &Value) {
    let requests = asking["inputRequests"].as_object().unwrap_or_else(|| panic!("no form in {asking}"));
    assert_eq!(requests.len(), 1);
    requests.iter().map(|(key, request)| (key.as_str(), &request["params"])).next().unwrap()
}

/// The same call again, with what the person did with its form.
pub fn again(call: &Value, asking: &Value, response: Value) -> Value {
    call.with("requestState", &asking["requestState"]).with("inputResponses", json!({form(asking).0: response}))
}

/// The text of a result's first block.
pub fn said(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}

/// The text of a result that is an error.
pub fn refused(result: &Value) -> &str {
    assert_eq!(result["isError"], true, "{result}");
    said(result)
}

/// Every message of a reply, whether that is JSON or a stream.
pub async fn messages(response: Response) -> Vec<Value> {
    if response.headers()["content-type"] != "text/event-stream" {
        return vec![body(response).await];
    }
    let (mut events, mut messages) = (Events::of(response), Vec::new());
    while let Some(message) = next_message(&mut events).await {
        messages.push(message);
    }
    messages
}

pub async fn next_message(events: &mut Events) -> Option<Value> {
    loop {
        let frame = events.frame().await?;
        if let Some(message) = frame.lines().find_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok()) {
            return Some(message);
        }
    }
}

impl Mcp {
    /// It shows no forms and follows no tasks.
    pub fn new(client: &Client) -> Self {
        Self { client: client.header("accept", "application/json, text/event-stream"), capabilities: json!({}) }
    }

    pub fn with_forms(&self) -> Self {
        Self { capabilities: self.capabilities.with("elicitation", json!({"form": {}})), ..self.clone() }
    }

    pub fn with_tasks(&self) -> Self {
        let extensions = json!({"io.modelcontextprotocol/tasks": {}});
        Self { capabilities: self.capabilities.with("extensions", extensions), ..self.clone() }
    }

    pub fn caller(&self, name: &str) -> Self {
        Self { client: self.client.caller(name), ..self.clone() }
    }

    /// `change` may alter the request's text.
    pub async fn post_changed(&self, method: &str, params: Value, change: impl FnOnce(String) -> String) -> Response {
        let mut client = self.client.header("mcp-protocol-version", REVISION).header("mcp-method", method);
        if let Some(name) = params["name"].as_str().or(params["taskId"].as_str()) {
            client = client.header("mcp-name", name);
        }
        client.post("/mcp", change(request(method, params, &self.capabilities).to_string())).await
    }

    pub async fn post(&self, method: &str, params: Value) -> Response {
        self.post_changed(method, params, |text| text).await
    }

    /// The whole JSON-RPC reply.
    pub async fn rpc(&self, method: &str, params: Value) -> Value {
        messages(self.post(method, params).await).await.pop().expect("a reply")
    }

    pub async fn result(&self, method: &str, params: Value) -> Value {
        let mut reply = self.rpc(method, params).await;
        reply.get_mut("result").map(Value::take).unwrap_or_else(|| panic!("{reply}"))
    }

    pub async fn call(&self, call: &Value) -> Value {
        self.result("tools/call", call.clone()).await
    }

    /// Makes a call, and responds to each of its forms in turn.
    pub async fn converse(&self, call: &Value, responses: impl IntoIterator<Item = Value>) -> Value {
        let mut result = self.call(call).await;
        for response in responses {
            result = self.call(&again(call, &result, response)).await;
        }
        result
    }

    pub async fn tool_named(&self, name: &str) -> Option<Value> {
        self.result("tools/list", json!({})).await["tools"].items().iter().find(|tool| tool["name"] == name).cloned()
    }
}
