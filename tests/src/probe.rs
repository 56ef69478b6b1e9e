//! The agent that black-box tests, crash tests and the benchmark run against.

use a2a_runtime::prelude::*;
use a2a_runtime::protocol::ErrorKind;
use a2a_runtime::{BearerTokens, Caller, PeerCall, Who};
use axum::extract::Path;
use axum::http::StatusCode;
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

/// The name of the agent that `relay` calls.
pub const PEER: &str = "peer";

/// The scope of its operators.
pub const OPERATE: &str = "operate";

#[derive(Default)]
pub struct Probe {
    /// The file that gets a line `<effect id> <word>` for each effect.
    pub effects: Option<PathBuf>,
    /// While this file exists, `sleep` and `nap` do not end.
    pub gate: Option<PathBuf>,
}

/// The record of effects for a probe that runs in the test's own process.
pub struct Effects(tempfile::NamedTempFile);

impl Default for Effects {
    fn default() -> Self {
        Self(tempfile::NamedTempFile::new().unwrap())
    }
}

impl Effects {
    pub fn probe(&self) -> Probe {
        Probe { effects: Some(self.0.path().into()), gate: None }
    }

    pub fn effects(&self) -> Vec<(String, String)> {
        read_effects(self.0.path())
    }

    pub fn words(&self) -> Vec<String> {
        self.effects().into_iter().map(|(_, word)| word).collect()
    }
}

#[derive(Serialize, JsonSchema)]
struct Sum {
    sum: i64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Limit {
    cents: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Order {
    cents: u64,
    by: [String; 2],
}

#[derive(Serialize, JsonSchema)]
struct Payment {
    cents: u64,
    note: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum How {
    Public,
    Late,
    Internal,
    Panic,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Then {
    Ask,
    Fail,
    Sleep,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Cabin {
    Economy,
    PremiumEconomy,
}

#[derive(Debug, thiserror::Error, SkillError)]
enum ProbeError {
    #[error("The sum does not fit in 64 bits.")]
    Overflow,
    #[error("The probe refused, as it was asked to.")]
    Refused,
    #[error(transparent)]
    #[skill_error(internal)]
    Other(#[from] std::io::Error),
}

/// Shows each behaviour of the runtime, for tests.
#[a2a_agent(name = "probe")]
impl Probe {
    /// Returns the text.
    #[skill(default)]
    async fn echo(&self, text: String) -> String {
        text
    }

    /// Adds two integers.
    #[skill]
    async fn add(&self, a: i64, b: i64) -> Result<Sum, ProbeError> {
        Ok(Sum { sum: a.checked_add(b).ok_or(ProbeError::Overflow)? })
    }

    /// Asks for a name and a count, then greets.
    #[skill]
    async fn greet(&self) -> Step<String> {
        ProbeContinuation::greet_name().ask("What is your name?")
    }

    #[resume]
    async fn greet_name(&self, #[answer] name: String) -> Step<String> {
        ProbeContinuation::greet_times(name).ask("How many times?")
    }

    #[resume]
    async fn greet_times(
        &self,
        name: String,
        #[answer]
        #[schemars(range(min = 1, max = 5))]
        times: u32,
    ) -> String {
        format!("hello {name} x{times}")
    }

    /// Asks for a note and an approval, then pays.
    #[skill]
    async fn pay(&self, cents: u64) -> Step<Payment> {
        ProbeContinuation::pay_note(cents).ask("What is the payment for?")
    }

    #[resume]
    async fn pay_note(&self, cents: u64, #[answer] note: String) -> Step<Payment> {
        let question = format!("Pay {cents} cents for {note:?}?");
        ProbeContinuation::pay_approved(cents, note).ask(question)
    }

    #[resume]
    async fn pay_approved(
        &self,
        cx: &Context,
        cents: u64,
        note: String,
        #[answer] _granted: Approval,
    ) -> std::io::Result<Payment> {
        self.record(cx, "pay").map(|()| Payment { cents, note })
    }

    /// Wipes a target once the caller approves.
    #[skill(approval = caller)]
    async fn wipe(&self, cx: &Context, target: String) -> std::io::Result<String> {
        self.record(cx, "wipe").map(|()| format!("wiped {target}"))
    }

    /// Signs a target once a person approves.
    #[skill(approval = person)]
    async fn sign(&self, cx: &Context, target: String) -> std::io::Result<String> {
        self.record(cx, "sign").map(|()| format!("signed {target}"))
    }

    /// Releases a target once an approver agrees.
    #[skill(approval = scope("approve"))]
    async fn release(&self, cx: &Context, target: String) -> std::io::Result<String> {
        self.record(cx, "release").map(|()| format!("released {target}"))
    }

    /// Drafts a text for review.
    #[skill(review)]
    async fn draft(&self, cx: &Context, text: String) -> String {
        format!("draft {}: {text}", cx.round())
    }

    /// Appends numbered chunks to the artifact `chunks`.
    #[skill]
    async fn chunks(&self, cx: &Context, count: u32, delay_ms: Option<u32>) {
        let mut artifact = cx.artifact("chunks");
        for index in 0..count {
            if let Some(ms) = delay_ms.filter(|ms| *ms > 0) {
                wait(ms).await;
            }
            if index + 1 == count {
                return artifact.finish(chunk(index)).await;
            }
            artifact.append(chunk(index)).await;
        }
    }

    /// Emits so many mebibytes of text.
    #[skill]
    async fn bulk(&self, cx: &Context, mebibytes: u32) {
        let mut artifact = cx.artifact("bulk");
        for _ in 0..mebibytes {
            artifact.append("x".repeat(1 << 20)).await;
        }
    }

    /// Counts the tasks that its message refers to, or says why it cannot.
    #[skill]
    async fn recall(&self, cx: &Context) -> String {
        cx.referenced_tasks().await.map_or_else(|error| error.to_string(), |tasks| tasks.len().to_string())
    }

    /// Waits.
    #[skill]
    async fn sleep(&self, cx: &Context, ms: u32) -> std::io::Result<&'static str> {
        self.record(cx, "sleep")?;
        wait(ms).await;
        self.pass_gate().await;
        Ok("slept")
    }

    /// Waits, and starts again after a crash.
    #[skill(idempotent)]
    async fn nap(&self, cx: &Context, ms: u32) -> std::io::Result<&'static str> {
        self.record(cx, "nap")?;
        wait(ms).await;
        self.pass_gate().await;
        Ok("slept")
    }

    /// Fails in the way asked for.
    #[skill]
    async fn fail(&self, cx: &Context, how: How) -> Result<(), ProbeError> {
        match how {
            How::Public => {}
            How::Late => cx.artifact("partial").finish("half of a result").await,
            How::Internal => return Err(std::io::Error::other("SECRET-MARKER in an error").into()),
            How::Panic => panic!("SECRET-MARKER in a panic"),
        }
        Err(ProbeError::Refused)
    }

    /// Asks for a date, a cabin and a number of nights.
    #[skill]
    async fn stay(&self) -> Step<String> {
        ProbeContinuation::stay_on().ask("On which day do you arrive?")
    }

    #[resume]
    async fn stay_on(&self, #[answer] on: NaiveDate) -> Step<String> {
        ProbeContinuation::stay_cabin(on).ask("Which cabin?")
    }

    #[resume]
    async fn stay_cabin(&self, on: NaiveDate, #[answer] cabin: Cabin) -> Step<String> {
        ProbeContinuation::stay_nights(on, cabin).ask("For how many nights?")
    }

    #[resume]
    async fn stay_nights(&self, on: NaiveDate, cabin: Cabin, #[answer] nights: u32) -> String {
        let cabin = match cabin {
            Cabin::Economy => "economy",
            Cabin::PremiumEconomy => "premium_economy",
        };
        format!("{on} {cabin} {nights}")
    }

    /// Acts on a target once approvers have agreed twice.
    #[skill(approval = scope("approve"))]
    async fn twice(&self, target: String) -> Step<String> {
        let question = format!("This is the second approval. Go ahead with {target:?}?");
        ProbeContinuation::twice_again(target).ask(question)
    }

    #[resume(answered_by = scope("approve"))]
    async fn twice_again(&self, cx: &Context, target: String, #[answer] _granted: Approval) -> std::io::Result<String> {
        self.record(cx, "twice").map(|()| format!("twice {target}"))
    }

    /// Goes on after a time.
    #[skill]
    async fn later(&self, ms: u32) -> Step<String> {
        ProbeContinuation::later_woke().after(millis(ms))
    }

    #[resume]
    async fn later_woke(&self, cx: &Context) -> std::io::Result<String> {
        self.record(cx, "later").map(|()| "woke".into())
    }

    /// Takes so many steps in all, one straight after the other.
    #[skill]
    async fn steps(&self, #[schemars(range(min = 1))] count: u32) -> Step<String> {
        self.steps_next(count, 1).await
    }

    #[resume]
    async fn steps_next(&self, count: u32, step: u32) -> Step<String> {
        if step < count {
            ProbeContinuation::steps_next(count, step + 1).now()
        } else {
            Step::done(format!("{count} steps"))
        }
    }

    /// Waits for a signal, and returns its text.
    #[skill]
    async fn shipment(&self, key: String, deadline_ms: Option<u32>) -> Step<String> {
        let arrived = ProbeContinuation::shipment_arrived();
        match deadline_ms {
            Some(ms) => arrived.or_after(millis(ms), ProbeContinuation::shipment_late()).wait_for(Signal::new(key)),
            None => arrived.wait_for(Signal::new(key)),
        }
    }

    #[resume]
    async fn shipment_arrived(&self, cx: &Context, #[signal] text: String) -> std::io::Result<String> {
        self.record(cx, "shipment").map(|()| text)
    }

    #[resume]
    async fn shipment_late(&self) -> String {
        "gave up".into()
    }

    /// Asks for an approval, and asks again after a time.
    #[skill]
    async fn remind(&self, ms: u32) -> Step<String> {
        ProbeContinuation::remind_granted().or_after(millis(ms), ProbeContinuation::remind_again()).ask("Go ahead?")
    }

    #[resume]
    async fn remind_again(&self, cx: &Context) -> std::io::Result<Step<String>> {
        self.record(cx, "remind").map(|()| ProbeContinuation::remind_granted().ask("This is a reminder. Go ahead?"))
    }

    #[resume]
    async fn remind_granted(&self, #[answer] _granted: Approval) -> String {
        "granted".into()
    }

    /// Reserves something, which is undone unless the task completes.
    #[skill]
    async fn reserve(&self, cx: &Context, then: Then) -> Result<Step<String>, ProbeError> {
        cx.on_abandon(ProbeContinuation::reserve_undo()).await.map_err(std::io::Error::other)?;
        self.record(cx, "reserve")?;
        match then {
            Then::Ask => Ok(ProbeContinuation::reserve_kept().ask("Keep it?")),
            Then::Fail => Err(ProbeError::Refused),
            Then::Sleep => {
                wait(60_000).await;
                Ok(Step::done("kept".into()))
            }
        }
    }

    #[resume]
    async fn reserve_kept(&self, #[answer] _granted: Approval) -> String {
        "kept".into()
    }

    #[resume]
    async fn reserve_undo(&self, cx: &Context) -> std::io::Result<()> {
        self.record(cx, "undo")
    }

    /// Fails so many times, and then recovers.
    #[skill(idempotent, retry_for = "1m")]
    async fn flaky(&self, cx: &Context, failures: u32) -> std::io::Result<&'static str> {
        self.record(cx, "flaky")?;
        let effects = self.effects.as_deref().map(read_effects).unwrap_or_default();
        let tries = effects.iter().filter(|(effect, _)| effect == cx.effect_id()).count();
        if tries > failures as usize {
            Ok("recovered")
        } else {
            Err(std::io::Error::other("SECRET-MARKER in an outage"))
        }
    }

    /// Orders once two different approvers agree. The first may lower the sum.
    #[skill]
    async fn order(&self, cents: u64) -> Step<Order> {
        ProbeContinuation::order_first(cents).showing(&Limit { cents: Some(cents) }).ask("Place this order?")
    }

    #[resume(answered_by = scope("approve"))]
    async fn order_first(&self, cx: &Context, cents: u64, #[answer] granted: Approval<Limit>) -> Step<Order> {
        let cents = granted.value.cents.map_or(cents, |limit| limit.min(cents));
        let second = ProbeContinuation::order_second(cents, answerer(cx)).except(cx.answered_by());
        second.showing(&Limit { cents: Some(cents) }).ask("This is the second approval. Place this order?")
    }

    #[resume(answered_by = scope("approve"))]
    async fn order_second(&self, cx: &Context, cents: u64, first: String, #[answer] _granted: Approval) -> Order {
        Order { cents, by: [first, answerer(cx)] }
    }

    /// Puts a text file in upper case once the caller approves.
    #[skill(accepts = ["text/plain"])]
    async fn upper(&self, file: File) -> Step<File> {
        ProbeContinuation::upper_approved(file).ask("Put the file in upper case?")
    }

    #[resume]
    async fn upper_approved(&self, file: File, #[answer] _granted: Approval) -> Result<File, ProbeError> {
        let text = file.bytes().and_then(|bytes| str::from_utf8(bytes).ok()).ok_or(ProbeError::Refused)?;
        let upper = File::new(text.to_uppercase(), file.media_type());
        Ok(match file.name() {
            Some(name) => upper.named(name),
            None => upper,
        })
    }

    /// Opens a lock once the caller approves. The PIN is never stored.
    #[skill(transient, approval = caller)]
    async fn unlock(&self, cx: &Context, pin: String) -> std::io::Result<String> {
        self.record(cx, "unlock").map(|()| format!("unlocked {}", pin.chars().count()))
    }

    /// Has the peer make a call, and passes its questions on.
    #[skill]
    async fn relay(&self, call: Value) -> Step<String> {
        ProbeContinuation::relayed().relay_questions(Who::Caller).delegate(PeerCall::data(call).to(PEER))
    }

    #[resume(idempotent)]
    async fn relayed(&self, #[result] result: Delegated) -> String {
        text_of(result)
    }

    /// Has the peer make several calls at once, and passes its questions on.
    #[skill]
    async fn relay_all(&self, calls: Vec<Value>) -> Step<Vec<String>> {
        let calls = calls.into_iter().map(|call| PeerCall::data(call).to(PEER));
        ProbeContinuation::relayed_all().relay_questions(Who::Caller).delegate_all(calls)
    }

    #[resume(idempotent)]
    async fn relayed_all(&self, #[result] results: Vec<Delegated>) -> Vec<String> {
        results.into_iter().map(text_of).collect()
    }

    async fn pass_gate(&self) {
        while self.gate.as_ref().is_some_and(|gate| gate.exists()) {
            wait(5).await;
        }
    }

    fn record(&self, cx: &Context, word: &str) -> std::io::Result<()> {
        let Some(path) = &self.effects else { return Ok(()) };
        // One write, so that the lines of several replicas never mix.
        let line = format!("{} {word}\n", cx.effect_id());
        std::fs::OpenOptions::new().create(true).append(true).open(path)?.write_all(line.as_bytes())
    }
}

async fn wait(ms: u32) {
    tokio::time::sleep(millis(ms)).await;
}

fn text_of(result: Delegated) -> String {
    result.map_or_else(|error| format!("peer: {}", error.failure.code), |output| output.text())
}

fn answerer(cx: &Context) -> String {
    cx.answered_by().map(ToString::to_string).unwrap_or_default()
}

fn millis(ms: u32) -> Duration {
    Duration::from_millis(ms.into())
}

/// Adds `POST /erase/<caller>`, which erases that caller's tasks. It answers 202 if some are still owed.
pub fn with_erase_route(server: Server) -> Server {
    let handle = server.handle();
    let erase =
        async move |Path(caller): Path<String>| match handle.erase_caller(&caller, Duration::from_secs(10)).await {
            Ok(erasure) if erasure.owed.is_empty() => Ok(StatusCode::NO_CONTENT),
            Ok(_) => Ok(StatusCode::ACCEPTED),
            Err(error) => Err((StatusCode::SERVICE_UNAVAILABLE, error.message)),
        };
    server.routes(axum::Router::new().route("/erase/{caller}", axum::routing::post(erase)))
}

/// Adds `POST /signals/<key>`, which sets that signal to its body, a JSON string.
pub fn with_signal_route(server: Server) -> Server {
    let handle = server.handle();
    let set = async move |Path(key): Path<String>, body: String| {
        let text: String = serde_json::from_str(&body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        match handle.signal(Signal::new(key), text).await {
            Ok(_) => Ok(StatusCode::NO_CONTENT),
            Err(error) if error.kind == ErrorKind::Internal => Err((StatusCode::SERVICE_UNAVAILABLE, error.message)),
            Err(error) => Err((StatusCode::BAD_REQUEST, error.message)),
        }
    };
    server.routes(axum::Router::new().route("/signals/{key}", axum::routing::post(set)))
}

pub fn chunk(index: u32) -> String {
    format!("{index:015}\n")
}

/// `token-a` and `token-b` have no scopes; `token-c` and `token-d` have `approve`; `token-o` has [`OPERATE`].
pub fn tokens() -> BearerTokens {
    let callers = [("a", None), ("b", None), ("c", Some("approve")), ("d", Some("approve")), ("o", Some(OPERATE))];
    callers.into_iter().fold(BearerTokens::new(), |tokens, (id, scope)| {
        tokens.with(format!("token-{id}"), Caller::new(id).with_scopes(scope))
    })
}

/// The lines of an effects file, as effect ids and words.
pub fn read_effects(path: &std::path::Path) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(|line| line.split_once(' ')).map(|(id, word)| (id.into(), word.into())).collect()
}
