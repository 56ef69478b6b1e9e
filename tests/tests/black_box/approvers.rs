//! Approvals that carry data, approvers who are chosen at run time, and what each of them sees.

use crate::common::*;
use a2a_runtime::client::Connection;
use a2a_runtime::{Allowance, Answerer, Who};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

fn order(cents: u64) -> Value {
    skill("order", json!({"cents": cents}))
}

async fn callers(agent: Server) -> [Client; 4] {
    let (client, _) = serve(agent.authenticator(tokens())).await;
    ["a", "b", "c", "d"].map(|name| client.caller(name))
}

fn result(task: &Value) -> Value {
    serde_json::from_str(task.output()).unwrap()
}

/// The task once it waits at another pause than that of `before`.
async fn next_pause(owner: &Client, before: &Value) -> Value {
    let is_next = |task: &Value| task.state() == "INPUT_REQUIRED" && task.continuation() != before.continuation();
    eventually("the next pause", async || Some(owner.get(before).await).filter(is_next)).await
}

#[tokio::test]
async fn the_first_approver_may_lower_the_sum_and_cannot_be_the_second() {
    let [owner, _, first, second] = callers(Server::new(Probe::default())).await;
    let asked = first.get(&owner.send(order(900)).await).await;
    let message = &asked["status"]["message"];
    assert_eq!((&message["parts"][1]["data"], &message["metadata"]["askedBy"]), (&json!({"cents": 900}), &json!("a")));
    assert_eq!(message["metadata"]["waitsFor"], json!({"scope": "approve"}));
    assert!(asked.says().contains("\"a\" asks") && asked.says().contains("\"cents\""), "{}", asked.says());
    for (bad, why) in [(json!({"granted": true, "cents": -1}), "cents"), (json!({"granted": true, "cent": 1}), "cent")]
    {
        assert_refused(&asked, &first.send(data(bad).to(&asked)).await, why);
    }
    first.answer(&asked, r#"{"granted": true, "cents": 700}"#).await;
    let again = next_pause(&owner, &asked).await;
    assert_eq!(again["status"]["message"]["parts"][1]["data"], json!({"cents": 700}));
    assert_eq!(first.try_send(bound(&again, json!({"granted": true}))).await.code(), -32004);
    second.send(bound(&again, json!({"granted": true}))).await;
    assert_eq!(result(&owner.until(&asked, "COMPLETED").await), json!({"cents": 700, "by": ["c", "d"]}));
}

#[tokio::test]
async fn an_approver_who_has_answered_sees_that_outcome_and_nothing_else() {
    let [owner, stranger, first, second] = callers(Server::new(Probe::default())).await;
    let asked = owner.send(order(900)).await;
    let grant = text("yes").to(&asked);
    let outcome = first.send(grant.clone()).await;
    let answered = json!({"effectId": asked.continuation()["effectId"], "outcome": "granted"});
    assert_eq!(outcome["status"]["message"]["metadata"], json!({"answered": answered}));
    assert_eq!(outcome.as_object().unwrap().len(), 3, "{outcome}");
    let denied = second.send(bound(&next_pause(&owner, &asked).await, json!({"granted": false}))).await;
    assert_eq!((denied.state(), denied.says().starts_with("You have denied")), ("REJECTED", true));
    assert_eq!([first.get(&asked).await, first.send(grant).await], [outcome.clone(), outcome]);
    for method in ["CancelTask", "SubscribeToTask"] {
        assert_eq!(first.on(method, &asked).await.code(), -32001);
    }
    assert_eq!(first.result("ListTasks", json!({})).await["totalSize"], 0);
    assert_eq!(stranger.on("GetTask", &asked).await.code(), -32001);
}

#[tokio::test]
async fn an_approver_cannot_make_a_step_read_another_of_its_owners_tasks() {
    let [owner, _, approver, _] = callers(Server::new(Probe::default())).await;
    let (private, asked) = (owner.send(text("private")).await, owner.send(order(100)).await);
    approver.send(text("yes").to(&asked).with("referenceTaskIds", json!([private["id"]]))).await;
    let history = owner.get(&asked).await["history"].to_string();
    assert!(history.contains(r#""text":"yes""#) && !history.contains(private["id"].string()), "{history}");
}

#[tokio::test]
async fn a_resent_grant_gets_its_own_outcome_and_not_the_next_pause() {
    let [owner, _, approver, _] = callers(Server::new(Probe::default())).await;
    let asked = owner.send(targeting("twice")).await;
    let grant = text("yes").to(&asked);
    let outcome = approver.send(grant.clone()).await;
    let again = next_pause(&owner, &asked).await;
    assert_eq!(approver.send(grant).await, outcome);
    assert_eq!(approver.get(&asked).await.continuation(), again.continuation());
}

#[tokio::test]
async fn a_list_neither_shows_nor_counts_the_pauses_that_its_caller_is_shut_out_of() {
    let [owner, _, first, second] = callers(Server::new(Probe::default())).await;
    let (open, mut hidden) = (owner.send(order(1)).await, Vec::new());
    for _ in 0..5 {
        let asked = owner.send(order(2)).await;
        first.answer(&asked, "yes").await;
        hidden.push(next_pause(&owner, &asked).await);
    }
    let page = first.result("ListTasks", json!({"pageSize": 1})).await;
    assert_eq!(
        (&page["totalSize"], &page["tasks"][0]["id"], &page["nextPageToken"]),
        (&json!(1), &open["id"], &json!(""))
    );
    assert_eq!(first.result("ListTasks", json!({"contextId": open["contextId"]})).await["totalSize"], 1);
    assert_eq!(second.result("ListTasks", json!({})).await["totalSize"], 6);
    owner.on("CancelTask", &hidden[0]).await;
    assert_eq!(first.result("ListTasks", json!({})).await["totalSize"], 1);
}

struct Office;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Booking {
    account: String,
}

#[a2a_agent(client)]
impl Office {
    /// Asks one caller, who must name an account.
    #[skill]
    fn spend(&self, manager: String) -> Step<String> {
        OfficeContinuation::spent().answered_by(Who::id(manager)).ask("From which account?")
    }

    #[resume(cost = 1)]
    fn spent(&self, cx: &Context, #[answer] granted: Approval<Booking>) -> String {
        let Some(Answerer::Caller(approver)) = cx.answered_by() else { return "nobody".into() };
        format!("{} {} {:?}", granted.value.account, approver.id().unwrap(), granted.reason)
    }

    /// Has one caller review a draft.
    #[skill]
    fn write(&self) -> Step<String> {
        self.revised("first".into())
    }

    #[resume(cost = 9)]
    fn revised(&self, #[answer] feedback: String) -> Step<String> {
        OfficeContinuation::revised().answered_by(Who::id("b")).review(feedback)
    }

    /// Shuts its owner out.
    #[skill]
    fn lock(&self, cx: &Context) -> Step<String> {
        OfficeContinuation::spent().except(cx.caller()).ask("From which account?")
    }
}

fn spend(manager: &str) -> Value {
    skill("spend", json!({"manager": manager}))
}

#[tokio::test]
async fn one_caller_is_asked_and_a_grant_needs_the_fields_that_a_denial_does_not() {
    let [owner, manager, other, _] = callers(Server::new(Office)).await;
    let (granted, denied) = (owner.send(spend("b")).await, owner.send(spend("b")).await);
    assert_eq!(other.on("GetTask", &granted).await.code(), -32001);
    assert_eq!(manager.result("ListTasks", json!({})).await["totalSize"], 2);
    let seen = manager.get(&granted).await;
    let schema = jsonschema::validator_for(&seen["status"]["message"]["parts"][0]["data"]).unwrap();
    assert!(schema.is_valid(&json!({"granted": false})) && !schema.is_valid(&json!({"granted": true})));
    assert_refused(&seen, &manager.answer(&granted, "yes").await, "account");
    let grant = json!({"granted": true, "account": "tea", "reason": "fine"});
    assert_refused(&granted, &owner.send(data(grant.clone()).to(&granted)).await, "nobody grants their own");
    manager.send(message(json!([{"text": "yes"}, {"data": grant}])).to(&granted)).await;
    assert_eq!(owner.until(&granted, "COMPLETED").await.output(), "tea b Some(\"fine\")");
    assert_eq!(manager.send(data(json!({"granted": false, "account": 7})).to(&denied)).await.state(), "REJECTED");
}

#[tokio::test]
async fn nobody_grants_their_own_request_even_if_it_names_them_or_shuts_them_out() {
    let [owner, ..] = callers(Server::new(Office)).await;
    for (start, why) in [(spend("a"), "nobody grants their own"), (call("lock"), "not yours")] {
        let task = owner.send(start).await;
        assert_refused(&task, &owner.answer(&task, r#"{"granted": true, "account": "x"}"#).await, why);
        assert_eq!(owner.answer(&task, "no").await.failure(), "denied");
    }
    assert_eq!(owner.send(spend("")).await.failure(), "internal");
}

#[tokio::test]
async fn a_pause_for_the_budget_neither_hides_the_approver_nor_lets_the_owner_accept_for_the_reviewer() {
    let clock = ManualClock::new();
    let [owner, manager, ..] =
        callers(Server::new(Office).clock(clock.clone()).budget(Allowance::new(1).per(HOUR))).await;
    let (first, second, draft) =
        (owner.send(spend("b")).await, owner.send(spend("b")).await, owner.send(call("write")).await);
    manager.answer(&first, r#"{"granted": true, "account": "tea"}"#).await;
    owner.until(&first, "COMPLETED").await;
    manager.answer(&second, r#"{"granted": true, "account": "jam"}"#).await;
    manager.answer(&draft, "shorter").await;
    let held_up = next_pause(&owner, &draft).await;
    assert_refused(&held_up, &owner.answer(&draft, "accept").await, "nobody grants their own");
    next_pause(&owner, &second).await;
    clock.advance(HOUR);
    assert_eq!(owner.answer(&second, "go on").await.output(), "jam b None");
}

#[tokio::test]
async fn the_typed_client_grants_with_a_value_and_reads_who_asks() -> Result<(), BoxError> {
    let connection = Connection::in_process_with(Office, |server| server.authenticator(tokens())).await?;
    let asked = OfficeClient::from(connection.with_bearer("token-a")?).spend("b".into()).await?.paused()?;
    assert_eq!(asked.pause().asked_by.as_deref(), Some("a"));
    connection.with_bearer("token-b")?.answer(asked.pause(), json!({"granted": true, "account": "tea"})).await?;
    assert_eq!(asked.wait().await?.done()?, "tea b None");
    let own = OfficeClient::from(connection.with_bearer("token-a")?).lock().await?.paused()?;
    let refusal = own.approve_with(Booking { account: "tea".into() }).await.unwrap_err();
    assert!(refusal.to_string().contains("not yours"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn types_that_would_defeat_an_approval_stop_the_start() {
    #[derive(Deserialize, JsonSchema)]
    struct Wrapped {
        _granted: Option<Approval>,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Flattened {
        #[serde(flatten)]
        _granted: Approval,
    }
    macro_rules! refusal {
        ($mark:meta, $($parameter:tt)*) => {{
            struct Wrong;
            #[a2a_agent]
            impl Wrong {
                /// Does nothing.
                #[skill]
                fn idle(&self) {}

                /// Is wrong.
                #[$mark]
                fn wrong(&self, $($parameter)*) {}
            }
            Server::new(Wrong).store_url("memory").router().await.unwrap_err().to_string()
        }};
    }
    assert!(refusal!(skill, _form: Wrapped).contains("`Approval` inside an argument"));
    assert!(refusal!(skill, _form: Flattened).contains("`Approval` inside an argument"));
    assert!(refusal!(resume, #[answer] _granted: Approval<u64>).contains("struct with named fields"));
    assert!(refusal!(resume, #[answer] _granted: Approval<Decision>).contains("none of them `granted`"));
    assert!(refusal!(skill, _files: (File, u8)).contains("parameter of its own"));
}
