//! `ListTasks`.

use crate::common::*;

fn ids(page: &Value) -> Vec<Value> {
    page["tasks"].items().iter().map(|task| task["id"].clone()).collect()
}

#[tokio::test]
async fn pages_give_every_task_once_with_the_latest_first() {
    let (_probe, client) = started_with_auth().await;
    let (client, mut made) = (client.caller("a"), Vec::new());
    let oldest = client.send(call("greet")).await;
    for _ in 0..6 {
        made.insert(0, client.send(text("x")).await["id"].take());
    }
    made.insert(0, client.answer(&oldest, "Ann").await["id"].take());
    let (mut listed, mut token) = (Vec::new(), json!(""));
    for expected in [3, 3, 1] {
        let mut page = client.result("ListTasks", json!({"pageSize": 3, "pageToken": token})).await;
        assert_eq!((ids(&page).len(), &page["totalSize"], &page["pageSize"]), (expected, &json!(7), &json!(3)));
        listed.extend(ids(&page));
        token = page["nextPageToken"].take();
    }
    assert_eq!((listed, token), (made, json!("")));
}

#[tokio::test]
async fn filters_narrow_the_list_and_artifacts_come_only_on_request() {
    let (_probe, client) = started_with_auth().await;
    let client = client.caller("a");
    let (old, paused) = (client.send(chunks(500, 0)).await, client.send(call("greet").with("contextId", "mine")).await);
    let new = client.send(sleep(2).with("contextId", "mine")).await;
    let list = async |params| client.result("ListTasks", params).await;
    assert_eq!(ids(&list(json!({"contextId": "mine"})).await), [new["id"].clone(), paused["id"].clone()]);
    assert_eq!(list(json!({"status": "TASK_STATE_INPUT_REQUIRED"})).await["tasks"], json!([paused]));
    assert_eq!(ids(&list(json!({"statusTimestampAfter": new["status"]["timestamp"]})).await), [new["id"].clone()]);
    let (brief, full) = (list(json!({})).await, list(json!({"includeArtifacts": true})).await);
    assert_eq!((brief["tasks"][2].get("artifacts"), &brief["tasks"][2]["metadata"]), (None, &old["metadata"]));
    assert_eq!(full["tasks"][2], old);
}

#[tokio::test]
async fn an_anonymous_caller_lists_only_a_context_that_the_server_issued() {
    let (mut probe, client) = started().await;
    let issued = client.send(text("x")).await;
    client.send(text("x").with("contextId", "guessable")).await;
    let client = probe.restart().await;
    for params in [json!({}), json!({"contextId": "guessable"}), json!({"status": "TASK_STATE_COMPLETED"})] {
        assert_eq!(
            client.result("ListTasks", params).await,
            json!({"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0})
        );
    }
    assert_eq!(
        ids(&client.result("ListTasks", json!({"contextId": issued["contextId"]})).await),
        [issued["id"].clone()]
    );
}

#[tokio::test]
async fn a_bad_parameter_is_named() {
    let (_probe, client) = started().await;
    for (field, wrong) in [
        ("pageSize", json!(0)),
        ("pageSize", json!(101)),
        ("pageToken", json!("x")),
        ("status", json!("done")),
        ("statusTimestampAfter", json!("today")),
        ("tenant", json!("t")),
    ] {
        assert_eq!(client.rpc("ListTasks", json!({field: wrong})).await.fields(), [field]);
    }
    assert_eq!(client.result("ListTasks", json!({"pageSize": 100})).await["pageSize"], 100);
}
