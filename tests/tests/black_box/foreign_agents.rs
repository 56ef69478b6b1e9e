//! Calls and delegations to agents that know none of this toolkit's conventions.

use crate::common::*;
use a2a_runtime::client::{CallError, Connection};
use a2a_runtime::protocol::{Event, ListRequest, TaskState};
use a2a_runtime::{PeerCall, Who};
use a2a_tests::probe::PEER;
use a2a_tests::serve_router;
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use futures_util::TryStreamExt;
use std::sync::{Arc, Mutex};

const CARD: &str = "/.well-known/agent-card.json";

fn card(url: &str) -> Value {
    json!({"name": "foreign", "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]})
}

async fn serve_card(card: Value) -> String {
    serve_router(Router::new().route(CARD, get(async move || card.to_string()))).await
}

/// An agent whose replies a test writes.
struct Foreign {
    base: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Foreign {
    /// `reply` gets each request, and how many have come before it.
    async fn serve(reply: impl Fn(&Value, usize) -> Response + Clone + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let seen = requests.clone();
        let rpc = async move |body: String| {
            let mut seen = seen.lock().unwrap();
            seen.push(serde_json::from_str(&body).unwrap());
            reply(&seen[seen.len() - 1], seen.len() - 1)
        };
        let own_card =
            async |headers: HeaderMap| card(&format!("http://{}/rpc", headers["host"].to_str().unwrap())).to_string();
        Self { base: serve_router(Router::new().route(CARD, get(own_card)).route("/rpc", post(rpc))).await, requests }
    }

    async fn behind(&self, server: Server) -> Client {
        serve(server.peer(PEER, Connection::discover(&self.base).await.unwrap())).await.0
    }

    async fn behind_probe(&self) -> Client {
        self.behind(Server::new(Probe::default())).await
    }

    fn methods(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|request| request["method"].string().into()).collect()
    }
}

fn result(result: Value) -> Response {
    json!({"jsonrpc": "2.0", "id": 1, "result": result}).to_string().into_response()
}

fn saying(words: &str) -> Value {
    json!({"messageId": words, "role": "ROLE_AGENT", "parts": [{"text": words}]})
}

/// As the result of this request's method.
fn task(request: &Value, state: &str, words: &str, artifacts: &[&str]) -> Response {
    let artifacts: Vec<_> =
        artifacts.iter().map(|text| json!({"artifactId": text, "parts": [{"text": text}]})).collect();
    let (message, timestamp) = ((!words.is_empty()).then(|| saying(words)), "2026-01-01T00:00:00.123456Z");
    let status = json!({"state": format!("TASK_STATE_{state}"), "message": message, "timestamp": timestamp});
    let task = json!({"id": "t/1", "contextId": "c", "status": status, "artifacts": artifacts});
    result(if request["method"] == "SendMessage" { json!({"task": task}) } else { task })
}

/// A connection over each of an agent's bindings, and whether it speaks 1.0.
async fn over_each_binding(agent: &Client) -> Result<Vec<(Connection, bool)>, BoxError> {
    let whole = agent.header("a2a-version", "1.0").card().await;
    let interfaces =
        whole["supportedInterfaces"].items().iter().filter(|interface| interface["protocolVersion"] == "1.0");
    let mut cards: Vec<_> = interfaces.map(|only| json!({"supportedInterfaces": [only]})).collect();
    cards.push(json!({"url": format!("{}/a2a", agent.base), "protocolVersion": "0.3.0"}));
    assert_eq!(cards.len(), 3);
    let mut connections = Vec::new();
    for card in cards {
        let url = serve_card(card.with("capabilities", json!({"streaming": true}))).await;
        connections.push((Connection::discover(&url).await?, card.get("supportedInterfaces").is_some()));
    }
    Ok(connections)
}

#[tokio::test]
async fn each_binding_reads_the_extended_card() -> Result<(), BoxError> {
    struct Desk;

    #[a2a_agent]
    impl Desk {
        /// Opens the ledger.
        #[skill(scope = "approve")]
        fn ledger(&self) {}
    }

    let (desk, _) = serve(Server::new(Desk).authenticator(a2a_tests::probe::tokens())).await;
    for (agent, _) in over_each_binding(&desk).await? {
        let card = agent.trusting(&desk.base)?.with_bearer("token-c")?.extended_card().await?;
        assert_eq!(card["skills"][0]["id"], "ledger");
        assert!(matches!(agent.extended_card().await, Err(CallError::Refused(_))));
    }
    Ok(())
}

#[tokio::test]
async fn each_binding_calls_answers_streams_and_cancels() -> Result<(), BoxError> {
    let (probe, _) = serve(Server::new(Probe::default())).await;
    for (agent, has_lists) in over_each_binding(&probe).await? {
        assert_eq!(agent.call(PeerCall::text("hello")).await?.done()?.text(), "hello");
        let sum: PeerCall<Value> = PeerCall::skill("add", json!({"a": 1, "b": 2})).returning();
        assert_eq!(agent.call(sum).await?.done()?, json!({"sum": 3}));
        assert!(matches!(agent.call(PeerCall::skill("add", json!({"a": 1}))).await, Err(CallError::Refused(_))));

        let greet = || agent.call(PeerCall::skill("greet", json!({})));
        assert_eq!(
            greet().await?.paused()?.answer("Ann").await?.paused()?.answer(2).await?.done()?.text(),
            "hello Ann x2"
        );
        let paused = greet().await?.paused()?;
        let events = agent.subscribe(&paused.task().id).await?;
        paused.cancel().await?;
        let last = events.try_collect::<Vec<_>>().await?.pop();
        assert!(matches!(last, Some(Event::StatusUpdate(update)) if update.status.state == TaskState::Canceled));

        let context_id = Some(paused.task().context_id.clone());
        let listed = agent.list(ListRequest { context_id, ..ListRequest::default() }).await;
        assert_eq!(listed.ok().map(|page| page.tasks.len()), has_lists.then_some(1));
    }
    Ok(())
}

#[tokio::test]
async fn a_direct_message_is_a_result() -> Result<(), BoxError> {
    let foreign = Foreign::serve(|_, _| result(json!({"message": saying("hello")}))).await;
    assert_eq!(Connection::discover(&foreign.base).await?.call(PeerCall::text("hi")).await?.done()?.text(), "hello");
    assert_eq!(foreign.behind_probe().await.send(relay(json!({}))).await.output(), "hello");
    Ok(())
}

#[tokio::test]
async fn a_pause_with_no_schema_takes_prose_and_is_not_asked_twice() {
    // It stays paused for a moment after the answer has come, with its question and then without.
    let foreign = Foreign::serve(|request, earlier| match earlier {
        0..3 => task(request, "INPUT_REQUIRED", "Where to?", &[]),
        3 => task(request, "INPUT_REQUIRED", "", &[]),
        _ => task(request, "COMPLETED", "Done.", &["one", "two"]),
    })
    .await;
    let client = foreign.behind_probe().await;
    let paused = client.send(relay(json!({}))).await;
    assert!(paused.says().starts_with("Where to?"));
    assert_eq!(client.answer(&paused, "To Oslo.").await.output(), "one\ntwo");
    let answer = &foreign.requests.lock().unwrap()[1]["params"]["message"];
    assert_eq!((&answer["taskId"], &answer["parts"]), (&json!("t/1"), &json!([{"text": "To Oslo."}])));
}

#[tokio::test]
async fn a_pause_for_a_credential_is_never_relayed() {
    let foreign = Foreign::serve(|request, _| task(request, "AUTH_REQUIRED", "Sign in.", &[])).await;
    assert_eq!(foreign.behind_probe().await.send(relay(json!({}))).await.output(), "peer: paused");
    eventually("the cancel", async || (foreign.methods() == ["SendMessage", "CancelTask"]).then_some(())).await;
}

struct Repeater;

#[a2a_agent]
impl Repeater {
    /// Makes a call that does no harm twice.
    #[skill]
    fn look_up(&self) -> Step<String> {
        RepeaterContinuation::found().relay_questions(Who::Caller).delegate(PeerCall::text("hi").to(PEER).may_repeat())
    }

    #[resume]
    fn found(&self, #[result] found: Delegated) -> Result<String, BoxError> {
        Ok(found?.text())
    }
}

#[tokio::test]
async fn a_send_of_unknown_fate_is_repeated_only_if_its_author_allows_that() {
    let breaks_off = |_: &Value, earlier| match earlier {
        0 => StatusCode::BAD_GATEWAY.into_response(),
        _ => result(json!({"message": saying("hello")})),
    };
    let (once, twice) = (Foreign::serve(breaks_off).await, Foreign::serve(breaks_off).await);
    assert_eq!(once.behind_probe().await.send(relay(json!({}))).await.output(), "peer: unknown_fate");
    assert_eq!(once.methods().iter().filter(|method| *method == "SendMessage").count(), 1);
    assert_eq!(twice.behind(Server::new(Repeater)).await.send(call("look_up")).await.output(), "hello");
    let sent = twice.requests.lock().unwrap();
    assert_eq!(sent[0]["params"]["message"], sent[1]["params"]["message"]);
}

#[tokio::test]
async fn an_answer_of_unknown_fate_is_never_repeated_and_the_peers_task_shows_what_came_of_it() {
    let foreign = Foreign::serve(|request, earlier| match earlier {
        0 => task(request, "INPUT_REQUIRED", "Where to?", &[]),
        1 => StatusCode::BAD_GATEWAY.into_response(),
        _ => task(request, "COMPLETED", "Booked.", &[]),
    })
    .await;
    let client = foreign.behind(Server::new(Repeater)).await;
    assert_eq!(client.answer(&client.send(call("look_up")).await, "To Oslo.").await.output(), "Booked.");
    assert_eq!(foreign.methods(), ["SendMessage", "SendMessage", "GetTask"]);
}

#[tokio::test]
async fn a_new_question_is_known_by_its_words_alone() {
    let foreign = Foreign::serve(|_, earlier| {
        let message = saying(if earlier == 0 { "Where?" } else { "When?" }).with("messageId", "m");
        result(json!({"task": {"id": "t/1", "status": {"state": "TASK_STATE_INPUT_REQUIRED", "message": message}}}))
    })
    .await;
    let client = foreign.behind_probe().await;
    assert!(client.answer(&client.send(relay(json!({}))).await, "Oslo.").await.says().starts_with("When?"));
}

#[tokio::test]
async fn a_task_that_cannot_be_read_is_polled_only_while_it_works_and_its_time_may_be_anything() {
    for (part, output) in [(json!({"raw": "?"}), "peer: unreadable"), (json!({"text": "done"}), "done")] {
        let foreign = Foreign::serve(move |request, earlier| {
            let reply = |state: &str, timestamp: Value, part: &Value| {
                let (status, artifact) = (json!({"state": state, "timestamp": timestamp}), json!({"parts": [part]}));
                result(json!({"id": "t/1", "status": status, "artifacts": [artifact]}))
            };
            match earlier {
                0 => task(request, "WORKING", "", &[]),
                1 => reply("TASK_STATE_WORKING", json!(1), &json!({"raw": "?"})),
                _ => reply("TASK_STATE_COMPLETED", json!("2026-01-01T00:00:00"), &part),
            }
        })
        .await;
        assert_eq!(foreign.behind_probe().await.send(relay(json!({}))).await.output(), output);
    }
}

#[tokio::test]
async fn a_peers_words_never_reach_the_log() {
    let foreign = Foreign::serve(|request, earlier| match earlier {
        0 => task(request, "WORKING", "", &[]),
        1 => json!({"error": {"code": -32603, "message": "a secret"}}).to_string().into_response(),
        2 => (StatusCode::NOT_FOUND, "a secret").into_response(),
        3 => "a secret".into_response(),
        _ => task(request, "COMPLETED", "Done.", &[]),
    })
    .await;
    let (probe, client) = start(probe().env("PROBE_PEER", &foreign.base)).await;
    assert_eq!(client.send(relay(json!({}))).await.output(), "Done.");
    let log = probe.log();
    assert!(log.matches("a call of a peer failed").count() == 3 && !log.contains("secret"), "{log}");
}

#[tokio::test]
async fn the_card_at_a_hosts_root_counts_only_for_a_path_that_it_serves() {
    let root = Foreign::serve(|_, _| result(json!({"message": saying("hello")}))).await;
    let discovers = async |path| Connection::discover(&format!("{}{path}", root.base)).await.is_ok();
    assert_eq!([discovers("/rpc/").await, discovers("/r").await, discovers("/agents/b").await], [true, false, false]);
}

#[tokio::test]
async fn a_card_that_refuses_the_credentials_refuses_the_call() {
    let locked = serve_router(Router::new().fallback(async || StatusCode::UNAUTHORIZED)).await;
    let (client, _) =
        serve(Server::new(Probe::default()).peer(PEER, Connection::discover_later(&locked).unwrap())).await;
    assert_eq!(client.send(relay(json!({}))).await.output(), "peer: refused");
}

#[tokio::test]
async fn credentials_go_to_no_other_origin_unless_the_host_trusts_it() -> Result<(), BoxError> {
    let other = Foreign::serve(|_, _| result(json!({"message": saying("hello")}))).await;
    let target = format!("{}/rpc", other.base);
    let by_card = Connection::discover_later(&serve_card(card(&target)).await)?.with_bearer("secret")?;
    let redirecting = Foreign::serve(move |_, _| Redirect::temporary(&target).into_response()).await;
    let by_redirect = Connection::discover_later(&redirecting.base)?.with_header("x-key", "secret")?;
    for connection in [&by_card, &by_redirect] {
        assert!(connection.call(PeerCall::text("hi")).await.is_err());
    }
    assert_eq!(other.methods(), [""; 0]);
    assert_eq!(by_card.trusting(&other.base)?.call(PeerCall::text("hi")).await?.done()?.text(), "hello");
    Ok(())
}

#[tokio::test]
async fn a_reply_is_bounded_in_size_and_time() -> Result<(), BoxError> {
    let endless = Foreign::serve(|_, _| {
        let chunks = futures_util::stream::repeat(Ok::<_, std::convert::Infallible>(" ".repeat(1 << 16)));
        axum::body::Body::from_stream(chunks).into_response()
    })
    .await;
    let error = Connection::discover(&endless.base).await?.call(PeerCall::text("hi")).await.unwrap_err();
    assert!(error.to_string().contains("over the limit"), "{error}");
    assert_eq!(endless.behind_probe().await.send(relay(json!({}))).await.output(), "peer: unreadable");

    let silent = serve_router(Router::new().fallback(std::future::pending::<()>)).await;
    assert!(Connection::discover_later(&silent)?.with_limits(1 << 20, SECOND / 20).card().await.is_err());
    Ok(())
}

#[tokio::test]
async fn an_answer_in_prose_passes_through_two_agents() {
    let foreign = Foreign::serve(|request, earlier| match earlier {
        0 => task(request, "INPUT_REQUIRED", "Where to?", &[]),
        _ => task(request, "COMPLETED", request["params"]["message"]["parts"][0]["text"].string(), &[]),
    })
    .await;
    let middle = Connection::discover(&foreign.behind_probe().await.base).await.unwrap();
    let (client, _) = serve(Server::new(Probe::default()).peer(PEER, middle)).await;
    let paused = client.send(relay(json!({"skill": "relay", "call": {}}))).await;
    assert_eq!(client.answer(&paused, "To Oslo.").await.output(), "To Oslo.");
}

#[tokio::test]
async fn neither_a_message_in_reply_to_an_answer_nor_a_gateways_page_ends_a_delegation() {
    let foreign = Foreign::serve(|request, earlier| match earlier {
        0 | 3 => task(request, "INPUT_REQUIRED", "When?", &[]),
        1 => result(json!({"message": saying("That is not a date.")})),
        2 => "Down for maintenance.".into_response(),
        _ => task(request, "COMPLETED", "Booked.", &[]),
    })
    .await;
    let client = foreign.behind_probe().await;
    let again = client.answer(&client.send(relay(json!({}))).await, "Soon.").await;
    assert!(again.says().starts_with("That is not a date.\n\nWhen?"), "{again}");
    assert_eq!(client.answer(&again, "Today.").await.output(), "Booked.");
}

#[tokio::test]
async fn a_schema_that_would_take_for_ever_is_not_checked() {
    let twice = |level: u32| json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", level + 1)}); 2]});
    let levels = Value::from_iter((0..60).map(|level| (level.to_string(), twice(level)))).with("60", true);
    let schema = json!({"type": "object", "$ref": "#/$defs/0", "$defs": levels});
    let foreign = Foreign::serve(move |request, earlier| {
        let parts = json!([{"data": schema, "metadata": {STRUCTURED_INPUT: {"type": "input_schema"}}}]);
        let status = json!({"state": "TASK_STATE_INPUT_REQUIRED", "message": saying("m").with("parts", parts)});
        if earlier == 0 {
            result(json!({"task": {"id": "t/1", "status": status}}))
        } else {
            task(request, "COMPLETED", "Done.", &[])
        }
    })
    .await;
    let client = foreign.behind_probe().await;
    assert_eq!(client.send(data(json!({})).to(&client.send(relay(json!({}))).await)).await.output(), "Done.");
}
