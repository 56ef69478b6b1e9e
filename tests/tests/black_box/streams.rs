//! Snapshot and events give everything once, in order.

use crate::common::*;

#[tokio::test]
async fn a_stream_a_blocking_reply_and_a_get_hold_the_same_artifact() {
    let (_probe, client) = started().await;
    let events = client.stream(chunks(2000, 0)).await.rest().await;
    let updates: Vec<_> = events.iter().filter_map(|event| event.get("artifactUpdate")).collect();
    assert_eq!((updates.len(), folded(&events, "chunks")), (2000, all_chunks(2000)));
    assert_eq!(
        (&updates[0]["append"], &updates[1998]["lastChunk"], &updates[1999]["lastChunk"]),
        (&json!(false), &json!(false), &json!(true))
    );
    let whole = json!([{"artifactId": "chunks", "name": "chunks", "parts": [{"text": all_chunks(2000)}]}]);
    assert_eq!(client.get(&events[0]["task"]).await["artifacts"], whole);
    assert_eq!(client.send(chunks(2000, 0)).await["artifacts"], whole);
}

#[tokio::test]
async fn work_goes_on_without_its_connection_and_a_subscriber_misses_nothing() {
    let (_probe, client) = started().await;
    let mut events = client.stream(chunks(400, 5)).await;
    let task = events.next().await.unwrap()["task"].take();
    while events.next().await.unwrap()["artifactUpdate"]["artifact"]["parts"][0]["text"] != chunk(10) {}
    drop(events);
    let events = client.subscribe(&task).await.rest().await;
    assert_eq!(
        (folded(&events, "chunks"), events.last().unwrap()["statusUpdate"].state()),
        (all_chunks(400), "COMPLETED")
    );
}

#[tokio::test]
async fn a_reader_that_does_not_read_holds_up_nobody() {
    let (probe, client) = started().await;
    let first = chunks(50_000, 0).with("contextId", &client.send(text("for a context")).await["contextId"]);
    // The retry follows the same task, even if that has ended by now.
    let (mut stalled, mut reading) = (client.stream(first.clone()).await, client.stream(first).await);
    assert_eq!(folded(&reading.rest().await, "chunks"), all_chunks(50_000));
    assert_eq!(folded(&stalled.rest().await, "chunks"), all_chunks(50_000));
    assert!(!cfg!(target_os = "linux") || probe.memory("VmHWM") < 128 << 20);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "is slow in a debug build"]
async fn a_stream_opens_on_a_long_task_without_holding_its_whole_log() {
    let (mut probe, client) = started_with_auth().await;
    let first = chunks(300_000, 0);
    client.caller("a").send(first.clone()).await;
    let events = probe.restart().await.caller("a").stream(first).await.rest().await;
    assert!(folded(&events, "chunks") == all_chunks(300_000) && probe.memory("VmHWM") < 80 << 20);
}

#[tokio::test]
async fn no_event_is_ahead_of_the_store() {
    let (_probe, client) = started().await;
    for _ in 0..30 {
        let mut events = client.stream(chunks(3, 0)).await;
        let task = events.next().await.unwrap()["task"].take();
        while let Some(event) = events.next().await {
            let stored = client.get(&task).await;
            if let Some(update) = event.get("statusUpdate") {
                assert!(update.state() == "WORKING" || stored.state() == update.state());
            } else {
                assert!(folded(&[json!({"task": stored})], "chunks").contains(&folded(&[event], "chunks")));
            }
        }
    }
}

#[tokio::test]
async fn a_sends_stream_closes_at_a_pause_and_a_subscription_does_not() {
    let (_probe, client) = started().await;
    let events = client.stream(call("greet")).await.rest().await;
    let task = &events[0]["task"];
    assert_eq!(events.last().unwrap()["statusUpdate"].continuation()["tool"], "greet_name");
    let mut subscription = client.subscribe(task).await;
    assert_eq!(subscription.next().await.unwrap()["task"].state(), "INPUT_REQUIRED");
    assert_eq!(client.stream(text("Ann").to(task)).await.rest().await[0]["task"].state(), "WORKING");
    client.answer(task, "2").await;
    let events = subscription.rest().await;
    let mut states: Vec<_> = events.iter().filter_map(|event| Some(event.get("statusUpdate")?.state())).collect();
    states.dedup();
    assert_eq!(
        (states, folded(&events, "output")),
        (vec!["WORKING", "INPUT_REQUIRED", "WORKING", "COMPLETED"], "hello Ann x2".into())
    );
}

#[tokio::test]
async fn a_stream_carries_each_item_of_evidence_and_then_the_whole_metadata() {
    let (_probe, client) = started().await;
    let gate = client.send(targeting("wipe")).await;
    let events = client.stream(text("yes").to(&gate)).await.rest().await;
    let (last, earlier) = events.split_last().unwrap();
    let carried = earlier.iter().filter_map(|event| event["statusUpdate"]["metadata"].get("evidence"));
    let whole = client.get(&gate).await["metadata"].take();
    assert_eq!(
        events[0]["task"]["metadata"]["evidence"].items().iter().chain(carried).cloned().collect::<Value>(),
        whole["evidence"]
    );
    assert_eq!(last["statusUpdate"]["metadata"], whole);
    let effect = &gate.continuation()["effectId"];
    assert_eq!(
        whole["evidence"][3],
        json!({"seq": 4, "step": "wipe", "stage": "run", "outcome": "ok", "effectId": effect})
    );
}

#[tokio::test]
async fn a_silent_stream_sends_comments_and_tells_proxies_not_to_buffer() {
    let (_probe, client) = started().await;
    let mut events = client.subscribe(&client.send(call("greet")).await).await;
    let headers = events.response.headers();
    assert_eq!([&headers["cache-control"], &headers["x-accel-buffering"]], ["no-cache", "no"]);
    let first = events.frame().await.unwrap();
    assert!(first.starts_with("data: ") && !first.contains('\n'));
    assert!(events.frame().await.unwrap().starts_with(':'));
}
