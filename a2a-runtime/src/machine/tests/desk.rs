//! An agent, and one task of it that a test takes through the machine by hand.

use crate::agent::caller::Caller;
use crate::agent::step::Ending;
use crate::input::catalog::Catalog;
use crate::limits::Limits;
use crate::machine::access::Actor;
use crate::machine::answer::{self, Refusal};
use crate::machine::job::{Job, Work};
use crate::machine::setup::{Sending, Setup};
use crate::machine::start::{self, Start};
use crate::machine::step::{self, Ended, Ran};
use crate::machine::transition::Transition;
use crate::machine::wake::{self, Due};
use crate::prelude::*;
use crate::protocol::{Message, PauseKind, Task, TaskState, Timestamp};
use crate::store::Edit;
use crate::task::change::Change;
use crate::task::entry::Entry;
use crate::task::ids::Now;
use crate::task::log::OpenLog;
use crate::task::phase::{Paused, Running};
use crate::task::record::Record;
use crate::task::signal::SetSignal;
use crate::task::snapshot::{Snapshot, View};
use futures_util::FutureExt;
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use uuid::Uuid;

pub const PAUSE_TTL: Duration = Duration::from_secs(3600);

pub const MINUTE: Duration = Duration::from_secs(60);

struct Desk;

#[a2a_agent]
impl Desk {
    /// Ends at once.
    #[skill]
    fn plain(&self) -> String {
        "done".into()
    }

    /// May run again.
    #[skill(idempotent)]
    fn safe(&self) {}

    /// Is charged for.
    #[skill(cost = 5)]
    fn dear(&self) {}

    /// Needs its caller's approval.
    #[skill(approval = caller)]
    fn wipe(&self) {}

    /// Needs another's approval.
    #[skill(approval = scope("boss"))]
    fn release(&self) {}

    /// Is reviewed.
    #[skill(review)]
    fn draft(&self, text: String) -> String {
        text
    }

    /// Asks for a number, then for an approval.
    #[skill]
    fn count(&self) -> Step<u8> {
        DeskContinuation::counted().ask("How many?")
    }

    #[resume]
    fn counted(&self, #[answer] number: u8) -> Step<u8> {
        DeskContinuation::sure(number).ask("Sure?")
    }

    #[resume]
    fn sure(&self, number: u8, #[answer] _approval: Approval) -> Step<u8> {
        DeskContinuation::quite_sure(number).ask("Quite sure?")
    }

    #[resume]
    fn quite_sure(&self, number: u8, #[answer] decision: Decision) -> u8 {
        if decision.granted { number } else { 0 }
    }

    /// Waits for a sign-in.
    #[skill]
    fn connect(&self) -> Step<()> {
        DeskContinuation::connected().authorize("Sign in.")
    }

    #[resume]
    fn connected(&self, #[answer] _done: ()) {}

    /// Waits for a sign-in, which would let the owner run a method that is another's to allow.
    #[skill]
    fn misconnect(&self) -> Step<()> {
        DeskContinuation::guarded().authorize("Sign in.")
    }

    #[resume(answered_by = scope("boss"))]
    fn guarded(&self, #[answer] _done: ()) {}

    /// Waits so many minutes, so many times.
    #[skill]
    fn poll(&self, minutes: u32, times: u32) -> Step<String> {
        self.polled(minutes, times)
    }

    #[resume(idempotent)]
    fn polled(&self, minutes: u32, left: u32) -> Step<String> {
        if left == 0 {
            Step::done("woke".into())
        } else {
            DeskContinuation::polled(minutes, left - 1).after(minutes * MINUTE)
        }
    }

    /// Waits for a signal, perhaps with a deadline.
    #[skill]
    fn listen(&self, minutes: Option<u32>) -> Step<String> {
        let (heard, signal) = (DeskContinuation::heard().with_status("Listening."), Signal::new("bell"));
        match minutes {
            Some(minutes) => heard.or_after(minutes * MINUTE, DeskContinuation::polled(0, 0)).wait_for(signal),
            None => heard.wait_for(signal),
        }
    }

    #[resume]
    fn heard(&self, #[signal] sound: String) -> String {
        sound
    }

    /// Asks again each minute.
    #[skill]
    fn nag(&self) -> Step<u8> {
        self.nag_again()
    }

    #[resume]
    fn nag_again(&self) -> Step<u8> {
        DeskContinuation::quite_sure(1).or_after(MINUTE, DeskContinuation::nag_again()).ask("Well?")
    }

    /// Goes on at a cost if nobody answers.
    #[skill]
    fn lapse(&self) -> Step<u8> {
        DeskContinuation::quite_sure(1).or_after(MINUTE, DeskContinuation::lapsed()).ask("Well?")
    }

    #[resume(cost = 5)]
    fn lapsed(&self) -> u8 {
        0
    }

    /// Is charged for, and tried again.
    #[skill(idempotent, cost = 5, retry_for = "1m")]
    fn shaky(&self) {}

    #[resume]
    fn undo(&self, _seat: u8) {}

    /// Hands so many calls to another agent.
    #[skill]
    fn hand_over(&self, calls: u8) -> Step<String> {
        let calls = (0..calls).map(|_| crate::PeerCall::text("hello").to("other"));
        DeskContinuation::handed_back().relay_questions(crate::Who::Caller).delegate_all(calls)
    }

    #[resume]
    fn handed_back(&self, #[result] results: Vec<Delegated>) -> String {
        results
            .into_iter()
            .map(|result| result.map_or_else(|error| error.failure.code, |output| output.text()))
            .collect()
    }

    /// Makes no task.
    #[skill]
    fn hello(&self) -> Reply {
        Reply::new("hello")
    }
}

pub fn setup() -> Setup {
    Setup {
        catalog: Catalog::new(Desk).unwrap(),
        limits: Limits::default(),
        pause_ttl: PAUSE_TTL,
        has_budget: true,
        model: None,
        chooser: None,
        peers: ["other".into()].into(),
        secret: [0; 32],
        is_public: false,
        operators: None,
    }
}

pub fn owner() -> Caller {
    Caller::new("owner")
}

pub fn now() -> Now {
    static IDS: AtomicU64 = AtomicU64::new(1);
    let id_at = |_| Uuid::from_u64_pair(IDS.fetch_add(1, Ordering::Relaxed), 0);
    Now { time: Timestamp::from_micros(1_000_000_000), id_at }
}

pub fn saying(text: &str) -> Sending {
    Sending { message: Message { parts: vec![Part::text(text)], ..Message::default() }, ..Sending::default() }
}

pub fn calling(skill: &str) -> Sending {
    let call = if skill == "draft" { json!({"skill": skill, "text": "first"}) } else { json!({"skill": skill}) };
    saying(&call.to_string())
}

pub fn start(setup: &Setup, sending: &Sending) -> Start {
    start::start(setup, &owner(), sending, setup.rules(&owner(), sending).choose(&sending.message).unwrap(), now())
}

pub struct Trial {
    pub setup: Setup,
    pub record: Arc<Record>,
    pub job: Option<Box<Job>>,
    pub internal_cause: Option<String>,
    pub log: OpenLog,
    /// Those of the last commit.
    pub edits: Vec<Edit>,
    pub now: Now,
}

impl Trial {
    pub fn of(skill: &str) -> Self {
        Self::started(setup(), &calling(skill))
    }

    pub fn started(setup: Setup, sending: &Sending) -> Self {
        let Start::Task { next, .. } = start(&setup, sending) else { panic!("it made no task") };
        Self::after(setup, next)
    }

    pub fn after(setup: Setup, first: Transition) -> Self {
        let record = Arc::new(Record::new(Uuid::nil(), owner(), String::new()));
        let mut trial = Self {
            setup,
            record,
            job: None,
            internal_cause: None,
            log: OpenLog::default(),
            edits: Vec::new(),
            now: now(),
        };
        trial.commit(first);
        trial
    }

    /// Also checks what holds for every transition.
    pub fn commit(&mut self, Transition { change, job, internal_cause }: Transition) -> &mut Self {
        let next = change.encode(false);
        assert_eq!(next.record.version, self.record.version + 1);
        assert_eq!(job.is_some(), next.write.head.is_running);
        assert_eq!(next.write.head.wake.is_some(), job.is_none() && !next.record.state.is_terminal());
        self.edits = next.write.edits.clone();
        next.added.frames().for_each(|frame| self.log.push_frame(frame));
        (self.record, self.job, self.internal_cause) = (next.record, job, internal_cause);
        self
    }

    pub fn change(&self) -> Change {
        Change::after(&self.record, self.now)
    }

    /// Runs the job's method, and applies how it ended.
    pub fn run(&mut self) -> &mut Self {
        let Job { call, work: Work::Method(run), terms, .. } = *self.job.take().unwrap() else {
            panic!("it is a turn")
        };
        let ending: Ending = run(self.setup.catalog.instance.clone(), Context::detached()).now_or_never().unwrap();
        let mut next = self.change().into();
        step::ended(&self.setup, &mut next, Ran { call, terms, may_go_on: true }, Ended::Method(ending));
        self.commit(next)
    }

    /// Ends the running step without running it.
    pub fn end(&mut self, ended: Ended) -> &mut Self {
        let (job, mut next) = (self.job.take().unwrap(), self.change().into());
        step::ended(&self.setup, &mut next, Ran { call: job.call, terms: job.terms, may_go_on: true }, ended);
        self.commit(next)
    }

    pub fn try_answer(&mut self, actor: &Actor, text: &str) -> Result<&mut Self, Refusal> {
        let pause = self.record.paused().map(|paused| paused.effect);
        let next = answer::answer(&self.setup, &self.record, actor, &saying(text), pause, self.now)?;
        Ok(self.commit(next))
    }

    pub fn answer(&mut self, text: &str) -> &mut Self {
        self.try_answer(&Actor::Caller(owner()), text).unwrap()
    }

    pub fn refusal(&mut self, text: &str) -> Refusal {
        self.try_answer(&Actor::Caller(owner()), text).err().expect("the answer was accepted")
    }

    pub fn wait(&mut self, duration: Duration) -> &mut Self {
        self.now.time = self.now.time + duration;
        self
    }

    pub fn due(&self, signal: Option<SetSignal>) -> Due {
        wake::due(&self.setup, &self.record, signal, self.now)
    }

    /// Commits what is due, with the signal as it stands.
    pub fn wake(&mut self, signal: Option<SetSignal>) -> &mut Self {
        let Due::Now(next) = self.due(signal) else { panic!("nothing can go on") };
        self.commit(next)
    }

    pub fn cut_off(&mut self) -> &mut Self {
        let call = |entry| if let Ok(Entry::Call(call)) = entry { Some(call.into_owned()) } else { None };
        let last_call = self.log.entries().filter_map(call).last();
        self.commit(wake::cut_off(&self.setup, &self.record, last_call, self.now).unwrap())
    }

    pub fn state(&self) -> TaskState {
        self.record.state
    }

    pub fn running(&self) -> Running {
        self.record.running().unwrap().clone()
    }

    pub fn paused(&self) -> &Paused {
        self.record.paused().unwrap()
    }

    pub fn pause_kind(&self) -> PauseKind {
        self.paused().kind
    }

    pub fn task(&self) -> Task {
        let mut snapshot = Snapshot::of(&self.record);
        for (entry, position) in self.log.entries().zip(0..) {
            snapshot.add(&self.record, View::WHOLE, position, &entry.unwrap()).unwrap();
        }
        snapshot.into_task().unwrap()
    }

    pub fn output(&self) -> String {
        self.task().artifacts[0].parts[0].as_text().unwrap().trim().into()
    }

    /// The state and the failure's code.
    pub fn failure(&self) -> (TaskState, String) {
        (self.state(), self.task().metadata["error"]["code"].as_str().unwrap().into())
    }

    /// Each item as `stage outcome`.
    pub fn evidence(&self) -> Vec<String> {
        let line = |item: &serde_json::Value| format!("{} {}", item["stage"], item["outcome"]).replace('"', "");
        self.task().metadata["evidence"].as_array().unwrap().iter().map(line).collect()
    }
}
