//! One agent of this toolkit delegates to another.

use crate::common::*;
use a2a_runtime::client::Connection;
use a2a_runtime::{Limits, PeerCall, Who};
use a2a_tests::probe::PEER;

fn calling(id: &str) -> Value {
    json!({"skill": id})
}

fn targeted(id: &str) -> Value {
    json!({"skill": id, "target": "x"})
}

fn peer_at(base: &str) -> Connection {
    Connection::discover_later(base).unwrap().with_bearer("token-a").unwrap()
}

fn peer_task(task: &Value) -> Value {
    json!({"id": task.peer_task().unwrap_or_else(|| panic!("no peer's task in {task}"))})
}

async fn with_peer_task(client: &Client, task: &Value) -> Value {
    let is_named = |task: &Value| task.peer_task().is_some();
    eventually("the peer's task", async || Some(client.get(task).await).filter(is_named)).await
}

struct Pair {
    client: Client,
    /// As the caller that the first agent is there.
    peer: Client,
    peer_effects: Effects,
}

async fn pair_with(server: Server) -> Pair {
    let peer_effects = Effects::default();
    let (peer, _) = serve(Server::new(peer_effects.probe()).authenticator(tokens())).await;
    let (client, _) = serve(server.peer(PEER, peer_at(&peer.base))).await;
    Pair { client, peer: peer.caller("a"), peer_effects }
}

async fn pair() -> Pair {
    pair_with(Server::new(Probe::default())).await
}

struct Broker;

#[a2a_agent]
impl Broker {
    /// Passes no questions on, and gives up after an hour.
    #[skill]
    fn sum(&self, call: Value) -> Step<String> {
        let call: PeerCall<Sum> = PeerCall::data(call).to(PEER).returning();
        BrokerContinuation::summed().or_after(HOUR, BrokerContinuation::late()).delegate(call)
    }

    #[resume]
    fn summed(&self, #[result] sum: Delegated<Sum>) -> String {
        sum.map_or_else(|error| format!("{:?}", error.kind), |sum| sum.sum.to_string())
    }

    #[resume]
    fn late(&self) -> String {
        "late".into()
    }

    /// Has an approver answer the peer's questions.
    #[skill]
    fn guarded(&self, call: Value) -> Step<String> {
        let call: PeerCall<Sum> = PeerCall::data(call).to(PEER).returning();
        BrokerContinuation::summed().relay_questions(Who::scope("approve")).delegate(call)
    }

    /// Calls a peer that the host has not named.
    #[skill]
    fn astray(&self) -> Step<String> {
        BrokerContinuation::summed().delegate(PeerCall::text("hello").to("nobody").returning::<Sum, ()>())
    }
}

#[derive(serde::Deserialize)]
struct Sum {
    sum: i64,
}

fn sum(call: Value) -> Value {
    skill("sum", json!({"call": call}))
}

#[tokio::test]
async fn a_result_comes_back_and_the_evidence_names_the_peers_task() {
    let Pair { client, peer, .. } = pair().await;
    let task = client.send(relay(json!({"skill": "echo", "text": "hello"})).with("contextId", "ours")).await;
    assert_eq!(task.output(), "hello");
    assert_eq!(task.evidence(), ["run started", "run ok", "delegate started", "delegate ok", "run started", "run ok"]);
    assert_eq!(task["metadata"]["evidence"][3]["peer"], PEER);
    let theirs = peer.get(&peer_task(&task)).await;
    assert!(theirs.state() == "COMPLETED" && theirs["contextId"] != "ours");
}

#[tokio::test]
async fn each_failure_is_a_value_in_its_place() {
    let Pair { client, .. } = pair().await;
    let fail = |how| json!({"skill": "fail", "how": how});
    let calls = [json!({"skill": "sleep", "ms": 1300}), fail("public"), fail("internal"), calling("nothing")];
    let task = client.send(skill("relay_all", json!({"calls": calls}))).await;
    assert_eq!(task.output().trim(), r#"["slept","peer: refused","peer: internal","peer: refused"]"#);
    assert_eq!(client.send(skill("relay_all", json!({"calls": []}))).await.output().trim(), "[]");
    assert_eq!(
        client.send(skill("relay_all", json!({"calls": vec![calling("echo"); 101]}))).await.failure(),
        "too_large"
    );
}

#[tokio::test]
async fn a_result_is_read_as_its_type_or_is_a_failure() {
    let Pair { client, .. } = pair_with(Server::new(Broker)).await;
    assert_eq!(client.send(sum(json!({"skill": "add", "a": 1, "b": 2}))).await.output(), "3");
    assert_eq!(client.send(sum(json!({"skill": "echo", "text": "three"}))).await.output(), "Unreadable");
    assert_eq!(client.send(call("astray")).await.failure(), "internal");
}

#[tokio::test]
async fn a_question_is_relayed_with_its_schema_and_a_bad_answer_changes_neither_task() {
    let Pair { client, peer, .. } = pair().await;
    let name = client.send(relay(calling("greet"))).await;
    let times = client.answer(&name, "Ann").await;
    let theirs = peer.get(&peer_task(&times)).await;
    let schema = |task: &Value| task["status"]["message"]["parts"][0]["data"].clone();
    assert_eq!((times.says(), schema(&times)), (theirs.says(), schema(&theirs)));
    assert_refused(&times, &client.answer(&times, "9").await, "5");
    assert_eq!(peer.get(&theirs).await, theirs);
    assert_eq!(client.send(text("2").with("contextId", &times["contextId"])).await.output(), "hello Ann x2");
}

#[tokio::test]
async fn an_approval_and_a_review_keep_their_kinds() {
    let Pair { client, peer_effects, .. } = pair().await;
    let (granted, denied) = (client.send(relay(targeted("wipe"))).await, client.send(relay(targeted("wipe"))).await);
    assert_eq!(granted.continuation()["kind"], "approval");
    assert_eq!(client.answer(&denied, "no").await.output(), "peer: denied");
    assert_eq!(client.answer(&granted, "yes").await.output(), "wiped x");
    assert_eq!(peer_effects.words(), ["wipe"]);

    let draft = client.send(relay(json!({"skill": "draft", "text": "tea"}))).await;
    let revised = client.answer(&draft, "coffee").await;
    assert!(revised.continuation()["kind"] == "review" && revised.says().contains("draft 2: coffee"), "{revised}");
    assert_eq!(client.answer(&revised, "accept").await.output(), "draft 2: coffee");
}

#[tokio::test]
async fn a_persons_mark_is_passed_on_only_if_it_was_given() {
    let Pair { client, peer_effects, .. } = pair().await;
    let task = client.send(relay(targeted("sign"))).await;
    assert_refused(&task, &client.answer(&task, "yes").await, "person");
    assert_eq!(peer_effects.words(), [""; 0]);
    assert_eq!(client.send(tagged(true.into(), json!({"answered_by": "person"})).to(&task)).await.output(), "signed x");
}

#[tokio::test]
async fn only_whoever_the_author_names_answers_a_peers_question() {
    let Pair { client, peer_effects, .. } = pair_with(Server::new(Broker).authenticator(tokens())).await;
    let (owner, approver) = (client.caller("b"), client.caller("c"));
    let task = owner.send(skill("guarded", json!({"call": targeted("wipe")}))).await;
    assert_refused(&task, &owner.answer(&task, "yes").await, "nobody grants their own");
    assert_eq!(peer_effects.words(), [""; 0]);
    approver.answer(&task, "yes").await;
    assert!(owner.until(&task, "COMPLETED").await.evidence().contains(&"approval ok by c".into()));
    assert_eq!(peer_effects.words(), ["wipe"]);
}

#[tokio::test]
async fn a_pause_for_the_peers_own_approver_is_more_waiting() {
    let Pair { client, peer, .. } = pair().await;
    let task = with_peer_task(&client, &client.start(relay(targeted("release"))).await).await;
    let theirs = peer.until(&peer_task(&task), "INPUT_REQUIRED").await;
    assert_eq!((task.state(), &task.wait()["kind"]), ("WORKING", &json!("delegation")));
    peer.caller("c").answer(&theirs, "yes").await;
    assert_eq!(client.until(&task, "COMPLETED").await.output(), "released x");
}

#[tokio::test]
async fn several_questions_are_put_one_at_a_time() {
    let Pair { client, .. } = pair().await;
    let wipe = |target| json!({"skill": "wipe", "target": target});
    let mut task = client.send(skill("relay_all", json!({"calls": [wipe("a"), wipe("b")]}))).await;
    for _ in 0..2 {
        task = client.send(bound(&task, task.says().contains(r#""a""#).into())).await;
    }
    assert_eq!(task.output().trim(), r#"["wiped a","peer: denied"]"#);
}

#[tokio::test]
async fn a_question_that_is_not_relayed_is_a_failure_and_cancels_the_peers_task() {
    let Pair { client, peer, .. } = pair_with(Server::new(Broker)).await;
    let task = client.send(sum(calling("greet"))).await;
    assert_eq!(task.output(), "Paused");
    peer.until(&peer_task(&task), "CANCELED").await;
}

#[tokio::test]
async fn a_cancel_a_deadline_and_an_expiry_cancel_the_peers_task() {
    let Pair { client, peer, .. } = pair().await;
    let asking = client.send(relay(calling("greet"))).await;
    let working = with_peer_task(&client, &client.start(relay(json!({"skill": "later", "ms": 600_000}))).await).await;
    assert_eq!(client.answer(&asking, "/cancel").await.state(), "CANCELED");
    client.on("CancelTask", &working).await;
    for task in [asking, working] {
        peer.until(&peer_task(&task), "CANCELED").await;
    }

    let later = json!({"skill": "later", "ms": 600_000});
    for (server, message, state) in [
        (Server::new(Broker), sum(later), "COMPLETED"),
        (Server::new(Probe::default()), relay(calling("greet")), "CANCELED"),
    ] {
        let clock = ManualClock::new();
        let Pair { client, peer, .. } = pair_with(server.clock(clock.clone()).pause_ttl(2 * HOUR)).await;
        let task = with_peer_task(&client, &client.start(message).await).await;
        clock.advance(2 * HOUR);
        client.until(&task, state).await;
        peer.until(&peer_task(&task), "CANCELED").await;
    }
}

#[tokio::test]
async fn a_loop_of_agents_stops_at_the_stated_depth() {
    let limits = Limits { delegation_depth: 3, ..Limits::default() };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    let server = Server::new(Probe::default()).store_url("memory").limits(limits).peer(PEER, peer_at(&base));
    let router = server.router().await.unwrap();
    tokio::spawn(async { axum::serve(listener, router).await });
    let nested =
        |depth| (1..depth).fold(json!({"skill": "echo", "text": "end"}), |call, _| calling("relay").with("call", call));
    let client = Client::new(base);
    assert_eq!(client.send(relay(nested(3))).await.output(), "end");
    assert_eq!(client.send(relay(nested(4))).await.output(), "peer: too_deep");
}

async fn processes() -> ((Process, Client), (Process, Client)) {
    let (mut peer, at_peer) = started_with_auth().await;
    peer.keep_address(&at_peer);
    let ours = start(probe().env("PROBE_PEER", &at_peer.base).env("PROBE_PEER_TOKEN", "token-a")).await;
    (ours, (peer, at_peer.caller("a")))
}

#[tokio::test]
async fn a_kill_while_the_peer_works_repeats_nothing_and_no_credential_is_stored() {
    let ((mut ours, client), (peer, at_peer)) = processes().await;
    peer.close_gate();
    let task = client.start(relay(json!({"skill": "sleep", "ms": 0}))).await;
    eventually("the peer's step", async || peer.effects().pop()).await;
    let client = ours.restart().await;
    peer.open_gate();
    assert_eq!(client.until(&task, "COMPLETED").await.output(), "slept");
    assert_eq!((peer.effect_words().len(), &at_peer.result("ListTasks", json!({})).await["totalSize"]), (1, &json!(1)));
    for file in std::fs::read_dir(ours.database().parent().unwrap()).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains("token-a"));
    }
}

#[tokio::test]
async fn a_call_an_answer_and_a_cancel_outlast_a_peer_that_is_down_and_a_kill() {
    let ((mut ours, client), (mut peer, at_peer)) = processes().await;
    let (answered, canceled) = (client.send(relay(targeted("wipe"))).await, client.send(relay(calling("greet"))).await);
    peer.kill();
    client.start(text("yes").to(&answered)).await;
    client.on("CancelTask", &canceled).await;
    let new = waiting(&client, relay(json!({"skill": "echo", "text": "hello"}))).await;
    let client = ours.restart().await;
    peer.start().await;
    assert_eq!(client.until(&new, "COMPLETED").await.output(), "hello");
    assert_eq!(client.until(&answered, "COMPLETED").await.output(), "wiped x");
    at_peer.until(&peer_task(&canceled), "CANCELED").await;
    assert_eq!(peer.effect_words(), ["wipe"]);
}

#[tokio::test]
async fn only_a_card_whose_server_knows_a_resend_says_so() {
    let says_so = async |mut probe: Process| {
        probe.start().await.card().await.to_string().contains(a2a_runtime::protocol::RESENDS)
    };
    let public = || probe().env("A2A_PUBLIC_URL", "https://probe.example");
    assert!(says_so(probe()).await && says_so(public().env("PROBE_AUTH", 1)).await);
    assert!(!says_so(public().env("A2A_ANONYMOUS", 1)).await && !says_so(probe().env("A2A_STORE", "memory")).await);
}
