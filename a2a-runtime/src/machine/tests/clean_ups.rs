use super::desk::*;
use crate::agent::abandoned::Why;
use crate::agent::port::Emission;
use crate::agent::step::{Ending, Resumption};
use crate::machine::access::Actor;
use crate::machine::clean_up::{self, Plan, Run};
use crate::machine::step::Ended;
use crate::machine::{emit, wake};
use crate::protocol::{Failure, TaskState};
use crate::store::{Edit, ItemKind};
use crate::task::call::{Call, Target};
use crate::task::clean_up::{CleanUp, LEASE, Owed};
use crate::task::format;
use serde_json::json;
use std::time::Duration;

fn undo(seat: u8, repeats: usize) -> Emission {
    let call = Resumption { agent: setup().catalog.identity, method: "undo", state: Ok(json!({"seat": seat})) };
    Emission::CleanUp { call, repeats }
}

fn emit(trial: &mut Trial, emissions: Vec<Emission>) -> &mut Trial {
    let (job, mut next) = (trial.job.take().unwrap(), trial.change().into());
    if emit::emitted(&trial.setup, &mut next, &job.call, emissions) {
        next.job = Some(job);
    }
    trial.commit(next)
}

fn with_clean_up(skill: &str) -> Trial {
    let mut trial = Trial::of(skill);
    emit(&mut trial, vec![undo(1, 0)]);
    trial
}

/// The list that the last commit has stored.
fn owed(trial: &Trial) -> Owed {
    let [Edit::Insert(item)] = &trial.edits[..] else { panic!("{:?}", trial.edits) };
    let owed: Owed = format::decode(&item.body).unwrap();
    let due = if owed.waits_for_step { trial.now.time + LEASE } else { trial.now.time };
    assert_eq!((item.kind, item.due, &trial.record.clean_ups), (ItemKind::OWED_CLEAN_UPS, Some(due), &Vec::new()));
    owed
}

#[test]
fn each_ending_with_no_result_owes_the_clean_ups_and_says_why() {
    let reason = |trial: &mut Trial| (owed(trial).why, owed(trial).waits_for_step);
    let cancel = |trial: &mut Trial| {
        reason(trial.commit(wake::cancel(&trial.record, &Actor::Caller(owner()), trial.now).unwrap()))
    };
    let public = || Ended::Method(Ending::Failed { failure: Failure::new("timeout", "Ours."), rejected: false });
    assert_eq!(cancel(&mut with_clean_up("count")), (Why::Canceled, true));
    assert_eq!(cancel(with_clean_up("count").run()), (Why::Canceled, false));
    assert_eq!(reason(with_clean_up("count").run().answer("/cancel")), (Why::Canceled, false));
    assert_eq!(reason(with_clean_up("count").run().answer("3").run().answer("no")), (Why::Denied, false));
    assert_eq!(reason(with_clean_up("count").run().wait(PAUSE_TTL).wake(None)), (Why::Expired, false));
    assert_eq!(reason(with_clean_up("count").end(public())), (Why::Failed, true));
    assert_eq!(reason(with_clean_up("count").end(Ended::TimedOut(MINUTE))), (Why::TimedOut, true));
    assert_eq!(reason(with_clean_up("count").cut_off()), (Why::Interrupted, false));
}

#[test]
fn a_result_or_a_drop_deletes_the_clean_ups() {
    assert!(matches!(with_clean_up("plain").run().edits[..], [Edit::Delete(_)]));
    let mut trial = with_clean_up("plain");
    assert!(matches!(emit(&mut trial, vec![undo(2, 0), Emission::DropCleanUps]).edits[..], [Edit::Delete(_)]));
    assert_eq!(trial.cut_off().edits, []);
}

#[test]
fn a_step_that_runs_again_registers_only_what_is_new() {
    let mut trial = with_clean_up("safe");
    assert_eq!(emit(trial.cut_off(), vec![undo(1, 0)]).edits, []);
    assert_eq!(emit(&mut trial, vec![undo(1, 1), undo(2, 0)]).record.clean_ups.len(), 3);
}

#[test]
fn a_step_that_passes_the_limit_fails_and_those_before_it_are_owed() {
    let mut trial = with_clean_up("plain");
    trial.setup.limits.clean_ups_per_call = 1;
    assert_eq!(emit(&mut trial, vec![undo(2, 0)]).failure(), (TaskState::Failed, "too_large".into()));
    assert_eq!(owed(&trial).left.len(), 1);
}

#[test]
fn a_clean_up_is_tried_for_a_day_unless_its_error_is_public() {
    let (mut owed, start, day) = (owed(with_clean_up("plain").cut_off()), now().time, 24 * 60 * MINUTE);
    let mut next_try = |ending, time| match clean_up::ended(&mut owed, day, Ended::Method(ending), time) {
        Run::Failed { next_try, .. } => next_try,
        Run::Done => panic!("it failed"),
    };
    assert_eq!(next_try(Ending::Internal("down".into()), start), Some(start + Duration::from_secs(1)));
    assert_eq!(next_try(Ending::Failed { failure: Failure::new("no", "No."), rejected: false }, start), None);
    assert_eq!(next_try(Ending::Internal("down".into()), start + day), None);
}

#[test]
fn a_clean_up_that_cannot_run_or_keeps_being_cut_off_is_given_up_in_the_end() {
    let mut trial = with_clean_up("plain");
    let CleanUp { call, .. } = format::decode(&trial.edits[0].item().body).unwrap();
    let (owed, start, day) = (owed(trial.cut_off()), trial.now.time, 24 * 60 * MINUTE);
    let plan = |owed: &Owed, call: &Call, time| clean_up::plan(&trial.setup, owed, Some(call.clone()), time);
    let gone = Call { target: Target::Resume("gone".into()), ..call.clone() };
    assert!(matches!(plan(&owed, &gone, start), Plan::Leave));
    assert!(matches!(plan(&owed, &gone, start + PAUSE_TTL), Plan::GiveUp(_)));
    assert!(matches!(plan(&owed, &call, start + 400 * day), Plan::Run(_)));
    let cut_off = Owed { unfinished_runs: 3, ..owed };
    assert!(matches!(plan(&cut_off, &call, start), Plan::Run(_)));
    assert!(matches!(plan(&cut_off, &call, start + day), Plan::GiveUp(_)));
}
