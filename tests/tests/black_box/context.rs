//! What a step can see and do.

use crate::common::*;
use a2a_runtime::store::MemoryStore;
use a2a_runtime::{EarlierTask, http};
use std::sync::Mutex;
use tokio::sync::mpsc;

#[derive(Clone)]
struct Tenant(String);

struct Observer {
    notes: mpsc::UnboundedSender<&'static str>,
    barrier: std::sync::Barrier,
    replies: Mutex<u32>,
}

#[derive(Debug, thiserror::Error, SkillError)]
enum Closed {
    #[error("Closed until {hour}.")]
    #[skill_error(rejected)]
    Until { hour: u8 },
}

#[a2a_agent]
impl Observer {
    /// Says what it sees, once approved.
    #[skill(approval = scope("approve"), accepts = ["text/csv"])]
    fn gated(&self, cx: &Context) -> Value {
        self.look(cx)
    }

    /// Says what it sees.
    #[skill(accepts = ["text/csv"])]
    fn look(&self, cx: &Context) -> Value {
        json!({
            "ids": [cx.task_id(), cx.context_id(), cx.effect_id()],
            "caller": cx.caller().id(),
            "key": cx.conversation_key(),
            "tenant": cx.extension::<Tenant>().map(|tenant| &tenant.0),
            "metadata": cx.metadata(),
            "files": cx.files().map(|file| &file.filename).collect::<Vec<_>>(),
            "history": cx.history().len(),
        })
    }

    /// Returns a number.
    #[skill]
    fn number(&self, value: u32) -> u32 {
        value
    }

    /// Reads the numbers of earlier tasks.
    #[skill]
    async fn recall(&self, cx: &Context) -> anyhow::Result<[Vec<u32>; 2]> {
        let numbers = |tasks: Vec<EarlierTask>| tasks.iter().filter_map(EarlierTask::output).collect();
        Ok([numbers(cx.referenced_tasks().await?), numbers(cx.latest_tasks(2).await?)])
    }

    /// Shows its work.
    #[skill]
    async fn write(&self, cx: &Context) -> &'static str {
        cx.progress("thinking").await;
        cx.preview("hel").await;
        cx.preview("lo?").await;
        cx.artifact("error").finish(Part::bytes([0xff], "image/png").named("a.png")).await;
        "hello"
    }

    /// Waits to be canceled, then tidies up.
    #[skill(timeout = "1h")]
    async fn tidy(&self, cx: &Context) {
        cx.progress("waiting").await;
        let canceled = cx.canceled();
        assert!(!cx.is_canceled());
        self.notes.send("watching").unwrap();
        canceled.await;
        tokio::task::yield_now().await;
        cx.progress("too late").await;
        self.notes.send("tidied").unwrap();
    }

    /// Never ends by itself.
    #[skill(timeout = "20ms")]
    async fn hang(&self) {
        std::future::pending::<()>().await;
    }

    /// Holds its thread until three others do.
    #[skill]
    fn block(&self) {
        self.barrier.wait();
    }

    /// Counts its calls.
    #[skill]
    async fn count(&self, open: bool) -> Result<Reply, Closed> {
        let mut replies = self.replies.lock().unwrap();
        *replies += 1;
        open.then(|| Reply::new(replies.to_string())).ok_or(Closed::Until { hour: 9 })
    }
}

/// The agent behind a layer that attaches the header `x-tenant`.
async fn observer() -> (Client, mpsc::UnboundedReceiver<&'static str>) {
    let (notes, noted) = mpsc::unbounded_channel();
    let agent = Observer { notes, barrier: std::sync::Barrier::new(4), replies: Mutex::new(0) };
    let router = Server::new(agent).store(MemoryStore::new()).authenticator(tokens()).router().await.unwrap();
    let attach = async |mut request: http::Request<axum::body::Body>| {
        let tenant = request.headers().get("x-tenant").map(|name| Tenant(name.to_str().unwrap().into()));
        tenant.map(|tenant| request.extensions_mut().insert(tenant));
        request
    };
    (Client::new(a2a_tests::serve_router(router.layer(axum::middleware::map_request(attach))).await).caller("a"), noted)
}

fn seen(task: &Value) -> &Value {
    &task.artifact("output")["parts"][1]["data"]
}

async fn send_with_file(client: &Client, id: &str) -> Value {
    let parts = json!([{"data": {"skill": id}}, {"raw": "YSxi", "mediaType": "text/csv", "filename": "a.csv"}]);
    client.result("SendMessage", json!({"message": message(parts), "metadata": {"trace": 7}})).await["task"].take()
}

#[tokio::test]
async fn a_step_sees_its_request() {
    let (client, _) = observer().await;
    let task = send_with_file(&client.header("x-tenant", "north"), "look").await;
    let ids = json!([task["id"], task["contextId"], task["metadata"]["evidence"][0]["effectId"]]);
    let expected = json!({"ids": ids, "caller": "a", "tenant": "north", "metadata": {"trace": 7}, "files": ["a.csv"], "history": 1});
    assert_eq!(seen(&task), &expected.with("key", &seen(&task)["key"]));
}

#[tokio::test]
async fn an_approved_step_runs_as_its_owner_with_its_own_message_and_none_of_the_approvers_ports() {
    let (client, _) = observer().await;
    let gate = send_with_file(&client.header("x-tenant", "north"), "gated").await;
    let approver = client.caller("c").header("x-tenant", "south");
    approver.result("SendMessage", json!({"message": text("yes").to(&gate), "metadata": {"trace": 8}})).await;
    let (done, sibling) =
        (client.until(&gate, "COMPLETED").await, client.send(call("look").with("contextId", &gate["contextId"])).await);
    let expected = json!({"caller": "a", "key": seen(&sibling)["key"], "tenant": null, "metadata": {"trace": 7}, "files": ["a.csv"], "history": 3});
    assert_eq!(seen(&done), &expected.with("ids", &seen(&done)["ids"]));
}

#[tokio::test]
async fn a_follow_up_reads_typed_outputs_but_a_borrowed_context_shows_nothing() {
    let (owner, _) = observer().await;
    let here = |message: Value| message.with("contextId", "shared");
    let elsewhere = owner.send(skill("number", json!({"value": 9}))).await;
    for value in 1..=3 {
        owner.send(here(skill("number", json!({"value": value})))).await;
    }
    let recall = || here(call("recall")).with("referenceTaskIds", json!([elsewhere["id"], "unknown"]));
    assert_eq!(seen(&owner.send(recall()).await), &json!([[9], [3, 2]]));
    let borrower = owner.caller("b");
    assert_eq!(seen(&borrower.send(recall()).await), &json!([[], []]));
    assert_ne!(
        seen(&borrower.send(here(call("look"))).await)["key"],
        seen(&owner.send(here(call("look"))).await)["key"]
    );
}

#[tokio::test]
async fn a_preview_is_replaced_by_the_result_and_progress_is_no_history() {
    let (client, _) = observer().await;
    let events = client.stream(call("write")).await.rest().await;
    let updates =
        events.iter().map(|event| &event["artifactUpdate"]).filter(|update| update["artifact"]["name"] == "output");
    let shown: Value = updates
        .map(|update| json!([update["artifact"]["parts"][0]["text"], update["append"], update["lastChunk"]]))
        .collect();
    assert_eq!(shown, json!([["hel", false, false], ["lo?", true, false], ["hello", false, true]]));
    assert!(events.iter().any(|event| event["statusUpdate"]["status"]["message"]["parts"][0]["text"] == "thinking"));
    let task = client.get(&events[0]["task"]).await;
    assert_eq!((task.output(), task["history"].items().len()), ("hello", 1));
    assert_eq!(
        task.artifact("error")["parts"],
        json!([{"raw": "/w==", "mediaType": "image/png", "filename": "a.png"}])
    );
}

#[tokio::test]
async fn a_step_that_watches_for_a_cancel_can_tidy_up_but_not_change_the_task() {
    let (client, mut noted) = observer().await;
    let task = client.start(call("tidy")).await;
    assert_eq!(noted.recv().await, Some("watching"));
    eventually("progress", async || {
        (client.get(&task).await["status"]["message"]["parts"][0]["text"] == "waiting").then_some(())
    })
    .await;
    let canceled = client.on("CancelTask", &task).await["result"].take();
    assert_eq!((noted.recv().await, client.get(&task).await), (Some("tidied"), canceled));
}

#[tokio::test]
async fn a_methods_own_time_limit_takes_the_place_of_the_servers() {
    assert_eq!(observer().await.0.send(call("hang")).await.failure(), "timeout");
}

#[tokio::test]
async fn methods_that_block_do_not_block_the_server() {
    let (client, _) = observer().await;
    assert!(join_all((0..4).map(|_| client.send(call("block")))).await.iter().all(|task| task.state() == "COMPLETED"));
}

#[tokio::test]
async fn a_reply_makes_no_task_unless_it_fails() {
    let (client, _) = observer().await;
    let message = skill("count", json!({"open": true}));
    assert_eq!(client.try_send(message.clone()).await["result"]["message"]["parts"], json!([{"text": "1"}]));
    let events = client.stream(message).await.rest().await;
    assert_eq!(
        (events.len(), &events[0]["message"]["parts"], events[0]["message"].get("taskId")),
        (1, &json!([{"text": "2"}]), None)
    );
    assert_eq!(client.result("ListTasks", json!({})).await["totalSize"], 0);
    let task = client.send(skill("count", json!({"open": false}))).await;
    assert_eq!(
        (task.state(), &task["metadata"]["error"]),
        ("REJECTED", &json!({"code": "until", "message": "Closed until 9.", "data": {"hour": 9}}))
    );
}

#[tokio::test]
async fn a_step_runs_in_a_span_under_its_requests() {
    struct Logger;

    #[a2a_agent]
    impl Logger {
        /// Logs a line.
        #[skill]
        async fn log(&self) {
            tracing::info!("inside");
        }
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let _default = tracing::subscriber::set_default(
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_ansi(false)
            .with_writer(file.reopen().unwrap())
            .finish(),
    );
    let task = serve(Server::new(Logger)).await.0.send(call("log")).await;
    let log = std::fs::read_to_string(file.path()).unwrap();
    let line = log.lines().find(|line| line.ends_with("inside")).unwrap();
    assert!(
        line.contains(&format!("request{{otel.kind=\"server\"}}:step{{method=\"log\" task={}", task["id"].string())),
        "{line}"
    );
}
