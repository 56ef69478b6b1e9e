//! A client that is light enough not to be what is measured.

use crate::report::Sample;
use a2a_tests::client::{Client, Json, relay, skill, text};
use a2a_tests::mcp;
use futures_util::future::join_all;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::time::{Duration, Instant};

pub const CONNECTIONS: usize = 32;

pub struct Connection {
    sender: SendRequest<String>,
    authorization: &'static str,
}

impl Connection {
    pub async fn open(server: &Client) -> Self {
        let socket = tokio::net::TcpStream::connect(server.base.trim_start_matches("http://")).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let (sender, connection) = handshake(hyper_util::rt::TokioIo::new(socket)).await.unwrap();
        tokio::spawn(connection);
        Self { sender, authorization: "Bearer token-a" }
    }

    pub fn of_another_caller(self) -> Self {
        Self { authorization: "Bearer token-b", ..self }
    }

    /// The token counts only where the probe requires one.
    pub async fn post(&mut self, method: &str, params: impl Display) -> Incoming {
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        self.post_to("/a2a", &[("a2a-version", "1.0")], body).await
    }

    async fn post_to(&mut self, path: &str, headers: &[(&str, &str)], body: String) -> Incoming {
        let always =
            [("host", "localhost"), ("content-type", "application/json"), ("authorization", self.authorization)];
        let request = always
            .iter()
            .chain(headers)
            .fold(hyper::Request::post(path), |request, (name, value)| request.header(*name, *value));
        self.sender.ready().await.unwrap();
        self.sender.send_request(request.body(body).unwrap()).await.unwrap().into_body()
    }

    async fn add_over_mcp(&mut self) {
        let headers = [
            ("accept", "application/json, text/event-stream"),
            ("mcp-protocol-version", mcp::REVISION),
            ("mcp-method", "tools/call"),
            ("mcp-name", "add"),
        ];
        let call = mcp::request("tools/call", mcp::tool("add", json!({"a": 2, "b": 3})), &json!({}));
        let reply = self.post_to("/mcp", &headers, call.to_string()).await.collect().await.unwrap().to_bytes();
        assert_eq!(serde_json::from_slice::<Value>(&reply).unwrap()["result"]["structuredContent"]["sum"], 5);
    }

    pub async fn result(&mut self, method: &str, params: Value) -> Value {
        let mut reply: Value =
            serde_json::from_slice(&self.post(method, params).await.collect().await.unwrap().to_bytes()).unwrap();
        reply.get_mut("result").map(Value::take).unwrap_or_else(|| panic!("{reply}"))
    }

    async fn send(&mut self, message: Value) -> Value {
        self.result("SendMessage", Value::from_iter([("message", message)])).await["task"].take()
    }

    /// Returns the task's id.
    pub async fn start_timer(&mut self, after: Duration) -> Value {
        self.start(skill("later", json!({"ms": after.as_millis() as u64}))).await
    }

    async fn start(&mut self, message: Value) -> Value {
        let mut reply =
            self.result("SendMessage", json!({"message": message, "configuration": {"returnImmediately": true}})).await;
        assert_eq!(reply["task"].state(), "WORKING");
        reply["task"]["id"].take()
    }

    /// Does one piece of work, and checks its reply.
    pub async fn perform(&mut self, work: Work) {
        let (task, expected) = match work {
            Work::Echo => (self.send(text("hello, agent")).await, "hello, agent"),
            Work::Pause => return assert_eq!(self.send(skill("greet", json!({}))).await.state(), "INPUT_REQUIRED"),
            Work::AddOverMcp => return self.add_over_mcp().await,
            Work::Steps => (self.send(skill("steps", json!({"count": 3}))).await, "3 steps"),
            Work::WaitUntil(time) => return drop(self.start_timer(time.duration_since(Instant::now())).await),
            Work::Relay => (self.send(relay(json!({"skill": "echo", "text": "hello, agent"}))).await, "hello, agent"),
            Work::RelayAWait => return drop(self.start(relay(json!({"skill": "later", "ms": 86_400_000}))).await),
            Work::Greet => {
                let task = self.send(skill("greet", json!({}))).await;
                assert_eq!(self.send(text("Ann").to(&task)).await.state(), "INPUT_REQUIRED");
                (self.send(text("2").to(&task)).await, "hello Ann x2")
            }
        };
        assert_eq!((task.state(), task["artifacts"][0]["parts"][0]["text"].string()), ("COMPLETED", expected));
    }
}

#[derive(Clone, Copy)]
pub enum Work {
    Echo,
    AddOverMcp,
    Greet,
    Pause,
    /// A job of three steps.
    Steps,
    WaitUntil(Instant),
    /// An `echo` that a peer does.
    Relay,
    /// A peer's wait for a day.
    RelayAWait,
}

pub async fn connect(servers: &[Client], count: usize) -> Vec<Connection> {
    join_all(servers.iter().cycle().take(count).map(Connection::open)).await
}

/// Keeps every connection busy for a time, and returns how long each piece of work took, in µs.
pub async fn sustain(connections: &mut [Connection], work: Work, time: Duration) -> Sample {
    let end = Instant::now() + time;
    let keep_busy = async |connection: &mut Connection| {
        let mut latencies = Vec::new();
        while let Some(start) = Some(Instant::now()).filter(|now| *now < end) {
            connection.perform(work).await;
            latencies.push(start.elapsed().as_secs_f64() * 1e6);
        }
        latencies
    };
    Sample(join_all(connections.iter_mut().map(keep_busy)).await.concat())
}

pub async fn fill(server: &Client, work: Work, tasks: usize) {
    const WRITERS: usize = 250;
    let write = async |mut connection: Connection| {
        for _ in 0..tasks / WRITERS {
            connection.perform(work).await;
        }
    };
    join_all(connect(std::slice::from_ref(server), WRITERS).await.into_iter().map(write)).await;
}

/// The user and system time of a process in seconds or, with `children`, that of those it has waited for.
pub fn cpu_seconds(process: u32, children: bool) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let fields = stat.rsplit_once(") ").unwrap_or_default().1.split(' ').skip(if children { 13 } else { 11 });
    fields.take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

/// The CPU time that a process takes while this waits, in seconds. It is exact, but misses the threads that end meanwhile.
pub async fn cpu_seconds_during(process: u32, time: Duration) -> f64 {
    let by_thread = || -> HashMap<_, f64> {
        let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten().map(|thread| thread.path());
        let spent =
            |thread: &Path| std::fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').next()?.parse().ok();
        threads.filter_map(|thread| Some((thread.clone(), spent(&thread)?))).collect()
    };
    let before = by_thread();
    tokio::time::sleep(time).await;
    by_thread().iter().map(|(thread, after)| after - before.get(thread).unwrap_or(&0.0)).sum::<f64>() / 1e9
}
