//! The generated client, in process and over HTTP.

use a2a_runtime::client::{CallError, Connection};
use a2a_runtime::prelude::*;
use a2a_runtime::protocol::{ErrorKind, Event, PauseKind, TaskState};
use a2a_tests::probe::tokens;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct WriteOnly(u8);

#[derive(Debug, thiserror::Error, SkillError)]
enum Fault {
    #[error("Plain.")]
    Plain,
    #[error("One.")]
    One(Option<u8>),
    #[error("Two.")]
    #[skill_error(rejected, code = "pair")]
    Two(u8, String),
    #[error("Named.")]
    Named { r#type: u8 },
    #[error("Opaque.")]
    Opaque(WriteOnly),
    #[error(transparent)]
    #[skill_error(internal)]
    Other(#[from] anyhow::Error),
}

struct Desk;

#[a2a_agent(client)]
impl Desk {
    /// Fails in the chosen way.
    #[skill]
    fn fail(&self, #[schemars(range(max = 5))] how: usize) -> Result<(), Fault> {
        let (two, opaque) = (Fault::Two(2, "b".into()), Fault::Opaque(WriteOnly(4)));
        let secret = anyhow::anyhow!("secret").into();
        Err(vec![Fault::Plain, Fault::One(None), two, Fault::Named { r#type: 3 }, opaque, secret].remove(how))
    }

    /// Says what it was sent.
    #[skill(accepts = ["text/csv"], id = "who-am-i")]
    async fn inspect(&self, cx: &Context) -> anyhow::Result<serde_json::Value> {
        let earlier = cx.referenced_tasks().await?.len();
        Ok(json!([cx.caller().id(), cx.context_id(), cx.files().count(), cx.metadata()["trace"], earlier]))
    }

    /// Counts aloud.
    #[skill]
    async fn count(&self, cx: &Context, to: u8) -> u8 {
        for number in 1..=to {
            cx.preview(number.to_string()).await;
        }
        to
    }

    /// Previews a result that it does not have.
    #[skill]
    async fn mutter(&self, cx: &Context) {
        cx.preview("Hm.").await;
    }

    /// Replies directly.
    #[skill]
    fn hours(&self, _scale: f64) -> Reply {
        Reply::new("Nine to five.")
    }

    /// Signs once a person approves.
    #[skill(approval = person)]
    fn sign(&self) -> anyhow::Result<&'static str> {
        Ok("signed")
    }

    /// Releases once an approver agrees.
    #[skill(approval = scope("approve"))]
    fn release(&self) -> Step<u8> {
        DeskContinuation::signed_in().authorize("Sign in.")
    }

    /// Asks for a number.
    #[skill]
    fn ask(&self) -> Step<u8> {
        DeskContinuation::numbered().ask("Which number?")
    }

    #[resume]
    fn signed_in(&self, #[answer] _nothing: ()) -> u8 {
        1
    }

    #[resume]
    fn numbered(&self, #[answer] number: u8) -> Result<Step<u8>, Fault> {
        if number == 0 { Err(Fault::Plain) } else { Ok(DeskContinuation::numbered().review(number)) }
    }
}

/// Runs each test in process and over HTTP. The connection has no credentials yet.
macro_rules! both_ways {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test]
            async fn in_process() -> Result<(), BoxError> {
                $test(Connection::in_process_with(Desk, |server| server.authenticator(tokens())).await?).await
            }

            #[tokio::test]
            async fn over_http() -> Result<(), BoxError> {
                let (_, handle) = a2a_tests::serve(Server::new(Desk).authenticator(tokens())).await;
                $test(Connection::http(&format!("http://{}/a2a", handle.address().await.unwrap()))?).await
            }
        }
    )*};
}

both_ways! {
    public_errors_come_back_as_the_enum,
    refusals_keep_their_kind_and_fields,
    a_call_carries_its_caller_context_files_and_metadata,
    a_stream_gives_each_event_and_then_the_result,
    a_bad_answer_leaves_the_pause_waiting,
    a_pause_for_a_person_takes_only_their_grant,
    the_owner_waits_for_an_approver,
}

fn owner(connection: &Connection) -> DeskClient {
    connection.with_bearer("token-a").unwrap().into()
}

async fn public_errors_come_back_as_the_enum(connection: Connection) -> Result<(), BoxError> {
    let fail = async |how| owner(&connection).fail(how).await.unwrap_err();
    assert!(matches!(fail(0).await, CallError::Skill(Fault::Plain)));
    assert!(matches!(fail(1).await, CallError::Skill(Fault::One(None))));
    assert!(matches!(fail(2).await, CallError::Skill(Fault::Two(2, text)) if text == "b"));
    assert!(matches!(fail(3).await, CallError::Skill(Fault::Named { r#type: 3 })));
    assert!(matches!(fail(4).await, CallError::Failed(failure) if failure.data == Some(json!(4))));
    assert!(matches!(fail(5).await, CallError::Failed(failure) if failure.code == "internal"));
    let from_resume = owner(&connection).ask().await?.paused()?.answer(0).await.unwrap_err();
    assert!(matches!(from_resume.read_as(), Some(Fault::Plain)));
    Ok(())
}

async fn refusals_keep_their_kind_and_fields(connection: Connection) -> Result<(), BoxError> {
    let stranger = DeskClient::from(connection.clone());
    for refusal in [stranger.count(1).await.unwrap_err(), stranger.count(1).stream().await.unwrap_err()] {
        assert!(matches!(refusal, CallError::Refused(error) if error.kind == ErrorKind::Unauthenticated));
    }
    let Err(CallError::Refused(error)) = owner(&connection).fail(6).await else { panic!("6 is out of range") };
    assert_eq!((error.kind, &*error.violations[0].field), (ErrorKind::InvalidParams, "how"));
    assert!(matches!(owner(&connection).hours(f64::NAN).await, Err(CallError::Unexpected(_))));
    assert!(connection.with_bearer("a\nb").is_err());
    assert!(!format!("{:?}", owner(&connection)).contains("token-a"));
    Ok(())
}

async fn a_call_carries_its_caller_context_files_and_metadata(connection: Connection) -> Result<(), BoxError> {
    let desk = owner(&connection);
    let earlier = desk.ask().await?.paused()?;
    let call = desk.inspect().in_context("chat").attach(Part::bytes("a,b", "text/csv")).metadata("trace", 7);
    let seen = tokio::spawn(call.referencing(&earlier.task().id).into_future()).await??;
    assert_eq!(seen, json!(["a", "chat", 1, 7, 1]));
    Ok(())
}

async fn a_stream_gives_each_event_and_then_the_result(connection: Connection) -> Result<(), BoxError> {
    let desk = owner(&connection);
    let (mut updates, mut text) = (desk.count(3).stream().await?, String::new());
    while let Some(event) = updates.next().await? {
        if let Event::ArtifactUpdate(update) = event {
            text.extend(update.artifact.parts[0].as_text());
        }
    }
    assert_eq!((&*text, updates.finish().await?), ("1233\n", 3));
    assert_eq!(desk.hours(1.0).stream().await?.finish().await?, Reply::new("Nine to five."));
    assert_eq!(desk.hours(1.0).await?, Reply::new("Nine to five."));
    assert_eq!(desk.ask().stream().await?.finish().await?.paused()?.pause().kind, PauseKind::Input);
    Ok(desk.mutter().await?)
}

async fn a_bad_answer_leaves_the_pause_waiting(connection: Connection) -> Result<(), BoxError> {
    let asked = owner(&connection).ask().await?.paused()?;
    assert_eq!(asked.draft(), None);
    assert!(matches!(asked.answer(256).await, Err(CallError::BadAnswer(why)) if why.contains("255")));
    assert!(matches!(asked.answer("x").stream().await?.finish().await, Err(CallError::BadAnswer(_))));
    assert!(matches!(asked.approve().await, Err(CallError::Unexpected(_))));
    let drafted = asked.answer(5).await?.paused()?;
    assert!(matches!(asked.answer(6).await, Err(CallError::BadAnswer(_))), "that question is over");
    let revised = drafted.revise(7).await?.paused()?;
    assert_eq!((drafted.draft(), revised.draft()), (Some(5), Some(7)));
    assert_eq!(revised.accept().stream().await?.finish().await?.done()?, 7);
    Ok(())
}

async fn a_pause_for_a_person_takes_only_their_grant(connection: Connection) -> Result<(), BoxError> {
    let gate = async || owner(&connection).sign().await?.paused();
    let granted = gate().await?;
    assert!(matches!(granted.approve().await, Err(CallError::BadAnswer(_))));
    assert_eq!(granted.approve().by_person().await?.done()?, "signed");
    assert!(matches!(gate().await?.deny("No.").await, Err(CallError::Failed(failure)) if failure.code == "denied"));
    let canceled = gate().await?;
    assert_eq!(canceled.cancel().await?.status.state, TaskState::Canceled);
    assert!(matches!(canceled.wait().await, Err(CallError::Canceled)));
    Ok(())
}

async fn the_owner_waits_for_an_approver(connection: Connection) -> Result<(), BoxError> {
    let (gate, approver) = (owner(&connection).release().await?.paused()?, connection.with_bearer("token-c")?);
    let pause = approver.task(&gate.task().id).await?.pause().unwrap();
    let (next, answered) = tokio::join!(gate.wait(), approver.answer(&pause, true));
    assert!(answered?.artifacts.is_empty());
    assert_eq!(next?.paused()?.answer(()).await?.done()?, 1);
    Ok(())
}

#[tokio::test]
async fn what_is_not_an_agent_is_named_and_never_followed() -> Result<(), BoxError> {
    let moved = axum::routing::post(async || axum::response::Redirect::temporary("/elsewhere"));
    let url = a2a_tests::serve_router(axum::Router::new().route("/a2a", moved)).await;
    let error = DeskClient::from(Connection::http(&format!("{url}/a2a"))?).count(1).await.unwrap_err();
    assert!(error.to_string().starts_with("HTTP 307"), "{error}");
    assert!(Connection::http("localhost:8080").is_err());
    Ok(())
}

#[test]
fn a_connection_in_process_ignores_the_servers_variables() {
    let mut test = std::process::Command::new(std::env::current_exe().unwrap());
    let names = [
        "LISTEN",
        "STORE",
        "PUBLIC_URL",
        "PATH",
        "ANONYMOUS",
        "PAUSE_TTL",
        "RETENTION",
        "STEP_TIMEOUT",
        "SHUTDOWN_GRACE",
    ];
    test.envs(names.map(|name| (format!("A2A_{name}"), "not valid?")));
    let output = test.arg("the_owner_waits_for_an_approver::in_process").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
