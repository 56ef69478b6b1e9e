use super::desk::*;
use crate::agent::contract::Takes;
use crate::agent::step::Ending;
use crate::machine::answer::Refusal;
use crate::machine::job::Work;
use crate::machine::step::{self, Charged, Ended, Ran};
use crate::machine::wake::Due;
use crate::prelude::Context;
use crate::protocol::{ErrorKind, Stage, TaskState};
use crate::task::call::{Call, Target};
use crate::task::change::LOGGED_STEPS;
use crate::task::phase::Phase;
use crate::task::signal::SetSignal;
use futures_util::FutureExt;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

const MICROSECOND: Duration = Duration::from_micros(1);

fn started(call: Value) -> Trial {
    Trial::started(setup(), &saying(&call.to_string()))
}

fn polling(minutes: u32, times: u32) -> Trial {
    started(json!({"skill": "poll", "minutes": minutes, "times": times}))
}

fn listening(minutes: Option<u32>) -> Trial {
    let mut trial = started(json!({"skill": "listen", "minutes": minutes}));
    trial.run();
    trial
}

fn set_now(trial: &Trial, value: Value) -> Option<SetSignal> {
    Some(SetSignal { value, at: trial.now.time, has_woken_all: false })
}

fn status(trial: &Trial) -> Value {
    json!(trial.task().status.message)
}

/// As if another build had stored the wait.
fn change_waiting_call(trial: &mut Trial, change: impl FnOnce(&mut Call)) {
    let Phase::Waiting(waiting) = &mut Arc::make_mut(&mut trial.record).phase else { panic!("it does not wait") };
    change(&mut Arc::make_mut(waiting).call);
}

#[test]
fn a_timer_keeps_its_task_working_and_is_never_early_even_past_the_pause_ttl() {
    let mut trial = polling(120, 1);
    let until = trial.run().now.time + 120 * MINUTE;
    assert_eq!((trial.state(), trial.record.head().wake), (TaskState::Working, Some(until)));
    assert_eq!(status(&trial)["metadata"], json!({"wait": {"kind": "time", "until": until}}));
    assert!(matches!(trial.refusal("hurry"), Refusal::Error(error) if error.kind == ErrorKind::Unsupported));
    assert!(matches!(trial.wait(120 * MINUTE - MICROSECOND).due(None), Due::NotYet));
    assert_eq!(status(trial.wait(MICROSECOND).wake(None)), Value::Null);
    assert_eq!(trial.run().output(), "woke");
    assert_eq!(trial.evidence(), ["run started", "run ok", "run started", "run ok"]);
}

#[test]
fn now_begins_the_next_step_in_the_same_commit_unless_the_server_is_stopping() {
    let mut trial = polling(0, 2);
    let first = trial.running().effect;
    assert_ne!(trial.run().running().effect, first);

    let (job, mut next) = (*trial.job.take().unwrap(), trial.change().into());
    let Work::Method(run) = job.work else { panic!("it is a turn") };
    let ending = run(trial.setup.catalog.instance.clone(), Context::detached()).now_or_never().unwrap();
    let ran = Ran { call: job.call, terms: job.terms, may_go_on: false };
    step::ended(&trial.setup, &mut next, ran, Ended::Method(ending));
    assert!(trial.commit(next).job.is_none());
    assert_eq!(trial.wake(None).run().output(), "woke");
}

#[test]
fn a_long_loop_stops_growing_its_log_and_still_shows_its_status_and_its_end() {
    let (mut trial, mut lengths) = (polling(1, 3 * LOGGED_STEPS), Vec::new());
    while trial.run().state() == TaskState::Working {
        assert_eq!(status(&trial)["metadata"]["wait"]["until"], json!(trial.now.time + MINUTE));
        lengths.push(trial.log.bytes().len());
        trial.wait(MINUTE).wake(None);
    }
    assert_eq!(lengths[LOGGED_STEPS as usize - 1], lengths[lengths.len() - 1]);
    let evidence = trial.task().metadata["evidence"].as_array().unwrap().clone();
    assert_eq!(evidence.len() as u32, 2 * LOGGED_STEPS + 1);
    let last = &evidence[evidence.len() - 1];
    assert_eq!((&last["seq"], &last["outcome"]), (&json!(6 * LOGGED_STEPS + 2), &json!("ok")));
}

#[test]
fn a_step_of_a_loop_that_was_cut_off_runs_again_with_its_own_state() {
    let mut trial = polling(0, 5);
    let effect = trial.run().run().running().effect;
    assert_eq!(trial.cut_off().running().effect, effect);
    assert_eq!(trial.job.unwrap().call.fields["left"], 3);
}

#[test]
fn a_wait_for_a_signal_is_due_until_the_signal_has_been_looked_for() {
    let mut trial = listening(None);
    let expires = trial.now.time + PAUSE_TTL;
    assert_eq!(trial.record.head().wake, Some(trial.now.time));
    assert_eq!(trial.wake(None).record.head().wake, Some(expires));
    assert!(matches!(trial.due(None), Due::NotYet));
    assert_eq!(status(&trial)["parts"], json!([{"text": "Listening."}]));
    assert_eq!(status(&trial)["metadata"], json!({"wait": {"kind": "signal"}, "expiresAt": expires}));
    assert_eq!(trial.wake(set_now(&trial, json!("ring"))).run().output(), "ring");
}

#[test]
fn a_wait_for_a_signal_with_no_deadline_is_canceled_at_the_pause_ttl() {
    assert_eq!(listening(None).wait(PAUSE_TTL).wake(None).state(), TaskState::Canceled);
}

#[test]
fn of_a_signal_and_its_deadline_the_earlier_goes_on_however_late_the_server_looks() {
    for (set_after, output) in [(90 * MINUTE, "ring"), (90 * MINUTE + MICROSECOND, "woke")] {
        let mut trial = listening(Some(90));
        let signal = set_now(trial.wait(set_after), json!("ring"));
        assert_eq!(trial.wait(PAUSE_TTL).wake(signal).run().output(), output);
    }
}

#[test]
fn a_signal_of_another_type_strands_the_wait_until_its_deadline() {
    let mut trial = listening(Some(5));
    assert!(matches!(trial.wake(set_now(&trial, json!(7))).due(None), Due::Stranded));
    assert_eq!(trial.wait(5 * MINUTE).wake(None).run().output(), "woke");
}

#[test]
fn a_timer_whose_method_is_gone_is_left_for_the_pause_ttl() {
    let mut trial = polling(1, 1);
    change_waiting_call(trial.run(), |call| call.target = Target::Resume("gone".into()));
    assert!(matches!(trial.wait(MINUTE + PAUSE_TTL - MICROSECOND).due(None), Due::Stranded));
    assert_eq!(trial.wait(MICROSECOND).wake(None).state(), TaskState::Canceled);
}

#[test]
fn a_wait_never_runs_a_method_that_has_come_to_take_an_approval() {
    let mut trial = polling(1, 1);
    change_waiting_call(trial.run(), |call| {
        let grant = Call::new(Target::Resume("sure".into()), json!({"number": 1}), 0);
        *call = Call { answer: json!({"approval": {"granted": true}}), takes: Takes::Signal, ..grant };
    });
    assert!(matches!(trial.wait(MINUTE).due(None), Due::Stranded));
}

#[test]
fn after_a_deadline_has_replaced_a_pause_a_grant_must_name_its_pause() {
    let mut trial = Trial::of("nag");
    let first = trial.run().paused().effect;
    assert_eq!(trial.task().pause().unwrap().expires_at, trial.now.time + MINUTE);
    assert_ne!(trial.wait(MINUTE).wake(None).running().effect, first);
    let second = trial.run().paused().effect;
    assert!(matches!(trial.refusal("yes"), Refusal::BadAnswer(_)));
    assert!(matches!(trial.refusal(&format!("yes {first}")), Refusal::BadAnswer(_)));
    assert_eq!(trial.answer(&format!("yes {second}")).run().output(), "1");
}

#[test]
fn whoever_lets_a_deadline_go_on_past_its_budget_has_not_answered_the_pause() {
    let mut trial = Trial::of("lapse");
    let job = trial.run().wait(MINUTE).wake(None).job.take().unwrap();
    let refused = Charged::Refused("The budget is spent.".into());
    trial.commit(step::charged(&trial.setup, trial.change(), &trial.running(), job, refused));
    assert_eq!(trial.answer("again").running().step, "lapsed");
    assert!(trial.record.answered_by.is_none());
}

#[test]
fn a_loop_of_reminders_ends_at_the_limit_on_messages() {
    let mut trial = Trial::of("nag");
    trial.setup.limits.messages_per_task = 5;
    while trial.job.is_some() {
        trial.run().wait(MINUTE).wake(None);
    }
    assert_eq!((trial.state(), trial.record.counts.messages), (TaskState::Canceled, 6));
}

fn paid_for(skill: &str) -> Trial {
    let mut trial = Trial::of(skill);
    let job = trial.job.take().unwrap();
    trial.commit(step::charged(&trial.setup, trial.change(), &trial.running(), job, Charged::Paid));
    trial
}

#[test]
fn a_failing_step_is_tried_with_backoff_under_one_effect_id_and_one_charge_until_its_time_is_up() {
    let (mut trial, mut delays) = (paid_for("shaky"), Vec::new());
    let effect = trial.running().effect;
    while trial.end(Ended::Method(Ending::Internal("down".into()))).state() == TaskState::Working {
        assert_eq!(status(&trial)["metadata"]["wait"]["kind"], "retry");
        let delay = trial.record.head().wake.unwrap().as_micros() - trial.now.time.as_micros();
        delays.push(delay / 1_000_000);
        let running = trial.wait(Duration::from_micros(delay as u64)).wake(None).running();
        assert_eq!((running.effect, running.stage), (effect, Stage::Run));
    }
    assert_eq!(delays, [1, 2, 4, 8, 16, 29]);
    assert_eq!(trial.failure().1, "internal");
    assert_eq!(trial.evidence().iter().filter(|item| *item == "run failed").count(), 7);
}

#[test]
fn a_timeout_is_tried_again_and_a_public_error_is_final() {
    let mut trial = paid_for("shaky");
    assert_eq!(trial.end(Ended::TimedOut(MINUTE)).state(), TaskState::Working);
    let refused = Ending::Failed { failure: crate::protocol::Failure::new("refused", "No."), rejected: false };
    assert_eq!(trial.wait(MINUTE).wake(None).end(Ended::Method(refused)).failure().1, "refused");
}
