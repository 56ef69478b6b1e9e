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
    for yes in ["yes", " Y\r\n", "TRUE", "Approve.", "\"yes!\"", r#"{"granted": true}"#] {
        assert_eq!(client.answer(&client.send(targeting("wipe")).await, yes).await.state(), "COMPLETED");
    }
    for no in ["no", "N.", "false", " deny ", r#"{"granted": false, "reason": "too risky"}"#] {
        let task = client.answer(&client.send(targeting("wipe")).await, no).await;
        assert_eq!((task.state(), task.failure()), ("REJECTED", "denied"));
    }
    let gate = client.send(targeting("wipe")).await;
    for unclear in
        ["yes, but not x", "ok", "yes?", "", "1", r#"{"granted": "yes"}"#, r#"{"granted": true, "target": "y"}"#]
    {
        assert_refused(&gate, &client.answer(&gate, unclear).await, "");
    }
    assert_eq!(probe.effects().len(), 6);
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
    let (probe, client, clock) = with_clock(|server| server).await;
    let task = client.answer(&asking_for_note(&client).await, "yes").await;
    let grants = [text("Yes."), text("y"), data(json!({"granted": true}))].map(|grant| grant.to(&task));
    for grant in grants.clone() {
        assert_refused(&task, &client.send(grant).await, "repeats the last answer");
    }
    clock.advance(Duration::from_secs(2));
    for resent in grants {
        assert_eq!(client.send(resent).await, task);
    }
    assert_eq!(probe.effects(), []);
    assert_eq!(client.answer(&task, "yes").await.state(), "COMPLETED");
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
async fn an_approver_sees_only_the_pause_and_then_only_its_own_answer() {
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
    assert_eq!(approver.get(&gate).await, receipt);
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

#[tokio::test(flavor = "multi_thread")]
async fn answers_that_race_are_judged_only_against_the_pause_that_they_met() {
    // On a clock that stands still, an answer that comes late is a double click however slow the machine is.
    let (probe, folder) = (Effects::default(), tempfile::tempdir().unwrap());
    let store = format!("sqlite:{}", folder.path().join("tasks.db").display());
    let (client, _) = serve_as_set(Server::new(probe.probe()).store_url(store).clock(ManualClock::new())).await;
    for _ in 0..30 {
        let task = asking_for_note(&client).await;
        join_all(["yes", "y"].map(|word| client.try_send(text(word).to(&task)))).await;
        assert_eq!(client.get(&task).await.continuation()["tool"], "pay_approved");
    }
    assert_eq!(probe.effects(), []);
}

#[tokio::test]
async fn from_the_second_scoped_pause_on_a_grant_names_its_pause() {
    let (probe, client) = started_with_auth().await;
    let (owner, [first, second]) = (client.caller("a"), ["c", "d"].map(|name| client.caller(name)));
    let gate = owner.send(targeting("twice")).await;
    first.answer(&gate, "yes").await;
    owner.until(&gate, "INPUT_REQUIRED").await;
    let again = second.get(&gate).await;
    let naming = |pause: &Value| format!("yes {}", pause.continuation()["effectId"].string());
    assert!(again.says().contains(&naming(&again)) && !gate.says().contains(&naming(&gate)));
    for unbound in [text("yes"), data(json!({"granted": true}))] {
        assert_refused(&again, &second.send(unbound.to(&gate)).await, &naming(&again));
    }
    assert_refused(&again, &second.answer(&gate, &naming(&gate)).await, "not that of this question");
    assert_eq!(probe.effects(), []);
    second.answer(&gate, &format!("\"{}\".", naming(&again).to_uppercase())).await;
    assert_eq!((owner.until(&gate, "COMPLETED").await.output(), probe.effects().len()), ("twice x", 1));
}

struct Buyer;

#[a2a_agent]
impl Buyer {
    /// Asks an approver for a limit.
    #[skill]
    fn buy(&self) -> Step<u32> {
        BuyerContinuation::limited().ask("Up to how much?")
    }

    #[resume(answered_by = scope("approve"))]
    fn limited(&self, #[answer] limit: u32) -> u32 {
        limit
    }
}

#[tokio::test]
async fn an_answer_of_any_type_records_who_gave_it_and_no_caller_passes_for_the_host() {
    let namesake = a2a_runtime::Caller::new("host").with_scopes(["approve"]);
    let (client, handle) = serve(Server::new(Buyer).authenticator(tokens().with("token-host", namesake))).await;
    let owner = client.caller("a");
    for (approver, recorded) in [(Some("c"), "c"), (Some("host"), "caller:host"), (None, "host")] {
        let task = owner.send(call("buy")).await;
        match approver {
            Some(approver) => drop(client.caller(approver).answer(&task, "7").await),
            None => drop(handle.answer(&handle.get(task["id"].string()).await.unwrap().pause().unwrap(), 7).await),
        }
        assert_eq!(owner.until(&task, "COMPLETED").await.evidence()[2], format!("approval ok by {recorded}"));
    }
}

#[tokio::test]
async fn the_owner_can_refuse_a_scoped_pause_of_any_type_and_no_approver_is_told_to_cancel() {
    let (client, _) = serve(Server::new(Buyer).authenticator(tokens())).await;
    let (owner, approver) = (client.caller("a"), client.caller("c"));
    for refusal in [text("No."), data(json!({"granted": false}))] {
        let task = owner.send(call("buy")).await;
        assert!(!approver.send(call("buy").to(&task)).await.says().contains("/cancel"));
        assert_refused(&task, &owner.answer(&task, "7").await, "nobody grants their own");
        assert_eq!(owner.send(refusal.to(&task)).await.failure(), "denied");
    }
}

#[tokio::test]
async fn the_files_of_a_denial_are_checked_like_any_others() {
    let (_probe, client) = started().await;
    let gate = client.send(targeting("wipe")).await;
    for words in ["no", "/cancel"] {
        let answer = message(json!([{"text": words}, {"raw": "AAEC", "mediaType": "image/png"}]));
        assert_eq!(client.try_send(answer.to(&gate)).await.code(), -32005);
    }
    assert_eq!(client.get(&gate).await, gate);
}
