//! The memory budget, made small. The benchmark has the same loads at their full size.

use crate::common::*;
use a2a_runtime::client::Connection;
use a2a_runtime::{Limits, PeerCall};
use a2a_tests::mcp::Mcp;
use a2a_tests::probe::PEER;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

const MIB: u64 = 1 << 20;

async fn budgeted(in_all: u64, per_caller: u64) -> Client {
    serve(with_budget(Server::new(Probe::default()), in_all, per_caller)).await.0
}

fn with_budget(server: Server, in_all: u64, per_caller: u64) -> Server {
    let limits = Limits { memory_bytes: in_all * MIB, memory_bytes_per_caller: per_caller * MIB, ..Limits::default() };
    server.authenticator(tokens()).limits(limits)
}

/// Holds all that one piece of work may of the share of `a`, until it is dropped.
async fn hog(client: &Client) -> TcpStream {
    left_hanging(client, "content-length: 10000000\r\nexpect: 100-continue", "").await
}

fn bulk(mebibytes: u32) -> Value {
    skill("bulk", json!({"mebibytes": mebibytes}))
}

fn large_text() -> String {
    "x".repeat(MIB as usize / 4)
}

/// Sends the start of a request as `a`, and returns once the server has begun to answer. Nothing more is read.
async fn left_hanging(client: &Client, headers: &str, body: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut socket = socket.connect(client.base.trim_start_matches("http://").parse().unwrap()).await.unwrap();
    let head =
        "POST /a2a HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer token-a\r\ncontent-type: application/json";
    socket.write_all(format!("{head}\r\n{headers}\r\n\r\n{body}").as_bytes()).await.unwrap();
    socket.read_u8().await.unwrap();
    socket
}

async fn status_of(client: &Client, message: Value) -> u16 {
    let response = client.call("SendMessage", json!({"message": message})).await;
    assert_eq!(response.headers().contains_key("retry-after"), response.status() != 200);
    response.status().as_u16()
}

#[tokio::test]
async fn a_reply_that_is_never_read_holds_up_only_the_large_calls_of_its_own_caller() {
    let client = budgeted(8, 4).await;
    let (a, b) = (client.caller("a"), client.caller("b"));
    let (task, paused) = (a.send(bulk(8)).await, a.send(skill("draft", json!({"text": large_text()}))).await);
    assert_eq!(task.artifact("bulk")["parts"][0]["text"].string().len() as u64, 8 * MIB);
    for (method, params) in
        [("GetTask", json!({"id": task["id"]})), ("SendStreamingMessage", json!({"message": bulk(16)}))]
    {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
        let unread = left_hanging(&client, &format!("content-length: {}", request.len()), &request).await;
        let reads = ["GetTask", "SubscribeToTask"].map(|method| (method, json!({"id": paused["id"]})));
        let refusals = reads.into_iter().chain([("ListTasks", json!({"status": "TASK_STATE_INPUT_REQUIRED"}))]);
        join_all(refusals.map(async |(method, params)| {
            eventually(method, async || (a.call(method, params.clone()).await.status() == 429).then_some(())).await
        }))
        .await;
        assert_eq!(
            (a.send(text("small")).await.output(), b.send(text(&large_text())).await.output()),
            ("small", &*large_text())
        );
        drop(unread);
        assert_eq!(a.get(&paused).await, paused);
    }
}

#[tokio::test]
async fn a_body_counts_from_when_its_length_is_known() {
    let client = budgeted(4, 4).await;
    let unsent = hog(&client).await;
    let statuses = join_all(["a", "b"].map(async |name| status_of(&client.caller(name), text(&large_text())).await));
    assert_eq!(statuses.await, [429, 503]);
    drop(unsent);
    assert_eq!(status_of(&client.caller("a"), text(&large_text())).await, 200);
}

#[tokio::test]
async fn a_step_holds_its_memory_after_its_request_has_gone() {
    let client = budgeted(8, 4).await.caller("a");
    let asleep = client.start(sleep(600_000).with("metadata", json!({"file": large_text().repeat(4)}))).await;
    assert_eq!(status_of(&client, text(&large_text().repeat(2))).await, 429);
    assert_eq!(client.on("CancelTask", &asleep).await["result"].state(), "CANCELED");
    assert_eq!(status_of(&client, text(&large_text().repeat(2))).await, 200);
}

#[tokio::test]
async fn a_call_that_waits_holds_none_of_the_memory_that_its_wake_needs() {
    let client = budgeted(8, 4).await.caller("a");
    let params = json!({"message": skill("later", json!({"ms": 1})), "metadata": {"file": large_text().repeat(2)}});
    assert_eq!(client.result("SendMessage", params).await["task"].state(), "COMPLETED");
}

#[tokio::test]
async fn earlier_tasks_that_do_not_fit_together_are_an_error_and_never_a_part_of_them() {
    let client = budgeted(8, 8).await.caller("a");
    let mut ids = Vec::new();
    for mebibytes in [4, 1, 1, 1] {
        ids.push(client.send(bulk(mebibytes)).await["id"].take());
    }
    let recall = async |ids: &[Value]| client.send(call("recall").with("referenceTaskIds", ids)).await;
    assert_eq!((recall(&ids[..1]).await.output(), recall(&ids[2..]).await.output()), ("1", "2"));
    assert!(recall(&ids[1..]).await.output().contains("too large to hold in memory together"));
}

#[tokio::test]
async fn a_page_ends_early_rather_than_wait_and_the_next_pages_have_the_rest() {
    let client = budgeted(16, 16).await.caller("a");
    let mut sent = Vec::new();
    for _ in 0..5 {
        sent.insert(0, client.send(bulk(1)).await["id"].take());
    }
    let _unsent = left_hanging(&client, "content-length: 1000000\r\nexpect: 100-continue", "").await;
    let (mut pages, mut token) = (Vec::new(), Value::Null);
    while token != "" {
        let mut page = client.result("ListTasks", json!({"includeArtifacts": true, "pageToken": token})).await;
        pages.push(page["tasks"].items().iter().map(|task| task["id"].clone()).collect::<Vec<_>>());
        token = page["nextPageToken"].take();
    }
    assert_eq!((pages.len(), pages.concat()), (3, sent));
}

#[tokio::test]
async fn a_clean_up_waits_until_there_is_room_for_its_call() {
    let (effects, client, handle) = with_handle(|server| with_budget(server, 8, 4)).await;
    let params = json!({"message": skill("reserve", json!({"then": "ask"})), "metadata": {"file": large_text()}});
    let paused = client.caller("a").result("SendMessage", params).await["task"].take();
    let hog = hog(&client).await;
    client.caller("a").on("CancelTask", &paused).await;
    handle.advance(SECOND).await.unwrap();
    assert_eq!(effects.words(), ["reserve"]);
    drop(hog);
    eventually("the clean-up", async || (effects.words() == ["reserve", "undo"]).then_some(())).await;
}

struct Historian;

#[a2a_agent]
impl Historian {
    /// Reads its history in the second step after a wait.
    #[skill]
    fn read(&self) -> Step<usize> {
        HistorianContinuation::woke().after(SECOND)
    }

    #[resume]
    fn woke(&self) -> Step<usize> {
        HistorianContinuation::count().now()
    }

    #[resume]
    fn count(&self, cx: &Context) -> usize {
        cx.history().len()
    }
}

#[tokio::test]
async fn a_step_that_would_follow_at_once_waits_until_there_is_room_for_its_history() {
    let (client, handle) = serve(with_budget(Server::new(Historian).clock(ManualClock::new()), 8, 4)).await;
    let a = client.caller("a");
    let task = waiting(&a, call("read").with("metadata", json!({"file": large_text().repeat(4)}))).await;
    let hog = hog(&client).await;
    handle.advance(SECOND).await.unwrap();
    let evidence = json!(handle.get(task["id"].string()).await.unwrap()).evidence();
    assert_eq!(evidence, ["run started", "run ok"].repeat(2));
    drop(hog);
    assert_eq!(a.until(&task, "COMPLETED").await.output().trim(), "1");
}

#[tokio::test]
async fn the_result_of_a_peer_goes_to_its_method_only_once_there_is_room() {
    let (peer, _) = serve(Server::new(Probe::default())).await;
    let peer = Connection::discover_later(&peer.base).unwrap();
    let (_, client, handle) = with_handle(|server| with_budget(server.peer(PEER, peer), 8, 4)).await;
    let (a, hog) = (client.caller("a"), hog(&client).await);
    let task = a.start(relay(json!({"skill": "bulk", "mebibytes": 1}))).await;
    handle.advance(10 * SECOND).await.unwrap();
    assert_eq!(json!(handle.get(task["id"].string()).await.unwrap()).state(), "WORKING");
    drop(hog);
    let is_done = async || {
        handle.advance(10 * SECOND).await.unwrap();
        (a.get(&task).await.state() == "COMPLETED").then_some(())
    };
    eventually("the result", is_done).await;
}

#[tokio::test]
async fn a_cancel_over_mcp_needs_no_room_for_the_task_that_it_does_not_send() {
    let limits = Limits { memory_bytes_per_caller: 4 * MIB, reader_stall: SECOND, ..Limits::default() };
    let server = Server::new(Probe::default()).mcp().authenticator(tokens()).limits(limits);
    let client = serve(server).await.0.caller("a");
    let task = client.send(call("greet").with("metadata", json!({"file": large_text().repeat(2)}))).await;
    let _hog = hog(&client).await;
    let reply = Mcp::new(&client).caller("a").with_tasks().rpc("tasks/cancel", json!({"taskId": task["id"]})).await;
    assert!(reply.get("result").is_some(), "{reply}");
}

struct Pager;

#[a2a_agent]
impl Pager {
    /// Fetches so many pages from the peer, one after another, and then keeps running.
    #[skill]
    fn fetch(&self, pages: u32) -> Step<()> {
        PagerContinuation::fetched(pages - 1)
            .delegate(PeerCall::data(json!({"skill": "chunks", "count": 2000})).to(PEER))
    }

    #[resume]
    fn fetched(&self, left: u32, #[result] _page: Delegated) -> Step<()> {
        if left > 0 { self.fetch(left) } else { PagerContinuation::linger().now() }
    }

    #[resume]
    async fn linger(&self, cx: &Context) {
        cx.progress("Fetched.").await;
        std::future::pending().await
    }

    /// Returns the text.
    #[skill(default)]
    fn echo(&self, text: String) -> String {
        text
    }
}

#[tokio::test]
async fn a_row_of_delegations_keeps_no_memory_for_the_results_that_it_is_done_with() {
    let (peer, _) = serve(Server::new(Probe::default())).await;
    let server = Server::new(Pager).peer(PEER, Connection::discover_later(&peer.base).unwrap());
    let client = serve(with_budget(server, 8, 4)).await.0.caller("a");
    let task = client.start(skill("fetch", json!({"pages": 20}))).await;
    let has_fetched = |task: Value| (task["status"]["message"]["parts"][0]["text"] == "Fetched.").then_some(());
    eventually("the last page", async || has_fetched(client.get(&task).await)).await;
    assert_eq!(status_of(&client, text(&large_text())).await, 200);
}
