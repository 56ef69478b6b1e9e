//! How a task ends.

use crate::common::*;

#[tokio::test]
async fn a_structured_result_is_text_and_data_unless_the_caller_wants_one() {
    let (_probe, client) = started().await;
    let (text_part, data_part) = (
        json!({"text": "{\"sum\":3}\n"}),
        json!({"data": {"sum": 3}, "mediaType": "application/vnd.probe.add.output+json"}),
    );
    for (modes, parts) in [
        (json!([]), json!([text_part, data_part])),
        (json!(["image/png"]), json!([text_part, data_part])),
        (json!(["text/*"]), json!([text_part])),
        (json!(["application/json"]), json!([data_part])),
    ] {
        let request =
            json!({"message": skill("add", json!({"a": 1, "b": 2})), "configuration": {"acceptedOutputModes": modes}});
        let task = &client.result("SendMessage", request).await["task"];
        assert_eq!(task.artifact("output")["parts"], parts);
        assert_eq!((task.state(), task["status"].get("message")), ("COMPLETED", None));
    }
    assert_eq!(client.send(chunks(0, 0)).await.get("artifacts"), None);
}

#[tokio::test]
async fn a_public_failure_stands_wherever_clients_look() {
    let (_probe, client) = started().await;
    let task = client.send(skill("fail", json!({"how": "late"}))).await;
    let message = "The probe refused, as it was asked to.";
    assert_eq!((task.state(), &task["metadata"]["error"]), ("FAILED", &json!({"code": "refused", "message": message})));
    assert_eq!(task.says(), message);
    assert_eq!(task["history"].items().last(), Some(&task["status"]["message"]));
    assert_eq!(
        (&task["artifacts"][1]["name"], &task["artifacts"][1]["parts"]),
        (&json!("error"), &json!([{"text": message}]))
    );
    assert_eq!(task.evidence(), ["run started", "run failed"]);
    assert_eq!(client.send(skill("add", json!({"a": i64::MAX, "b": 1}))).await.get("artifacts"), None);
}

#[tokio::test]
async fn an_internal_error_or_a_panic_fails_one_task_and_shows_only_in_the_log() {
    let (probe, client) = started().await;
    for (how, logged) in [("internal", "SECRET-MARKER in an error"), ("panic", "SECRET-MARKER in a panic")] {
        let events = client.stream(skill("fail", json!({"how": how}))).await.rest().await;
        let task = client.get(&events[0]["task"]).await;
        assert_eq!((task.state(), task.failure()), ("FAILED", "internal"));
        assert!(!json!([task, events]).to_string().contains("SECRET"));
        assert!(probe.log().contains(logged));
    }
    assert_eq!(client.send(text("still here")).await.output(), "still here");
}

#[tokio::test]
async fn a_finished_task_takes_no_message_and_no_cancel() {
    let (_probe, client) = started().await;
    let task = client.send(text("done")).await;
    let reply = client.try_send(text("again").to(&task)).await;
    assert_eq!(reply.code(), -32004);
    assert!(reply["error"]["message"].string().contains("referenceTaskIds"));
    assert_eq!(client.on("CancelTask", &task).await.code(), -32002);
    assert_eq!(client.on("SubscribeToTask", &task).await.code(), -32004);
    assert_eq!(client.get(&task).await, task);
}

#[tokio::test]
async fn a_working_task_takes_no_message_and_is_canceled_once() {
    let (_probe, client) = started().await;
    let task = client.start(sleep(600_000)).await;
    assert_eq!(client.try_send(text("hurry").to(&task)).await.code(), -32004);
    assert_eq!(client.on("CancelTask", &task).await["result"].state(), "CANCELED");
    assert_eq!(client.on("CancelTask", &task).await.code(), -32002);
    eventually("the step to stop", async || {
        (body(client.fetch("/ping").await).await["status"] == "Healthy").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_cancel_that_races_the_end_has_one_outcome_for_ever() {
    let (_probe, client) = started().await;
    let race = async |round: u32| {
        let task = client.start(sleep(round % 8)).await;
        let reply = client.on("CancelTask", &task).await;
        let expected = if reply.get("result").is_some() { reply["result"].state() } else { "COMPLETED" };
        assert!(expected == "CANCELED" || reply.code() == -32002);
        (task, expected.to_owned())
    };
    let mut raced = Vec::new();
    for batch in 0..25 {
        raced.extend(join_all((0..4).map(|round| race(batch + round))).await);
    }
    for (task, expected) in raced {
        assert_eq!(client.get(&task).await.state(), expected);
    }
}

#[tokio::test]
async fn a_cancel_gets_past_a_step_that_emits_without_a_break() {
    let (_probe, client) = started().await;
    let mut events = client.stream(chunks(u32::MAX, 0)).await;
    let task = events.next().await.unwrap()["task"].take();
    while events.next().await.unwrap().get("artifactUpdate").is_none() {}
    let canceled = client.on("CancelTask", &task).await["result"].take();
    assert_eq!(canceled.state(), "CANCELED");
    assert_eq!(client.get(&task).await, canceled);
}

#[tokio::test]
async fn history_can_be_cut_to_its_latest_messages() {
    let (_probe, client) = started().await;
    let task = client.answer(&client.send(call("greet")).await, "Ann").await;
    let history = async |length: i32| client.rpc("GetTask", json!({"id": task["id"], "historyLength": length})).await;
    assert_eq!(task["history"].items().len(), 4);
    assert_eq!(history(2).await["result"]["history"].items(), &task["history"].items()[2..]);
    assert_eq!(history(0).await["result"].get("history"), None);
    assert_eq!(history(-1).await.fields(), ["historyLength"]);
}

/// The reply to a send is joined from stored pieces, while `GetTask` goes through the protocol's types.
#[tokio::test]
async fn the_reply_to_a_send_is_the_task_as_it_is_read_later() {
    const AWKWARD: &str = "\"}], \\ \n\u{0}\u{2028} é";
    let (_probe, client) = start(probe().env("PROBE_AUTH", 1)).await;
    let client = client.caller("a");
    let (long, awkward) = (AWKWARD.repeat(1000), json!({"target": AWKWARD}));
    let conversations = [
        (text(AWKWARD), vec![]),
        (text(&long), vec![]),
        (skill("add", json!({"a": 1, "b": 2})), vec![]),
        (skill("fail", json!({"how": "late"})), vec![]),
        (chunks(0, 0), vec![]),
        (chunks(500, 0), vec![]),
        (call("greet"), vec![AWKWARD, "2"]),
        (call("greet"), vec![&long, "/cancel"]),
        (skill("draft", json!({"text": AWKWARD})), vec![&long, "short", "accept"]),
        (skill("wipe", awkward.clone()), vec!["yes"]),
        (skill("sign", awkward.clone()), vec!["no"]),
        (skill("release", awkward), vec![]),
    ];
    for (first, answers) in conversations {
        let mut task = client.send(first.with("contextId", AWKWARD)).await;
        assert_eq!(task, client.get(&task).await);
        for answer in answers {
            task = client.answer(&task, answer).await;
            assert_eq!(task, client.get(&task).await);
        }
    }
}

#[tokio::test]
async fn a_result_that_is_not_the_string_its_schema_promises_is_still_text() {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    struct Serial(#[schemars(with = "String")] u32);
    struct Stamper;

    #[a2a_agent]
    impl Stamper {
        /// Gives a serial number.
        #[skill]
        async fn stamp(&self) -> Serial {
            Serial(123)
        }
    }

    assert_eq!(serve(Server::new(Stamper)).await.0.send(call("stamp")).await.output(), "123\n");
}
