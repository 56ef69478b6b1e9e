use super::desk::*;
use crate::machine::access::Actor;
use crate::machine::wake::{self, Due};
use crate::protocol::{ErrorKind, Stage, TaskState};
use crate::task::record::Record;
use std::time::Duration;

#[test]
fn a_pause_is_canceled_when_its_time_has_come() {
    let mut trial = Trial::of("wipe");
    trial.wait(PAUSE_TTL - Duration::from_micros(1));
    assert!(matches!(trial.due(None), Due::NotYet));
    trial.wait(Duration::from_micros(1));
    assert_eq!(trial.wake(None).state(), TaskState::Canceled);
    assert!(matches!(trial.due(None), Due::NotYet));
}

#[test]
fn a_step_that_was_cut_off_is_not_run_again() {
    assert_eq!(Trial::of("plain").cut_off().failure(), (TaskState::Failed, "interrupted".into()));
}

#[test]
fn an_idempotent_step_starts_three_times_in_all_under_one_effect_id() {
    let mut trial = Trial::of("safe");
    let effect = trial.running().effect;
    for runs in [2, 3] {
        let running = trial.cut_off().running();
        assert_eq!((running.effect, running.runs), (effect, runs));
    }
    assert_eq!(trial.cut_off().failure().1, "interrupted");
}

#[test]
fn a_step_that_was_still_being_charged_is_charged_again_under_the_same_id() {
    let mut trial = Trial::of("dear");
    let effect = trial.running().effect;
    let running = trial.cut_off().running();
    assert_eq!((running.stage, running.effect), (Stage::Budget, effect));
}

#[test]
fn a_paused_task_has_no_step_to_settle() {
    let trial = Trial::of("wipe");
    assert!(wake::cut_off(&trial.setup, &trial.record, None, trial.now).is_none());
}

#[test]
fn a_task_that_cannot_be_read_is_canceled_from_its_head_alone() {
    let mut trial = Trial::of("wipe");
    let head = trial.record.head();
    let next = wake::cancel_damaged(&Record::standing_in_for(&head), &Actor::Caller(owner()), false, trial.now);
    let ended = trial.commit(next).record.head();
    assert_eq!(
        (ended.state, ended.id, ended.owner, ended.context),
        (TaskState::Canceled, head.id, head.owner, head.context)
    );
}

#[test]
fn any_unfinished_task_is_canceled_once() {
    for mut trial in ["plain", "wipe"].map(Trial::of) {
        assert_eq!(
            trial.commit(wake::cancel(&trial.record, &Actor::Caller(owner()), trial.now).unwrap()).state(),
            TaskState::Canceled
        );
        assert_eq!(
            wake::cancel(&trial.record, &Actor::Caller(owner()), trial.now).err().unwrap().kind,
            ErrorKind::TaskNotCancelable
        );
    }
}
