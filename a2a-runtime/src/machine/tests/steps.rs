use super::desk::*;
use crate::agent::port::Emission;
use crate::agent::step::Ending;
use crate::machine::emit;
use crate::machine::step::{self, Charged, Ended};
use crate::machine::transition::Transition;
use crate::protocol::{Failure, PauseKind, Stage, TaskState};
use std::time::Duration;

fn charge(trial: &mut Trial, charged: Charged) -> uuid::Uuid {
    let (running, job) = (trial.running(), trial.job.take().unwrap());
    let id = step::charge_id(&job, &running);
    let next = step::charged(&trial.setup, trial.change(), &running, job, charged);
    trial.commit(next);
    id
}

fn emit(trial: &mut Trial, emission: Emission) {
    let mut next = Transition::from(trial.change());
    if emit::emitted(&trial.setup, &mut next, &trial.job.as_ref().unwrap().call, vec![emission]) {
        next.job = trial.job.take();
    }
    trial.commit(next);
}

#[test]
fn a_result_completes_the_task() {
    let mut trial = Trial::of("plain");
    assert_eq!((trial.run().state(), trial.output()), (TaskState::Completed, "done".into()));
    assert_eq!(trial.evidence(), ["run started", "run ok"]);
}

#[test]
fn a_step_pauses_in_each_way() {
    assert_eq!(Trial::of("count").run().pause_kind(), PauseKind::Input);
    assert_eq!(Trial::of("count").run().answer("3").run().pause_kind(), PauseKind::Approval);
    assert_eq!(Trial::of("draft").run().pause_kind(), PauseKind::Review);
    assert_eq!(Trial::of("connect").run().state(), TaskState::AuthRequired);
}

#[test]
fn a_step_fails_in_each_way() {
    let failed = |rejected| Ended::Method(Ending::Failed { failure: Failure::new("no", "No."), rejected });
    for (ended, state, code) in [
        (failed(false), TaskState::Failed, "no"),
        (failed(true), TaskState::Rejected, "no"),
        (Ended::Fatal(step::timed_out(Duration::from_secs(1))), TaskState::Failed, "timeout"),
    ] {
        assert_eq!(Trial::of("plain").end(ended).failure(), (state, code.into()));
    }
}

#[test]
fn the_cause_of_an_internal_failure_is_not_stored() {
    let mut trial = Trial::of("plain");
    trial.end(Ended::Method(Ending::Internal("a secret".into())));
    assert_eq!((trial.failure().1, trial.internal_cause.as_deref()), ("internal".into(), Some("a secret")));
    assert!(!String::from_utf8_lossy(trial.log.bytes()).contains("secret"));
}

#[test]
fn emissions_are_kept_up_to_the_limit_on_artifacts() {
    let mut trial = Trial::of("plain");
    trial.setup.limits.artifact_bytes = 40;
    emit(&mut trial, Emission::Progress("half".into()));
    emit(&mut trial, Emission::Preview { text: "so far".into(), append: false });
    assert_eq!(trial.task().status.message.unwrap().text().unwrap(), "half");
    assert_eq!((trial.state(), trial.output()), (TaskState::Working, "so far".into()));
    emit(&mut trial, Emission::Preview { text: "and too much more".into(), append: true });
    assert_eq!(trial.failure(), (TaskState::Failed, "too_large".into()));
}

#[test]
fn a_step_runs_once_it_is_paid_for() {
    let mut trial = Trial::of("dear");
    assert_eq!(trial.running().stage, Stage::Budget);
    assert_eq!(charge(&mut trial, Charged::Paid), trial.running().effect);
    assert_eq!(trial.run().evidence(), ["budget ok", "run started", "run ok"]);
}

#[test]
fn a_charge_that_is_in_doubt_is_tried_again_under_its_id_and_a_refused_one_is_not() {
    for (charged, is_same) in [(Charged::Unknown, true), (Charged::Refused("No.".into()), false)] {
        let mut trial = Trial::of("dear");
        let first = charge(&mut trial, charged);
        assert_eq!(trial.pause_kind(), PauseKind::Budget);
        assert_eq!(charge(trial.answer("again"), Charged::Paid) == first, is_same);
    }
}

#[test]
fn a_sign_in_never_leads_to_a_method_that_has_an_approver() {
    let mut trial = Trial::of("misconnect");
    assert_eq!(trial.run().failure(), (TaskState::Failed, "internal".into()));
    assert!(trial.internal_cause.unwrap().contains("`answered_by`"));
}
