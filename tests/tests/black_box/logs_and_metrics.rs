//! What the server's log and its metrics say of its work.

use crate::common::*;

/// Does one of each thing that is logged. All that the caller says has `SAID` in it.
async fn work(client: &Client) -> Vec<Value> {
    let (owner, secret) = (client.caller("a"), |id| skill(id, json!({"target": "SAID"})).with("contextId", "SAID"));
    let (granted, denied, canceled) =
        (owner.send(secret("release")).await, owner.send(secret("wipe")).await, owner.send(secret("wipe")).await);
    client.caller("c").answer(&granted, "yes").await;
    owner.until(&granted, "COMPLETED").await;
    owner.send(data(json!({"granted": false, "reason": "SAID"})).to(&denied)).await;
    client.caller("o").on("CancelTask", &canceled).await;
    waiting(&owner, skill("shipment", json!({"key": "SAID"}))).await;
    owner.send(secret("sign")).await;
    let retried = owner.send(skill("flaky", json!({"failures": 1}))).await;
    owner.try_send(skill("add", json!({"a": "SAID"}))).await;
    owner.rpc("SAID", json!({})).await;
    client.try_send(text("SAID")).await;
    vec![granted, denied, canceled, retried]
}

#[tokio::test]
async fn each_pause_decision_retry_cancel_and_failure_has_one_line_with_ids_and_no_payload() {
    let (probe, client) = start(probe().env("PROBE_AUTH", 1).env("RUST_LOG", "debug")).await;
    let (tasks, log) = (work(&client).await, probe.log());
    let assert_lines = |task: &Value, expected: &[&str]| {
        let effect = task["metadata"]["evidence"][0]["effectId"].string();
        let ids = format!(" task={} effect={effect} ", task["id"].string());
        let lines = log.lines().filter_map(|line| line.split_once("engine::log: ")).map(|(_, line)| line);
        let lines: Vec<_> =
            lines.filter(|line| line.contains(task["id"].string())).map(|line| line.replace(&ids, ": ")).collect();
        assert_eq!(lines.iter().map(|line| line.split(" at=").next().unwrap()).collect::<Vec<_>>(), expected);
    };
    let wipe_paused = r#"the task paused: method="wipe" kind="approval""#;
    assert_lines(
        &tasks[0],
        &[
            r#"the task paused: method="release" kind="approval" scope="approve""#,
            r#"a pause was decided: method="release" decision="granted" by="c""#,
        ],
    );
    assert_lines(
        &tasks[1],
        &[
            wipe_paused,
            r#"a pause was decided: method="wipe" decision="denied" by="a""#,
            r#"the task failed: skill="wipe" code="denied""#,
        ],
    );
    assert_lines(&tasks[2], &[wipe_paused, r#"the task was canceled: skill="wipe" by="o""#]);
    assert_lines(&tasks[3], &[r#"the step will be tried again: method="flaky" failures=1"#]);
    for request in
        [r#"operation="SendMessage" outcome="INVALID_PARAMS""#, r#"operation="unknown" outcome="UNAUTHENTICATED""#]
    {
        assert_eq!(log.lines().filter(|line| line.contains("DEBUG") && line.contains(request)).count(), 1, "{request}");
    }
    assert!(!log.contains("SAID"), "{log}");
}

#[tokio::test]
async fn the_metrics_count_each_sort_of_work_and_no_label_comes_from_a_caller() {
    let (_probe, client) = start(probe().env("PROBE_AUTH", 1).env("PROBE_PUSH", 1)).await;
    let tasks = work(&client).await;
    let refusing =
        a2a_tests::serve_router(axum::Router::new().fallback(async || axum::http::StatusCode::BAD_GATEWAY)).await;
    let configuration = json!({"taskPushNotificationConfig": {"url": format!("{refusing}/SAID")}});
    client.caller("a").result("SendMessage", json!({"message": text("SAID"), "configuration": configuration})).await;
    let scrape =
        async || client.fetch("/metrics").await.text().await.unwrap().replace(r#",agent="probe""#, "").replace('"', "");
    let has_backlog = |metrics: &String| metrics.contains("a2a_push_backlog{agent=probe} 1");
    let metrics = eventually("a census", async || Some(scrape().await).filter(has_backlog)).await;
    for line in [
        "a2a_calls_total{skill=release,outcome=completed} 1",
        "a2a_calls_total{skill=wipe,outcome=rejected} 1",
        "a2a_call_duration_seconds_count{skill=wipe,outcome=canceled} 1",
        "a2a_steps_total{skill=flaky,method=flaky,outcome=error} 1",
        "a2a_step_duration_seconds_count{skill=flaky,method=flaky,outcome=ok} 1",
        "a2a_requests_total{operation=CancelTask,outcome=OK} 1",
        "a2a_refusals_total{reason=UNAUTHENTICATED} 1",
        "a2a_refusals_total{reason=METHOD_NOT_FOUND} 1",
        "a2a_tasks_waiting{kind=approval} 1",
        "a2a_tasks_waiting{kind=signal} 1",
        "a2a_tasks_waiting{kind=retry} 0",
        "a2a_timer_lateness_seconds_count{agent=probe} 1",
        "a2a_clean_ups_owed{agent=probe} 0",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in {metrics}");
    }
    assert!(metrics.contains("a2a_store_duration_seconds_count{operation=write,outcome=ok}"));
    assert!(!metrics.contains("SAID") && !metrics.contains(tasks[0]["id"].string()));
}
