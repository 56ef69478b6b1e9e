//! Tasks that wait, and requests that are closed.

use super::common::*;

fn of(task: &Value) -> Value {
    json!({"taskId": task["taskId"]})
}

async fn until(mcp: &Mcp, task: &Value, status: &str) -> Value {
    eventually(status, async || Some(mcp.result("tasks/get", of(task)).await).filter(|now| now["status"] == status))
        .await
}

#[tokio::test]
async fn a_wait_is_an_mcp_task_that_survives_a_kill() {
    let (mut probe, client) = started().await;
    let task = Mcp::new(&client).with_tasks().call(&tool("shipment", json!({"key": "k"}))).await;
    assert_eq!((&task["resultType"], &task["status"]), (&json!("task"), &json!("working")));
    assert!(task["createdAt"].string() <= task["lastUpdatedAt"].string() && task["statusMessage"].is_string());
    let client = probe.restart().await;
    client.post("/signals/k", json!("here")).await;
    assert_eq!(said(&until(&Mcp::new(&client).with_tasks(), &task, "completed").await["result"]), "here");
}

#[tokio::test]
async fn a_call_that_a_shutdown_cuts_off_says_how_to_check_and_never_to_call_again() {
    for name in ["sleep", "later"] {
        let (probe, client) = start(probe().env("PROBE_AUTH", 1).env("A2A_SHUTDOWN_GRACE", "1ms")).await;
        let (mcp, call) = (Mcp::new(&client).caller("a"), tool(name, json!({"ms": 600_000})));
        let shut_down = async {
            let task = until_latest_is(&client.caller("a"), "WORKING").await;
            probe.signal("TERM");
            task
        };
        let (result, task) = tokio::join!(mcp.call(&call), shut_down);
        let advice = said(&result);
        assert!(advice.contains(&format!("`check_task` with the taskId {}", task["id"].string())), "{advice}");
        assert!(advice.contains("Do not call the tool again") && advice.matches("again").count() == 1, "{advice}");
    }
}

#[tokio::test]
async fn another_s_approval_is_a_task_that_a2a_can_list_approve_and_cancel() {
    let (effects, client, mcp) = served_with_auth().await;
    let mcp = mcp.with_tasks().with_forms();
    let task = mcp.call(&targeted("release")).await;
    assert_eq!(mcp.caller("b").rpc("tasks/get", of(&task)).await.code(), -32602);
    let listed = latest(&client.caller("c")).await.unwrap();
    assert_eq!((&task["status"], &task["taskId"]), (&json!("working"), &listed["id"]));
    client.caller("c").answer(&listed, "yes").await;
    assert_eq!(said(&until(&mcp, &task, "completed").await["result"]), "released x");

    let task = mcp.call(&targeted("release")).await;
    client.on("CancelTask", &json!({"id": task["taskId"]})).await;
    until(&mcp, &task, "cancelled").await;
    let task = mcp.call(&targeted("release")).await;
    for _ in 0..2 {
        mcp.result("tasks/cancel", of(&task)).await;
    }
    assert_eq!(latest(&client).await.unwrap().state(), "CANCELED");
    assert_eq!(effects.words(), ["release"]);
}

#[tokio::test]
async fn an_approver_can_answer_in_a_form() {
    let (_, _, mcp) = served_with_auth().await;
    let task = mcp.with_tasks().call(&targeted("release")).await;
    let (approver, call) = (mcp.caller("c").with_forms(), tool("continue_task", of(&task)));
    let asking = approver.call(&call).await;
    assert!(form(&asking).1["message"].string().ends_with("\"a\" asks."));
    assert!(said(&approver.call(&again(&call, &asking, grant())).await).starts_with("You have granted"));
    assert_eq!(said(&mcp.call(&call).await), "released x");
}

#[tokio::test]
async fn a_question_of_a_task_is_answered_by_an_update() {
    struct Slow;

    #[a2a_agent]
    impl Slow {
        /// Waits, and then asks.
        #[skill]
        fn ponder(&self) -> Step<u8> {
            SlowContinuation::woke().wait_for(Signal::new("go"))
        }

        #[resume]
        fn woke(&self, #[signal] _go: bool) -> Step<u8> {
            SlowContinuation::told().ask("How many?")
        }

        #[resume]
        fn told(&self, #[answer] count: u8) -> u8 {
            count
        }
    }

    let (client, handle) = serve(Server::new(Slow).mcp()).await;
    let mcp = Mcp::new(&client).with_tasks().with_forms();
    let task = mcp.call(&tool("ponder", json!({}))).await;
    handle.signal(Signal::new("go"), true).await.unwrap();
    let asking = until(&mcp, &task, "input_required").await;
    let update = async |key: &str, response| {
        mcp.rpc("tasks/update", of(&task).with("inputResponses", json!({key: response}))).await
    };
    let first_key = form(&asking).0;
    assert!(update(first_key, accept(json!({"count": 999}))).await["result"].is_object());
    let after_bad = mcp.result("tasks/get", of(&task)).await;
    let (second_key, again) = form(&after_bad);
    assert!(second_key != first_key && again["message"].string().contains("`count`"), "{after_bad}");

    for key in ["other", first_key] {
        assert!(update(key, action("decline")).await["result"].is_object());
    }
    assert_eq!(mcp.result("tasks/get", of(&task)).await, after_bad);

    update(second_key, action("cancel")).await;
    let dismissed = mcp.result("tasks/get", of(&task)).await;
    let (third_key, again) = form(&dismissed);
    assert!(![first_key, second_key].contains(&third_key) && again == form(&asking).1, "{dismissed}");
    update(third_key, accept(json!({"count": 3}))).await;
    assert_eq!(until(&mcp, &task, "completed").await["result"]["structuredContent"], 3);
}

#[tokio::test]
async fn an_internal_error_fails_an_mcp_task_and_a_public_one_is_its_result() {
    #[derive(Debug, thiserror::Error, SkillError)]
    enum Trouble {
        #[error("It is sold out.")]
        SoldOut,
    }

    struct Shaky;

    #[a2a_agent]
    impl Shaky {
        /// Waits, and then fails.
        #[skill]
        fn try_it(&self, key: String) -> Step<()> {
            ShakyContinuation::woke().wait_for(Signal::new(key))
        }

        #[resume]
        fn woke(&self, #[signal] is_public: bool) -> Result<(), Trouble> {
            assert!(is_public, "a secret");
            Err(Trouble::SoldOut)
        }
    }

    let (client, handle) = serve(Server::new(Shaky).mcp()).await;
    let mcp = Mcp::new(&client).with_tasks();
    let ended = async |status: &str, is_public: bool| {
        let task = mcp.call(&tool("try_it", json!({"key": status}))).await;
        handle.signal(Signal::new(status), is_public).await.unwrap();
        until(&mcp, &task, status).await
    };
    assert_eq!(ended("completed", true).await["result"]["isError"], true);
    let failed = ended("failed", false).await;
    assert!(failed["error"]["code"] == -32603 && !failed.to_string().contains("secret"), "{failed}");
}

#[tokio::test]
async fn other_clients_wait_a_little_and_are_then_told_how_to_check() {
    let (_, client, mcp) = served(|server| server).await;
    assert_eq!(said(&mcp.call(&tool("later", json!({"ms": 1}))).await), "woke");
    let waiting = mcp.call(&tool("shipment", json!({"key": "k"}))).await;
    let task = &waiting["structuredContent"]["unfinished"];
    assert!(said(&waiting).contains("`check_task`") && said(&waiting).contains(task["taskId"].string()));
    assert_eq!(mcp.call(&tool("check_task", of(task))).await, waiting);
    client.post("/signals/k", json!("here")).await;
    assert_eq!(said(&mcp.call(&tool("continue_task", of(task))).await), "here");
    assert_eq!(said(&mcp.call(&tool("check_task", of(task))).await), "here");
}

#[tokio::test]
async fn a_closed_request_cancels_a_task_that_its_caller_could_not_find_again() {
    let (_, client, mcp) = served_with_auth().await;
    let call = tool("reserve", json!({"then": "sleep"}));
    for call in [call.with("_meta", json!({"progressToken": 1})), call] {
        tokio::select! {
            result = mcp.call(&call) => panic!("{result}"),
            _ = until_latest_is(&client, "WORKING") => {}
        }
        let canceled = until_latest_is(&client, "CANCELED").await;
        assert_eq!(canceled["metadata"]["evidence"][1]["canceled"], true);
    }
}

#[tokio::test]
async fn a_closed_request_leaves_a_task_to_which_its_caller_has_a_way_back() {
    struct Held(std::sync::Arc<tokio::sync::Notify>);

    #[a2a_agent]
    impl Held {
        /// Goes on when the test lets it.
        #[skill(approval = caller)]
        async fn hold(&self) -> &'static str {
            self.0.notified().await;
            "let go"
        }
    }

    let gate = std::sync::Arc::new(tokio::sync::Notify::new());
    let client = serve(Server::new(Held(gate.clone())).authenticator(tokens()).mcp()).await.0.caller("a");
    let (mcp, call) = (Mcp::new(&client).with_forms(), tool("hold", json!({})));
    let granting = again(&call, &mcp.call(&call).await, grant());
    tokio::select! {
        result = mcp.call(&granting) => panic!("{result}"),
        _ = until_latest_is(&client, "WORKING") => {}
    }
    let let_go = async {
        // Time for a cancel to land, if there were one.
        tokio::time::sleep(Duration::from_millis(200)).await;
        gate.notify_one();
    };
    assert_eq!(said(&tokio::join!(mcp.call(&granting), let_go).0), "let go");
}
