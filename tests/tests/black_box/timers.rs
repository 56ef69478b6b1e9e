//! Tasks that wait for a time, and pauses with a deadline.

use crate::common::*;
use a2a_runtime::Limits;
use a2a_runtime::protocol::ErrorKind;
use std::time::SystemTime;

pub fn later(ms: u32) -> Value {
    skill("later", json!({"ms": ms}))
}

#[tokio::test]
async fn a_waiting_task_is_working_takes_no_message_and_keeps_no_step_busy() {
    let (effects, client, handle) = with_handle(|server| server).await;
    let task = waiting(&client, later(3_600_000)).await;
    handle.advance(HOUR - Duration::from_millis(1)).await.unwrap();
    assert_eq!((task.state(), task.wait()["kind"].string()), ("WORKING", "time"));
    assert_eq!(task.says(), format!("Waiting until {}.", task.wait()["until"].string()));
    assert_eq!(client.try_send(text("hurry").to(&task)).await.code(), -32004);
    assert_eq!(body(client.fetch("/ping").await).await["status"], "Healthy");
    assert_eq!(client.get(&task).await, task);
    handle.advance(Duration::from_millis(1)).await.unwrap();
    let done = client.get(&task).await;
    assert_eq!((done.output(), done["history"].items().len(), effects.words()), ("woke", 1, vec!["later".into()]));
}

#[tokio::test]
async fn a_blocking_call_and_a_stream_wait_on_through_a_wait() {
    let (_process, client) = started().await;
    assert_eq!(client.send(later(20)).await.output(), "woke");
    assert_eq!(client.send(skill("steps", json!({"count": 3}))).await.output(), "3 steps");
    let events = client.stream(later(20)).await.rest().await;
    assert_eq!(events.iter().filter(|event| event["statusUpdate"].wait().is_object()).count(), 1);
    assert_eq!(folded(&events, "output"), "woke");
}

#[tokio::test]
async fn a_canceled_wait_never_goes_on() {
    let (effects, client, handle) = with_handle(|server| server).await;
    let task = waiting(&client, later(1000)).await;
    assert_eq!(client.on("CancelTask", &task).await["result"].state(), "CANCELED");
    handle.advance(HOUR).await.unwrap();
    assert_eq!(effects.effects(), []);
}

#[tokio::test]
async fn a_timer_survives_a_kill() {
    let (mut process, client) = started().await;
    let task = waiting(&client, later(1500)).await;
    assert_eq!(process.restart().await.until(&task, "COMPLETED").await.output(), "woke");
    assert_eq!(process.effect_words(), ["later"]);
}

#[tokio::test]
async fn a_shutdown_leaves_the_next_of_a_row_of_steps_for_the_next_start() {
    let (mut process, client) = started().await;
    let task = client.start(skill("steps", json!({"count": u32::MAX}))).await;
    process.signal("TERM");
    process.exit().await;
    let client = process.start().await;
    let stopped_at = client.get(&task).await["status"]["timestamp"].clone();
    let has_moved = async || Some(client.get(&task).await).filter(|now| now["status"]["timestamp"] != stopped_at);
    assert_eq!(eventually("the next step", has_moved).await.state(), "WORKING");
    assert_eq!(client.on("CancelTask", &task).await["result"].state(), "CANCELED");
}

#[tokio::test]
async fn timers_that_are_due_at_once_all_fire_once_and_leave_room_for_callers() {
    let limits = Limits { running_steps: 4, ..Limits::default() };
    let (effects, client, handle) = with_handle(|server| server.limits(limits)).await;
    for _ in 0..300 {
        waiting(&client, later(1000)).await;
    }
    let mut burst = std::pin::pin!(tokio::spawn(async move { handle.advance(SECOND).await }));
    while !burst.is_finished() {
        assert_eq!(client.send(text("still here")).await.output(), "still here");
    }
    burst.as_mut().await.unwrap().unwrap();
    assert_eq!(effects.effects().len(), 300);
}

#[tokio::test]
async fn exactly_one_of_an_answer_and_a_deadline_goes_on_and_a_late_grant_must_name_its_pause() {
    let (effects, client, handle) = with_handle(|server| server.pause_ttl(HOUR)).await;
    let remind = || client.send(skill("remind", json!({"ms": 7_200_000})));
    let (answered, reminded) = (remind().await, remind().await);
    handle.advance(2 * HOUR - SECOND).await.unwrap();
    assert_eq!(client.answer(&answered, "yes").await.output(), "granted");
    handle.advance(SECOND).await.unwrap();
    let again = client.get(&reminded).await;
    assert!(again.says().starts_with("This is a reminder."));
    assert_eq!(effects.words(), ["remind"]);
    assert_refused(&again, &client.answer(&reminded, "yes").await, "name this question");
    assert_eq!(client.send(bound(&reminded, json!({"granted": true}))).await.state(), "INPUT_REQUIRED");
    assert_eq!(client.send(bound(&again, json!({"granted": true}))).await.output(), "granted");
}

struct Poller;

#[a2a_agent]
impl Poller {
    /// Looks each hour, until so many have passed.
    #[skill]
    fn poll(&self, cx: &Context, hours: u32) -> Step<u32> {
        PollerContinuation::look(cx.started_at() + hours * HOUR, 0).now()
    }

    #[resume(idempotent)]
    async fn look(&self, cx: &Context, until: SystemTime, looks: u32) -> Step<u32> {
        cx.progress("Looking.").await;
        if cx.started_at() >= until {
            return Step::done(looks);
        }
        PollerContinuation::look(until, looks + 1).with_status(format!("Look {looks}.")).at(cx.started_at() + HOUR)
    }
}

#[tokio::test]
async fn a_loop_that_polls_for_months_does_not_grow_and_can_still_be_followed() {
    let limits = Limits { artifact_bytes: 3000, ..Limits::default() };
    let (client, handle) = serve(Server::new(Poller).clock(ManualClock::new()).limits(limits)).await;
    let task = waiting(&client, skill("poll", json!({"hours": 1500}))).await;
    handle.advance(200 * HOUR).await.unwrap();
    let (early, mut following) = (client.get(&task).await, client.subscribe(&task).await);
    handle.advance(1000 * HOUR).await.unwrap();
    let late = client.get(&task).await;
    assert_eq!(
        (late.says(), &late["metadata"], &late["history"]),
        ("Look 1200.", &early["metadata"], &early["history"])
    );
    while following.next().await.unwrap()["statusUpdate"]["status"] != late["status"] {}
    handle.advance(300 * HOUR).await.unwrap();
    assert_eq!(client.get(&task).await.output().trim(), "1500");
}

#[tokio::test]
async fn only_a_manual_clock_can_be_moved() {
    let (_, handle) = serve(Server::new(Poller)).await;
    assert_eq!(handle.advance(HOUR).await.unwrap_err().kind, ErrorKind::Unsupported);
}
