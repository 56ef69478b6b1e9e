//! The host's handle.

use crate::common::*;
use a2a_runtime::Happening;
use a2a_runtime::contract::Who;
use a2a_runtime::protocol::{ErrorKind, ListRequest, Outcome, TaskState};

const GRANT: Decision = Decision { granted: true, reason: None };

#[tokio::test]
async fn the_host_hears_of_a_pause_and_grants_what_no_caller_can() {
    let (client, handle) = serve(Server::new(Probe::default())).await;
    let mut follower = handle.follow();
    let gate = client.send(targeting("release")).await;
    assert_refused(&gate, &client.answer(&gate, "yes").await, "nobody grants their own");
    assert!(
        matches!(follower.next().await, Some(Happening::Evidence { evidence, .. }) if evidence.outcome == Outcome::Paused)
    );
    let Some(Happening::Paused { pause, who, .. }) = follower.next().await else { panic!("no pause") };
    assert_eq!((pause.task_id.as_str(), who), (gate["id"].string(), Who::Scope("approve".into())));
    assert_eq!(handle.answer(&pause, "perhaps").await.unwrap_err().kind, ErrorKind::InvalidParams);
    assert_eq!(handle.answer(&pause, GRANT).await.unwrap().status.state, TaskState::Completed);
    assert_eq!(client.get(&gate).await.evidence()[1], "approval ok by host");
    handle.shut_down().await;
    let mut rest = Vec::new();
    while let Some(Happening::Evidence { evidence, .. }) = follower.next().await {
        rest.push(evidence.outcome);
    }
    assert_eq!(rest, [Outcome::Ok, Outcome::Started, Outcome::Ok]);
}

#[tokio::test]
async fn the_host_hears_of_every_ending() {
    let (_, client, handle) = with_handle(|server| server.pause_ttl(HOUR)).await;
    let (mut follower, mut endings) = (handle.follow(), Vec::new());
    for message in [text("hi"), skill("fail", json!({"how": "public"})), text(r#"{"skill": "add"}"#), call("greet")] {
        client.send(message).await;
    }
    handle.advance(HOUR).await.unwrap();
    handle.shut_down().await;
    while let Some(happening) = follower.next().await {
        if let Happening::Ended { state, failure, .. } = happening {
            endings.push(format!("{state:?} {}", failure.map(|failure| failure.code).unwrap_or_default()));
        }
    }
    assert_eq!(endings, ["Completed ", "Failed refused", "Rejected invalid_input", "Canceled "]);
}

#[tokio::test]
async fn the_host_lists_answers_and_cancels_any_callers_tasks() {
    let (client, handle) = serve(Server::new(Probe::default()).authenticator(tokens())).await;
    client.caller("a").send(text("done")).await;
    let (greeting, signing) =
        (client.caller("a").send(call("greet")).await, client.caller("b").send(targeting("sign")).await);
    assert_eq!(handle.list(ListRequest::default()).await.unwrap().total_size, 3);
    let waiting =
        handle.list(ListRequest { status: TaskState::InputRequired, ..ListRequest::default() }).await.unwrap().tasks;
    let (sign, name) = (waiting[0].pause().unwrap(), waiting[1].pause().unwrap());
    handle.answer(&sign, GRANT).await.unwrap();
    assert_eq!(client.caller("b").get(&signing).await.output(), "signed x");
    assert_eq!(handle.answer(&name, "Ann").await.unwrap().pause().unwrap().method, "greet_times");
    assert!(handle.answer(&name, 2).await.is_err(), "an answer to a pause that is over must not go to the next");
    handle.cancel(&name.task_id).await.unwrap();
    assert_eq!(client.caller("a").get(&greeting).await.state(), "CANCELED");
}

#[tokio::test]
async fn the_handle_of_a_server_that_did_not_start_says_so() {
    let server = Server::new(Probe::default()).store_url("nowhere");
    let handle = server.handle();
    assert!(server.router().await.is_err());
    assert_eq!(handle.get("x").await.unwrap_err().kind, ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_step_goes_on_while_the_host_does_not_poll_its_answer() {
    let (client, handle) = serve(Server::new(Probe::default())).await;
    let gate = client.send(targeting("wipe")).await;
    let pause = handle.get(gate["id"].string()).await.unwrap().pause().unwrap();
    let mut answer = std::pin::pin!(handle.answer(&pause, GRANT));
    assert!(futures_util::FutureExt::now_or_never(answer.as_mut()).is_none());
    assert_eq!(client.until(&gate, "COMPLETED").await.output(), "wiped x");
    assert_eq!(answer.await.unwrap().status.state, TaskState::Completed);
}

#[tokio::test]
async fn the_hosts_answer_returns_once_the_task_waits() {
    struct Slow;

    #[a2a_agent]
    impl Slow {
        /// Waits once it is approved.
        #[skill(approval = caller)]
        fn wait(&self) -> Step<()> {
            SlowContinuation::woke().after(HOUR)
        }

        #[resume]
        fn woke(&self) {}
    }

    let (client, handle) = serve(Server::new(Slow)).await;
    let pause = handle.get(client.send(call("wait")).await["id"].string()).await.unwrap().pause().unwrap();
    assert_eq!(json!(handle.answer(&pause, GRANT).await.unwrap()).wait()["kind"], "time");
}
