//! A client that deals in plain JSON, so that tests see what is on the wire.

use crate::{PATIENCE, eventually};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicU64, Ordering};

pub use a2a_runtime::protocol::STRUCTURED_INPUT;

#[derive(Clone)]
pub struct Client {
    pub base: String,
    http: reqwest::Client,
    headers: Vec<(&'static str, String)>,
}

/// A message with a fresh id.
pub fn message(parts: Value) -> Value {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let id = format!("m-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    json!({"messageId": id, "role": "ROLE_USER", "parts": parts})
}

pub fn text(text: &str) -> Value {
    message(json!([{"text": text}]))
}

pub fn data(data: Value) -> Value {
    message(json!([{"data": data}]))
}

pub fn skill(id: &str, arguments: Value) -> Value {
    data(arguments.with("skill", id))
}

/// Has the probe's peer make a call.
pub fn relay(call: Value) -> Value {
    skill("relay", json!({"call": call}))
}

/// Readers of tasks and replies, and builders of messages.
pub trait Json {
    fn value(&self) -> &Value;

    fn with(&self, key: &str, value: impl serde::Serialize) -> Value {
        let mut object = self.value().clone();
        object[key] = json!(value);
        object
    }

    /// This message, as an answer to a task.
    fn to(&self, task: &Value) -> Value {
        self.with("taskId", &task["id"])
    }

    fn string(&self) -> &str {
        self.value().as_str().unwrap_or_else(|| panic!("not a string: {}", self.value()))
    }

    fn items(&self) -> &[Value] {
        self.value().as_array().map_or(&[], Vec::as_slice)
    }

    /// Without the `TASK_STATE_` prefix.
    fn state(&self) -> &str {
        self.value()["status"]["state"]
            .as_str()
            .unwrap_or_else(|| panic!("no state in {}", self.value()))
            .trim_start_matches("TASK_STATE_")
    }

    /// The text of the status message.
    fn says(&self) -> &str {
        self.value()["status"]["message"]["parts"].items().last().expect("a status message")["text"].string()
    }

    /// What a working task waits for, if anything.
    fn wait(&self) -> &Value {
        &self.value()["status"]["message"]["metadata"]["wait"]
    }

    fn continuation(&self) -> &Value {
        &self.value()["status"]["message"]["metadata"]["continuation"]
    }

    fn artifact(&self, name: &str) -> &Value {
        self.value()["artifacts"]
            .items()
            .iter()
            .find(|artifact| artifact["name"] == name)
            .unwrap_or_else(|| panic!("no {name} in {}", self.value()))
    }

    fn output(&self) -> &str {
        self.artifact("output")["parts"][0]["text"].string()
    }

    fn failure(&self) -> &str {
        self.value()["metadata"]["error"]["code"].string()
    }

    /// The code of a JSON-RPC error.
    fn code(&self) -> i64 {
        self.value()["error"]["code"].as_i64().unwrap_or_else(|| panic!("not an error: {}", self.value()))
    }

    /// The fields that a JSON-RPC error names.
    fn fields(&self) -> Vec<&str> {
        self.value()["error"]["data"][0]["fieldViolations"]
            .items()
            .iter()
            .map(|violation| violation["field"].string())
            .collect()
    }

    /// The id of the peer's task that the evidence names first.
    fn peer_task(&self) -> Option<&str> {
        self.value()["metadata"]["evidence"].items().iter().find_map(|item| item["peerTaskId"].as_str())
    }

    /// Each item of evidence as `stage outcome`, and ` by whom` if it says.
    fn evidence(&self) -> Vec<String> {
        let line = |item: &Value| {
            let by = item["by"].as_str().map(|by| format!(" by {by}")).unwrap_or_default();
            format!("{} {}{by}", item["stage"].string(), item["outcome"].string())
        };
        self.value()["metadata"]["evidence"].items().iter().map(line).collect()
    }
}

impl Json for Value {
    fn value(&self) -> &Value {
        self
    }
}

pub async fn body(response: Response) -> Value {
    let text = response.text().await.unwrap();
    serde_json::from_str(&text).unwrap_or_else(|_| panic!("not JSON: {text}"))
}

impl Client {
    pub fn new(base: String) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE);
        Self { base, http: http.build().unwrap(), headers: Vec::new() }
    }

    pub fn header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(known, _)| *known != name);
        client.headers.push((name, value.into()));
        client
    }

    /// With the token `token-<name>`.
    pub fn caller(&self, name: &str) -> Self {
        self.header("authorization", &format!("Bearer token-{name}"))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.headers.iter().fold(self.http.request(method, format!("{}{path}", self.base)), |request, (name, value)| {
            request.header(*name, value)
        })
    }

    pub async fn fetch(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    pub async fn card(&self) -> Value {
        body(self.fetch("/.well-known/agent-card.json").await).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Response {
        self.request(Method::POST, path)
            .header("content-type", "application/json")
            .body(body.to_string())
            .send()
            .await
            .unwrap()
    }

    pub async fn try_call(&self, method: &str, params: Value) -> reqwest::Result<Response> {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.request(Method::POST, "/a2a")
            .header("content-type", "application/json")
            .body(body.to_string())
            .send()
            .await
    }

    pub async fn call(&self, method: &str, params: Value) -> Response {
        self.try_call(method, params).await.unwrap()
    }

    /// The whole JSON-RPC reply.
    pub async fn rpc(&self, method: &str, params: Value) -> Value {
        body(self.call(method, params).await).await
    }

    pub async fn result(&self, method: &str, params: Value) -> Value {
        let mut reply = self.rpc(method, params).await;
        reply.get_mut("result").map(Value::take).unwrap_or_else(|| panic!("{method} failed: {reply}"))
    }

    /// The whole JSON-RPC reply to a blocking send.
    pub async fn try_send(&self, message: Value) -> Value {
        self.rpc("SendMessage", json!({"message": message})).await
    }

    /// The task, once it has paused or ended.
    pub async fn send(&self, message: Value) -> Value {
        self.result("SendMessage", json!({"message": message})).await["task"].take()
    }

    /// The task, at once.
    pub async fn start(&self, message: Value) -> Value {
        self.result("SendMessage", json!({"message": message, "configuration": {"returnImmediately": true}})).await["task"].take()
    }

    pub async fn answer(&self, task: &Value, words: &str) -> Value {
        self.send(text(words).to(task)).await
    }

    pub async fn get(&self, task: &Value) -> Value {
        self.result("GetTask", json!({"id": task["id"]})).await
    }

    /// The whole JSON-RPC reply to a method that takes a task's id.
    pub async fn on(&self, method: &str, task: &Value) -> Value {
        self.rpc(method, json!({"id": task["id"]})).await
    }

    pub async fn until(&self, task: &Value, state: &str) -> Value {
        eventually(state, async || Some(self.get(task).await).filter(|task| task.state() == state)).await
    }

    pub async fn stream(&self, message: Value) -> Events {
        Events::of(self.call("SendStreamingMessage", json!({"message": message})).await)
    }

    pub async fn subscribe(&self, task: &Value) -> Events {
        Events::of(self.call("SubscribeToTask", json!({"id": task["id"]})).await)
    }
}

pub struct Events {
    pub response: Response,
    buffer: Vec<u8>,
    read: usize,
}

impl Events {
    pub fn of(response: Response) -> Self {
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, buffer: Vec::new(), read: 0 }
    }

    /// The lines of the next event or comment.
    pub async fn frame(&mut self) -> Option<String> {
        let mut searched = 0;
        loop {
            let unread = &self.buffer[self.read..];
            if let Some(length) = unread[searched..].windows(2).position(|pair| pair == b"\n\n").map(|at| at + searched)
            {
                self.read += length + 2;
                return Some(String::from_utf8(unread[..length].to_vec()).unwrap());
            }
            searched = unread.len().saturating_sub(1);
            self.buffer.drain(..std::mem::take(&mut self.read));
            self.buffer.extend(self.response.chunk().await.unwrap()?);
        }
    }

    /// The next event's `result` or, if it has none, all of it.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(json) = self.frame().await?.lines().find_map(|line| line.strip_prefix("data: ")) {
                let mut event: Value = serde_json::from_str(json).unwrap();
                return Some(event.get_mut("result").map(Value::take).unwrap_or(event));
            }
        }
    }

    pub async fn rest(&mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}

/// The text of an artifact, as a client would fold it from a stream.
pub fn folded(events: &[Value], name: &str) -> String {
    let mut text = String::new();
    for event in events {
        let update = &event["artifactUpdate"];
        for artifact in event["task"]["artifacts"]
            .items()
            .iter()
            .chain([&update["artifact"]])
            .filter(|artifact| artifact["name"] == name)
        {
            if update["append"] != true {
                text.clear();
            }
            text.extend(artifact["parts"].items().iter().filter_map(|part| part["text"].as_str()));
        }
    }
    text
}
