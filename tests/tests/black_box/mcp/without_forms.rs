//! A client with no elicitation gets a question as the result, and answers with a tool.

use super::common::*;

fn answering(asked: &Value, answer: Value) -> Value {
    let facts = &asked["structuredContent"]["unfinished"];
    assert!(said(asked).contains(facts["pauseId"].string()) && asked["isError"] == false, "{asked}");
    tool("answer", json!({"taskId": facts["taskId"], "pauseId": facts["pauseId"], "answer": answer}))
}

#[tokio::test]
async fn each_answer_names_its_pause() {
    let (_, _, mcp) = served(|server| server).await;
    let first = mcp.call(&tool("greet", json!({}))).await;
    assert!(said(&first).contains("What is your name?") && said(&first).contains(r#""required":["name"]"#));
    let second = mcp.call(&answering(&first, json!({"name": "Ann"}))).await;
    assert!(refused(&mcp.call(&answering(&first, json!({"times": 1}))).await).contains("pauseId"));
    let bad = mcp.call(&answering(&second, json!({"times": 9}))).await;
    assert!(said(&bad).contains("That answer was not accepted"));
    assert_eq!(said(&mcp.call(&answering(&bad, json!(2))).await), "hello Ann x2");
}

#[tokio::test]
async fn an_object_that_is_written_as_a_string_is_never_taken_for_text() {
    let (_, _, mcp) = served(|server| server).await;
    let first = mcp.call(&tool("greet", json!({}))).await;
    assert!(refused(&mcp.call(&answering(&first, json!(r#"{"name": "Ann"}"#))).await).contains("the object itself"));
    let second = mcp.call(&answering(&first, json!("Ann"))).await;
    assert_eq!(said(&mcp.call(&answering(&second, json!(1))).await), "hello Ann x1");
}

#[tokio::test]
async fn the_tool_grants_for_the_caller_and_never_for_a_person() {
    let (effects, _, mcp) = served(|server| server).await;
    let (wipe, sign) = (mcp.call(&targeted("wipe")).await, mcp.call(&targeted("sign")).await);
    assert!(said(&mcp.call(&answering(&sign, json!({"granted": true}))).await).contains("not marked as a person's"));
    assert!(refused(&mcp.call(&answering(&sign, json!(" /Cancel"))).await).contains("canceled"));
    let granting = answering(&wipe, json!({"granted": true}));
    assert!(refused(&mcp.with_forms().call(&granting).await).contains("only its user answers"));
    assert_eq!(effects.words(), [""; 0]);
    assert_eq!(said(&mcp.call(&granting).await), "wiped x");
}

#[tokio::test]
async fn a_transient_skill_needs_its_arguments_again() {
    let (_, _, mcp) = served(|server| server).await;
    let mut granting = answering(&mcp.call(&tool("unlock", json!({"pin": "1234"}))).await, json!({"granted": true}));
    assert!(refused(&mcp.call(&granting).await).contains("`arguments`"));
    granting["arguments"]["arguments"] = json!({"pin": "9999"});
    assert!(refused(&mcp.call(&granting).await).contains("differs"));
    granting["arguments"]["arguments"] = json!({"pin": "1234"});
    assert_eq!(said(&mcp.call(&granting).await), "unlocked 4");
}

#[tokio::test]
async fn a_budget_holds() {
    struct Metered;

    #[a2a_agent]
    impl Metered {
        /// Costs something.
        #[skill(cost = 1)]
        fn spend(&self) -> u8 {
            1
        }
    }

    let mcp = Mcp::new(&serve(Server::new(Metered).budget(a2a_runtime::Allowance::new(1)).mcp()).await.0);
    let call = tool("spend", json!({}));
    assert_eq!(mcp.call(&call).await["structuredContent"], 1);
    assert_eq!(mcp.call(&call).await["structuredContent"]["unfinished"]["status"], "input_required");
    let again = mcp.with_forms().converse(&call, [accept(json!({}))]).await;
    assert_eq!(form(&again).1["requestedSchema"]["properties"], json!({}));
}
