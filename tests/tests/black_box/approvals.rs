//! Who can grant, and that what is granted runs once.

use crate::common::*;

async fn asking_for_note(client: &Client) -> Value {
    client.send(skill("pay", json!({"cents": 5}))).await
}

#[tokio::test]
async fn a_gate_shows_its_arguments_and_runs_under_its_effect_id() {
    let (probe, client) = started().await;
    let gate = client.send(targeting("wipe")).await;
    assert!(gate.says().contains("`wipe`") && gate.says().contains(r#"{"target":"x"}"#));
    assert_eq!((&gate.continuation()["kind"], probe.effects()), (&json!("approval"), vec![]));
    let done = client.answer(&gate, "yes").await;
    assert_eq!(done.output(), "wiped x");
    assert_eq!(probe.effects(), [(gate.continuation()["effectId"].string().into(), "wipe".into())]);
    assert_eq!(done.evidence(), ["approval paused", "approval ok by anonymous", "run started", "run ok"]);
}

#[tokio::test]
async fn an_approval_takes_exactly_its_words() {
    let (probe, client) = started().await;
    for yes in ["yes", " Y\r\n", "TRUE", "Approve.", r#"{"granted": true}"#] {
        assert_eq!(client.answer(&client.send(targeting("wipe")).await, yes).await.state(), "COMPLETED");
    }
    for no in ["no", "N.", "false", " deny ", r#"{"granted": false, "reason": "too risky"}"#] {
        let task = client.answer(&client.send(targeting("wipe")).await, no).await;
        assert_eq!((task.state(), task.failure()), ("REJECTED", "denied"));
    }
    let gate = client.send(targeting("wipe")).await;
    for unclear in
        ["yes, but not x", "ok", "yes!", "", "1", r#"{"granted": "yes"}"#, r#"{"granted": true, "target": "y"}"#]
    {
        assert_refused(&gate, &client.answer(&gate, unclear).await, "");
    }
    assert_eq!(probe.effects().len(), 5);
}

#[tokio::test]
async fn the_last_marked_text_is_the_answer() {
    let (probe, client) = started().await;
    let marked = |words| json!({"text": words, "metadata": {"is_user_input": true}});
    let gate = client.send(targeting("wipe")).await;
    assert_eq!(client.send(message(json!([marked("yes"), marked("no")])).to(&gate)).await.failure(), "denied");
    assert_eq!(probe.effects(), []);
}

#[tokio::test]
async fn of_twenty_grants_at_once_one_is_used() {
    let (probe, client) = started().await;
    let task = client.answer(&asking_for_note(&client).await, "rent").await;
    let replies = join_all((0..20).map(|_| client.try_send(text("yes").to(&task)))).await;
    let (used, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.get("result").is_some());
    assert_eq!((used.len(), probe.effect_words()), (1, vec!["pay".into()]));
    assert_eq!(used[0]["result"]["task"].output(), "{\"cents\":5,\"note\":\"rent\"}\n");
    assert!(refused.iter().all(|reply| reply.code() == -32004));
}

#[tokio::test]
async fn a_double_click_grants_nothing_that_nobody_has_read() {
    let (probe, client) = started().await;
    let task = client.answer(&asking_for_note(&client).await, "yes").await;
    assert_refused(&task, &client.answer(&task, "Yes.").await, "repeats your last answer");
    assert_eq!(probe.effects(), []);
    eventually("the same word to count", async || {
        (client.answer(&task, "yes").await.state() == "COMPLETED").then_some(())
    })
    .await;
    let task = client.answer(&asking_for_note(&client).await, "yes").await;
    assert_eq!(client.send(bound(&task, json!({"granted": true}))).await.state(), "COMPLETED");
}

#[tokio::test]
async fn only_a_marked_part_grants_as_a_person_but_any_form_denies() {
    let (probe, client) = started().await;
    let gate = client.send(targeting("sign")).await;
    assert_eq!(gate["status"]["message"]["parts"][0]["metadata"][STRUCTURED_INPUT]["answer_from"], "person");
    let grant = json!({"granted": true});
    let by_continuation = message(json!([]))
        .with("metadata", json!({"resume": {"continuation": gate.continuation(), "approval": grant}}));
    for unmarked in
        [text("yes"), data(grant.clone()), tagged(grant.clone(), json!({"answered_by": "agent"})), by_continuation]
    {
        assert_refused(&gate, &client.send(unmarked.to(&gate)).await, "person");
    }
    assert_eq!(probe.effects(), []);
    assert_eq!(client.send(tagged(grant, json!({"answered_by": "person"})).to(&gate)).await.output(), "signed x");
    assert_eq!(client.answer(&client.send(targeting("sign")).await, "no").await.failure(), "denied");
}

#[tokio::test]
async fn an_approver_sees_only_the_pause_and_only_while_it_waits() {
    let (probe, client) = started_with_auth().await;
    let (owner, approver) = (client.caller("a"), client.caller("c"));
    let gate = owner.send(targeting("release")).await;
    let seen = json!({"id": gate["id"], "contextId": gate["contextId"], "status": gate["status"]});
    assert_eq!(approver.get(&gate).await, seen);
    assert_eq!(approver.result("ListTasks", json!({})).await["tasks"], json!([seen]));
    assert_refused(&seen, &approver.answer(&gate, "/cancel").await, "neither");
    for method in ["CancelTask", "SubscribeToTask"] {
        assert_eq!(approver.on(method, &gate).await.code(), -32001);
    }
    assert_eq!(client.caller("b").try_send(text("yes").to(&gate)).await.code(), -32001);
    let receipt = approver.answer(&gate, "yes").await;
    assert_eq!((receipt.state(), receipt.as_object().unwrap().len()), ("WORKING", 3));
    assert_eq!(approver.on("GetTask", &gate).await.code(), -32001);
    assert_eq!(approver.result("ListTasks", json!({})).await["totalSize"], 0);
    let done = owner.until(&gate, "COMPLETED").await;
    assert_eq!(
        (done.output(), done.evidence()[1].as_str(), probe.effects().len()),
        ("released x", "approval ok by c", 1)
    );
}

#[tokio::test]
async fn nobody_grants_their_own_scoped_request_but_the_owner_can_deny() {
    let (probe, client) = started_with_auth().await;
    let holder = client.caller("c");
    let gate = holder.send(targeting("release")).await;
    assert_refused(&gate, &holder.answer(&gate, "yes").await, "nobody grants their own");
    assert_eq!(holder.result("ListTasks", json!({})).await["totalSize"], 1);
    assert_eq!(holder.answer(&gate, "no").await.evidence(), ["approval paused", "approval denied by c"]);
    assert_eq!(probe.effects(), []);
}

#[tokio::test]
async fn a_method_that_takes_a_decision_sees_a_denial() {
    struct Polite;

    #[a2a_agent]
    impl Polite {
        /// Asks first.
        #[skill]
        fn ask(&self) -> Step<String> {
            PoliteContinuation::decided().ask("May I?")
        }

        #[resume]
        fn decided(&self, #[answer] decision: Decision) -> String {
            format!("{} {:?}", decision.granted, decision.reason)
        }
    }

    let (client, _) = serve(Server::new(Polite)).await;
    let task = client.send(call("ask")).await;
    assert_eq!(
        client.send(bound(&task, json!({"granted": false, "reason": "later"}))).await.output(),
        "false Some(\"later\")"
    );
}
