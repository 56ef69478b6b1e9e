//! Operators see and cancel every caller's tasks, and the handle gives the same facts.

use crate::clean_ups::reserve;
use crate::common::*;
use a2a_runtime::protocol::{PauseKind, TaskState};
use a2a_runtime::{OverviewFilter, WaitKind, Who};
use a2a_tests::probe::OPERATE;

async fn operated() -> (Effects, Client, Handle) {
    with_handle(|server| server.authenticator(tokens()).operators(OPERATE)).await
}

fn overview(task: &Value) -> &Value {
    &task["metadata"]["overview"]
}

#[tokio::test]
async fn an_operator_sees_whose_each_task_is_what_it_waits_for_and_since_when() {
    let (_effects, client, _) = operated().await;
    let (a, b, operator) = (client.caller("a"), client.caller("b"), client.caller("o"));
    let gate = a.send(targeting("release")).await;
    let shipment = waiting(&b, skill("shipment", json!({"key": "SECRET-KEY"}))).await;
    let until = &gate["status"]["message"]["metadata"]["expiresAt"];
    let waits_for = json!({"kind": "approval", "method": "release", "who": {"scope": "approve"}, "until": until});
    let seen = operator.get(&gate).await;
    assert_eq!(
        *overview(&seen),
        json!({"owner": "a", "skill": "release", "since": gate["status"]["timestamp"], "waitsFor": waits_for})
    );
    assert_eq!((&seen["history"], overview(&a.get(&gate).await)), (&gate["history"], &Value::Null));

    let listed = operator.result("ListTasks", json!({"status": "TASK_STATE_WORKING"})).await;
    let [only] = listed["tasks"].items() else { panic!("{listed}") };
    assert_eq!(
        (&only["id"], &overview(only)["owner"], &overview(only)["waitsFor"]["kind"]),
        (&shipment["id"], &json!("b"), &json!("signal"))
    );
    assert!(!overview(only).to_string().contains("SECRET-KEY"));
    assert_eq!(operator.result("ListTasks", json!({})).await["totalSize"], 2);
}

#[tokio::test]
async fn an_operator_follows_and_cancels_a_task_and_the_evidence_says_who_did() {
    let (effects, client, handle) = operated().await;
    let (owner, operator) = (client.caller("a"), client.caller("o"));
    let task = owner.send(reserve("ask")).await;
    let mut events = operator.subscribe(&task).await;
    assert_eq!(overview(&events.next().await.unwrap()["task"])["owner"], "a");
    assert_eq!(overview(&operator.on("CancelTask", &task).await["result"])["owner"], "a");
    let ending = events.rest().await.pop().unwrap()["statusUpdate"].take();
    assert_eq!((ending.state(), ending.evidence().pop().unwrap()), ("CANCELED", "cancel ok by o".into()));
    handle.idle().await.unwrap();
    assert_eq!(effects.words(), ["reserve", "undo"]);

    let own = owner.send(targeting("wipe")).await;
    assert_eq!(owner.on("CancelTask", &own).await["result"].evidence(), ["approval paused"]);
}

#[tokio::test]
async fn an_operator_answers_for_nobody_and_has_no_say_in_push_configs() {
    let push = a2a_runtime::Push::to(|_| false);
    let (effects, client, _) = with_handle(|server| server.authenticator(tokens()).operators(OPERATE).push(push)).await;
    let operator = client.caller("o");
    for id in ["wipe", "release"] {
        let gate = client.caller("a").send(targeting(id)).await;
        for answer in ["yes", "no", "/cancel"] {
            let refusal = operator.try_send(text(answer).to(&gate)).await;
            assert!(refusal["error"]["message"].string().contains("cannot answer for its owner"), "{refusal}");
        }
        let config = json!({"taskId": gate["id"], "url": "http://127.0.0.1/"});
        assert_eq!(operator.rpc("CreateTaskPushNotificationConfig", config).await.code(), -32001);
        assert_eq!(client.caller("a").get(&gate).await, gate);
    }
    assert!(effects.words().is_empty());
    let own = operator.send(targeting("wipe")).await;
    assert_eq!(operator.answer(&own, "yes").await.output(), "wiped x");
}

#[tokio::test]
async fn without_the_setting_the_scope_means_nothing_and_without_an_authenticator_the_server_does_not_start() {
    let (_effects, client, _) = with_handle(|server| server.authenticator(tokens())).await;
    let gate = client.caller("a").send(targeting("wipe")).await;
    assert_eq!(client.caller("o").on("GetTask", &gate).await.code(), -32001);
    let refusal = Server::new(Probe::default()).store_url("memory").operators(OPERATE).router().await.unwrap_err();
    assert!(refusal.to_string().contains("give the server an authenticator"));
}

#[tokio::test]
async fn the_handle_finds_tasks_by_what_they_wait_for_and_by_what_they_owe() {
    // A probe that cannot record anything, so that its steps and clean-ups keep failing.
    let (folder, clock) = (tempfile::tempdir().unwrap(), ManualClock::new());
    let probe = Probe { effects: Some(folder.path().into()), gate: None };
    let (client, handle) =
        serve(Server::new(probe).authenticator(tokens()).operators(OPERATE).clock(clock.clone())).await;
    let (a, b) = (client.caller("a"), client.caller("b"));
    let (old, owing) = (a.send(targeting("release")).await, a.send(reserve("ask")).await);
    handle.advance(SECOND).await.unwrap();
    let (new, now) = (b.send(targeting("wipe")).await, clock.now());
    let timer = waiting(&b, skill("later", json!({"ms": 60_000}))).await;
    let retry = waiting(&b, skill("flaky", json!({"failures": 1}))).await;
    let assert_finds = async |filter: OverviewFilter, expected: &[&Value]| {
        let (mut overviews, mut found) = (handle.overviews(filter.clone()), Vec::new());
        while let Some(overview) = overviews.next().await.unwrap() {
            found.push(overview.task_id);
        }
        assert_eq!(found, expected.iter().map(|task| task["id"].string()).collect::<Vec<_>>(), "{filter:?}");
    };
    let (any, approval) = (OverviewFilter::default, Some(WaitKind::Pause(PauseKind::Approval)));
    assert_finds(OverviewFilter { kind: approval, ..any() }, &[&new, &old]).await;
    assert_finds(OverviewFilter { kind: approval, owner: Some("b".into()), ..any() }, &[&new]).await;
    assert_finds(OverviewFilter { kind: approval, older_than: Some(now), ..any() }, &[&old]).await;
    assert_finds(OverviewFilter { who: Some(Who::scope("approve")), ..any() }, &[&old]).await;
    assert_finds(OverviewFilter { kind: Some(WaitKind::Time), ..any() }, &[&timer]).await;
    assert_finds(OverviewFilter { kind: Some(WaitKind::Retry), ..any() }, &[&retry]).await;
    assert_finds(OverviewFilter { state: Some(TaskState::Failed), ..any() }, &[&owing]).await;
    assert_finds(OverviewFilter { owes_clean_ups: true, ..any() }, &[&owing]).await;
    let owed = overview(&client.caller("o").get(&owing).await)["owedCleanUps"].clone();
    let since = &owed[0]["since"];
    assert_eq!(owed, json!([{"count": 1, "nextMethod": "reserve_undo", "failures": 2, "since": since}]));
}
