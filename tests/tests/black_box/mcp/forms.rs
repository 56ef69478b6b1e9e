//! Pauses as forms, in the revision that returns to ask.

use super::common::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Booking {
    /// How many come.
    #[schemars(range(min = 1, max = 6))]
    guests: u8,
    on: chrono::NaiveDate,
    deposit: Option<rust_decimal::Decimal>,
    seat: Option<Seat>,
    dishes: Vec<String>,
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Seat {
    Inside,
    Outside,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(tag = "by", rename_all = "lowercase")]
enum Payment {
    Card { last_digits: u16 },
    Cash,
}

struct Cafe;

#[a2a_agent]
impl Cafe {
    /// Books a table.
    #[skill]
    fn book(&self) -> Step<String> {
        CafeContinuation::booked().showing(&json!({"free": 3})).ask("What is the booking?")
    }

    #[resume]
    fn booked(&self, #[answer] booking: Booking) -> Step<String> {
        let Booking { guests, on, deposit, seat, dishes } = booking;
        CafeContinuation::paid(format!("{guests} {on} {deposit:?} {seat:?} {dishes:?}")).ask("How do you pay?")
    }

    #[resume]
    fn paid(&self, booking: String, #[answer] payment: Payment) -> Step<String> {
        let digits = if let Payment::Card { last_digits } = payment { last_digits } else { 0 };
        CafeContinuation::shown(format!("{booking} {digits}")).ask("Show the voucher.")
    }

    #[resume]
    fn shown(&self, booking: String, #[answer] voucher: File) -> String {
        format!("{booking} {:?}", voucher.name())
    }
}

fn asks(result: &Value) -> &str {
    form(result).1["message"].string()
}

#[tokio::test]
async fn a_form_is_flat_and_has_json_fields_for_the_rest() {
    let (mcp, call) = (Mcp::new(&serve(Server::new(Cafe).mcp()).await.0).with_forms(), tool("book", json!({})));
    let asking = mcp.call(&call).await;
    let fields = &form(&asking).1["requestedSchema"]["properties"];
    assert_eq!(asks(&asking), "What is the booking?\n\n{\n  \"free\": 3\n}");
    assert_eq!(
        fields["guests"],
        json!({"type": "integer", "minimum": 1, "maximum": 6, "description": "How many come."})
    );
    assert_eq!(fields["on"], json!({"type": "string", "format": "date"}));
    assert_eq!(fields["deposit"], json!({"type": "string"}));
    assert_eq!(fields["seat"], json!({"type": "string", "enum": ["inside", "outside"]}));
    assert!(fields["dishes"]["description"].string().starts_with("Write JSON"));

    let booking = json!({"guests": 2, "on": "2027-02-03", "deposit": "1.10", "seat": "", "dishes": " [\"soup\"]\r\n"});
    let bad = mcp.call(&again(&call, &asking, accept(booking.with("dishes", "soup")))).await;
    assert!(asks(&bad).starts_with("That answer was not accepted: `dishes` is not valid JSON"), "{bad}");
    let mut result = bad;
    for content in [
        booking,
        json!({"answer": r#"{"by": "card", "last_digits": 1234}"#}),
        json!({"voucher": r#"{"text": "10%", "mediaType": "text/plain", "filename": "v"}"#}),
    ] {
        result = mcp.call(&again(&call, &result, accept(content))).await;
    }
    assert_eq!(said(&result), r#"2 2027-02-03 Some(1.10) None ["soup"] 1234 Some("v")"#);
}

#[tokio::test]
async fn a_bad_answer_asks_again_with_the_problem() {
    let (mcp, call) = (served(|server| server).await.2.with_forms(), tool("greet", json!({})));
    let bad = mcp.converse(&call, [accept(json!({"name": "Ann"})), accept(json!({"times": 9}))]).await;
    assert!(asks(&bad).starts_with("That answer was not accepted") && asks(&bad).contains("`times`"), "{bad}");
    assert!(!asks(&bad).contains("/cancel"));
    assert_eq!(said(&mcp.call(&again(&call, &bad, accept(json!({"times": 2})))).await), "hello Ann x2");
}

#[tokio::test]
async fn only_an_accepted_form_that_says_granted_grants_and_as_a_person() {
    let (effects, _, mcp) = served(|server| server).await;
    let (mcp, call) = (mcp.with_forms(), targeted("sign"));
    let asking = mcp.call(&call).await;
    assert_eq!(asks(&asking), r#"May `sign` run with these arguments? {"target":"x"}"#);
    for response in [action("accept"), accept(json!({})), accept(json!({"granted": "true"})), json!("yes")] {
        assert_eq!(form(&mcp.call(&again(&call, &asking, response)).await).0, form(&asking).0);
    }
    for response in [accept(json!({"granted": false})), action("decline").with("content", json!({"granted": true}))] {
        assert!(refused(&mcp.converse(&call, [response]).await).contains("`denied`"));
    }
    let without_forms = Mcp::new(&mcp.client).call(&again(&call, &asking, grant())).await;
    assert_eq!(without_forms["structuredContent"]["unfinished"]["status"], "input_required");
    assert_eq!(effects.words(), [""; 0]);
    assert_eq!(said(&mcp.call(&again(&call, &asking, grant())).await), "signed x");
    assert_eq!(effects.words(), ["sign"]);
}

#[tokio::test]
async fn declining_a_question_cancels_and_dismissing_leaves_it_for_later() {
    let (_, client, mcp) = served_with_auth().await;
    let mcp = mcp.with_forms();
    assert!(refused(&mcp.converse(&tool("greet", json!({})), [action("decline")]).await).contains("canceled"));
    assert_eq!(latest(&client).await.unwrap().state(), "CANCELED");

    let dismissed = mcp.converse(&targeted("wipe"), [action("cancel").with("content", json!({"granted": true}))]).await;
    let task = latest(&client).await.unwrap();
    assert_eq!(task.state(), "INPUT_REQUIRED");
    assert!(said(&dismissed).contains("`continue_task`") && said(&dismissed).contains(task["id"].string()));
    let of_task = json!({"taskId": task["id"]});
    assert_eq!(mcp.call(&tool("check_task", of_task.clone())).await, dismissed);
    assert_eq!(said(&mcp.converse(&tool("continue_task", of_task), [grant()]).await), "wiped x");
}

#[tokio::test]
async fn a_review_shows_its_draft() {
    let (mcp, call) = (served(|server| server).await.2.with_forms(), tool("draft", json!({"text": "tea"})));
    let second = mcp.converse(&call, [accept(json!({"accept": false, "feedback": "coffee"}))]).await;
    assert_eq!(asks(&second), "Please review this draft:\n\ndraft 2: coffee");
    let accepted = mcp.call(&again(&call, &second, accept(json!({"accept": true, "feedback": ""})))).await;
    assert_eq!(said(&accepted), "draft 2: coffee");
}

#[tokio::test]
async fn a_replayed_altered_or_foreign_state_runs_nothing() {
    let (effects, _, mcp) = served_with_auth().await;
    let (mcp, call) = (mcp.with_forms(), targeted("wipe"));
    let (asking, other) = (mcp.call(&call).await, mcp.call(&call).await);
    let (granting, state) = (again(&call, &asking, grant()), asking["requestState"].string());
    let spliced = format!("{}{}", &other["requestState"].string()[..36], &state[36..]);
    for (sender, retry) in [
        (mcp.caller("b"), granting.clone()),
        (mcp.clone(), granting.with("arguments", json!({"target": "y"}))),
        (mcp.clone(), granting.with("name", "sign")),
        (mcp.clone(), granting.with("requestState", spliced)),
        (mcp.clone(), granting.with("requestState", &state[..state.len() - 1])),
        (mcp.clone(), granting.with("requestState", "")),
    ] {
        assert_eq!(sender.rpc("tools/call", retry).await.code(), -32602);
    }
    assert_eq!(effects.words(), [""; 0]);
    for result in join_all((0..8).map(|_| mcp.call(&granting))).await {
        assert_eq!(said(&result), "wiped x");
    }
    assert_eq!(effects.words(), ["wipe"]);
}

#[tokio::test]
async fn a_replayed_answer_does_not_reach_the_next_question() {
    let (mcp, call) = (served(|server| server).await.2.with_forms(), tool("greet", json!({})));
    let first = mcp.call(&call).await;
    let second = mcp.call(&again(&call, &first, accept(json!({"name": "Ann"})))).await;
    for late in [accept(json!({"times": 1})), action("decline")] {
        assert_eq!(mcp.call(&again(&call, &first, late)).await, second);
    }
}

#[tokio::test]
async fn a_transient_skill_is_replayed_and_its_arguments_reach_no_store_or_log() {
    let (mut probe, client) = start(probe().env("RUST_LOG", "trace")).await;
    let (call, mcp) = (tool("unlock", json!({"pin": "PIN-MARKER"})), Mcp::new(&client).with_forms());
    let asking = mcp.call(&call).await;
    assert!(!asking.to_string().contains("MARKER") && !probe.log().contains("MARKER"));
    let mcp = Mcp::new(&probe.restart().await).with_forms();
    assert_eq!(said(&mcp.call(&again(&call, &asking, grant())).await), "unlocked 10");
    for file in [probe.database(), probe.database().with_extension("db-wal"), probe.folder.path().join("log")] {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("MARKER"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_pause_moves_between_sealed_replicas() {
    let database = a2a_tests::postgres::database().await;
    let replica = || start(probe().env("A2A_STORE", &database).env("A2A_SEAL_KEYS", a2a_tests::SEAL_KEYS[0]));
    let ((_first, first), (second_probe, second)) = (replica().await, replica().await);
    let call = targeted("wipe");
    let asking = Mcp::new(&first).with_forms().call(&call).await;
    assert_eq!(said(&Mcp::new(&second).with_forms().call(&again(&call, &asking, grant())).await), "wiped x");
    assert_eq!(second_probe.effect_words(), ["wipe"]);
}

#[tokio::test]
async fn an_approval_that_is_not_flat_is_granted_by_its_json_alone() {
    struct Till;

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Terms {
        #[serde(flatten)]
        payment: Payment,
    }

    #[a2a_agent]
    impl Till {
        /// Asks for a grant with a payment.
        #[skill]
        fn sell(&self) -> Step<bool> {
            TillContinuation::sold().ask("Sell it?")
        }

        #[resume]
        fn sold(&self, #[answer] granted: Approval<Terms>) -> bool {
            matches!(granted.value.payment, Payment::Cash)
        }
    }

    let (mcp, call) = (Mcp::new(&serve(Server::new(Till).mcp()).await.0).with_forms(), tool("sell", json!({})));
    let content = json!({"answer": r#"{"granted": true, "by": "cash"}"#});
    let mixed = mcp.converse(&call, [accept(content.with("granted", false))]).await;
    assert!(asks(&mixed).starts_with("That answer was not accepted"));
    assert_eq!(mcp.call(&again(&call, &mixed, accept(content))).await["structuredContent"], true);
}
