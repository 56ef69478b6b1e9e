//! Tasks that wait for an event.

use crate::common::*;
use a2a_runtime::Limits;
use a2a_runtime::protocol::ErrorKind;

pub fn shipment(key: &str, deadline_ms: Option<u32>) -> Value {
    skill("shipment", json!({"key": key, "deadline_ms": deadline_ms}))
}

pub async fn post_signal(client: &Client, key: &str, value: &str) {
    assert_eq!(client.post(&format!("/signals/{key}"), json!(value)).await.status(), 204);
}

async fn set(handle: &Handle, key: &str, value: &str) -> Result<bool, ErrorKind> {
    handle.signal(Signal::new(key), value).await.map_err(|error| error.kind)
}

#[tokio::test]
async fn every_task_goes_on_with_the_first_value_whether_it_waited_before_or_after() {
    let (effects, client, handle) = with_handle(|server| server).await;
    let mut early = Vec::new();
    for _ in 0..150 {
        early.push(waiting(&client, shipment("secret-key", None)).await);
    }
    let other = waiting(&client, shipment("Secret-key", None)).await;
    assert!(!other["status"].to_string().contains("ecret-key"));
    assert_eq!(
        [set(&handle, "secret-key", "first").await, set(&handle, "secret-key", "second").await],
        [Ok(true), Ok(false)]
    );
    assert_eq!(client.send(shipment("secret-key", None)).await.output(), "first");
    handle.idle().await.unwrap();
    for task in &early {
        assert_eq!(client.get(task).await.output(), "first");
    }
    assert_eq!((client.get(&other).await, effects.effects().len()), (other, 151));
}

#[tokio::test]
async fn a_signal_and_a_wait_that_race_always_meet() {
    let (process, client) = started().await;
    let race = async |round: u32| {
        let key = format!("key-{round}");
        let (task, ()) = tokio::join!(client.send(shipment(&key, None)), post_signal(&client, &key, &key));
        assert_eq!(task.output(), key);
    };
    join_all((0..100).map(race)).await;
    assert_eq!(process.effects().len(), 100);
}

#[tokio::test]
async fn a_signal_and_a_wait_survive_a_kill() {
    let (mut process, client) = started().await;
    let task = waiting(&client, shipment("late", None)).await;
    post_signal(&client, "early", "kept").await;
    let client = process.restart().await;
    post_signal(&client, "late", "heard").await;
    assert_eq!(client.until(&task, "COMPLETED").await.output(), "heard");
    assert_eq!(client.send(shipment("early", None)).await.output(), "kept");
}

#[tokio::test]
async fn a_wait_ends_at_its_deadline_even_past_the_pause_ttl_or_else_at_that() {
    let (effects, client, handle) = with_handle(|server| server.pause_ttl(HOUR)).await;
    let (open, bounded) =
        (waiting(&client, shipment("k", None)).await, waiting(&client, shipment("k", Some(7_200_000))).await);
    let expiry = |task: &Value| task["status"]["message"]["metadata"]["expiresAt"].string().to_owned();
    assert!(expiry(&open) < expiry(&bounded));
    handle.advance(HOUR).await.unwrap();
    assert_eq!((client.get(&open).await.state(), client.get(&bounded).await.state()), ("CANCELED", "WORKING"));
    handle.advance(HOUR).await.unwrap();
    set(&handle, "k", "too late").await.unwrap();
    handle.idle().await.unwrap();
    assert_eq!((client.get(&bounded).await.output(), effects.effects()), ("gave up", vec![]));
}

#[tokio::test]
async fn signals_are_bounded_in_size_and_number_and_kept_for_the_pause_ttl() {
    let limits = Limits { signals: 40, signal_bytes: 10, ..Limits::default() };
    let (_, client, handle) = with_handle(|server| server.limits(limits).pause_ttl(HOUR)).await;
    assert_eq!(set(&handle, "large", "123456789").await, Err(ErrorKind::TooLarge));
    for key in [String::new(), "k".repeat(1001)] {
        assert_eq!(set(&handle, &key, "").await, Err(ErrorKind::InvalidParams));
        assert_eq!(client.send(shipment(&key, None)).await.failure(), "internal");
    }
    for _ in 0..2 {
        let keys: Vec<_> = (0..40).map(|key| key.to_string()).collect();
        assert_eq!(join_all(keys.iter().map(|key| set(&handle, key, "12345678"))).await, [Ok(true); 40]);
        handle.advance(HOUR - SECOND).await.unwrap();
        assert_eq!([set(&handle, "0", "").await, set(&handle, "40", "").await], [Ok(false), Err(ErrorKind::OverQuota)]);
        handle.advance(SECOND).await.unwrap();
    }
}

#[tokio::test]
async fn a_value_of_another_type_runs_nothing_and_the_deadline_still_holds() {
    let (_, client, handle) = with_handle(|server| server).await;
    let task = waiting(&client, shipment("k", Some(1000))).await;
    handle.signal(Signal::new("k"), 7).await.unwrap();
    handle.idle().await.unwrap();
    assert_eq!(client.get(&task).await, task);
    handle.advance(SECOND).await.unwrap();
    assert_eq!(client.get(&task).await.output(), "gave up");
}
