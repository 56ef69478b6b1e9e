use super::desk::*;
use crate::agent::caller::Caller;
use crate::machine::access::Actor;
use crate::machine::answer::{Refusal, answer};
use crate::protocol::{ErrorKind, PauseKind, TaskState};
use crate::task::call::Target;
use crate::task::phase::{Paused, Phase};
use std::sync::Arc;
use std::time::Duration;

fn error_kind(refusal: Refusal) -> ErrorKind {
    if let Refusal::Error(error) = refusal { error.kind } else { panic!("{refusal:?}") }
}

#[test]
fn an_answer_begins_the_next_step_under_the_effect_id_of_its_pause() {
    let mut trial = Trial::of("count");
    let effect = trial.run().paused().effect;
    assert!(matches!(trial.refusal("many"), Refusal::BadAnswer(_)));
    let running = trial.answer("3").running();
    assert_eq!((&*running.step, running.effect), ("counted", effect));
}

#[test]
fn an_approval_is_granted_denied_or_canceled() {
    assert_eq!(Trial::of("wipe").answer("yes").evidence(), ["approval paused", "approval ok", "run started"]);
    assert_eq!(Trial::of("wipe").answer("no").failure(), (TaskState::Rejected, "denied".into()));
    assert_eq!(Trial::of("wipe").answer("/cancel").state(), TaskState::Canceled);
}

#[test]
fn a_method_that_takes_a_decision_hears_of_a_denial() {
    let mut trial = Trial::of("count");
    assert_eq!(trial.run().answer("3").run().answer("yes").run().answer("no").run().output(), "0");
}

#[test]
fn a_second_grant_must_come_later_or_name_its_pause() {
    let granted_once = || {
        let mut trial = Trial::of("count");
        trial.run().answer("3").run().answer("yes").run();
        trial
    };
    assert!(matches!(granted_once().wait(Duration::from_millis(1999)).refusal("yes"), Refusal::Late(_)));
    assert_eq!(granted_once().wait(Duration::from_secs(2)).answer("yes").run().output(), "3");
    let mut named = granted_once();
    assert_eq!(named.answer(&format!("yes {}", named.paused().effect)).state(), TaskState::Working);
    let mut set_back = granted_once();
    set_back.now.time = set_back.now.time - Duration::from_secs(600);
    assert_eq!(set_back.answer("yes").state(), TaskState::Working);
}

#[test]
fn an_answer_that_lost_a_race_does_not_answer_the_next_question() {
    let mut trial = Trial::of("count");
    let first = trial.run().paused().effect;
    trial.answer("3").run();
    let late = answer(&trial.setup, &trial.record, &Actor::Host, &saying("yes"), Some(first), trial.now);
    assert!(matches!(late, Err(Refusal::Late(_))));
}

#[test]
fn a_draft_is_revised_until_it_is_accepted() {
    let mut trial = Trial::of("draft");
    assert_eq!((trial.run().answer("second").run().pause_kind(), trial.record.counts.drafts), (PauseKind::Review, 2));
    assert_eq!((trial.answer("accept").state(), trial.output()), (TaskState::Completed, "second".into()));
}

#[test]
fn what_ends_a_wait_for_authorization_is_not_kept() {
    let mut trial = Trial::of("connect");
    assert_eq!(trial.run().answer("my password").run().state(), TaskState::Completed);
    assert!(!String::from_utf8_lossy(trial.log.bytes()).contains("password"));
}

#[test]
fn only_another_who_holds_the_scope_grants_a_scoped_approval() {
    let holder = |id| Actor::Caller(Caller::new(id).with_scopes(["boss"]));
    let refusal = |actor, text| Trial::of("release").try_answer(&actor, text).err();
    assert!(matches!(refusal(holder("owner"), "yes"), Some(Refusal::BadAnswer(_))));
    assert!(matches!(refusal(holder("other"), "/cancel"), Some(Refusal::BadAnswer(_))));
    assert_eq!(error_kind(refusal(Actor::Caller(Caller::new("other")), "yes").unwrap()), ErrorKind::TaskNotFound);
    for (actor, text) in [(holder("other"), "yes"), (Actor::Host, "yes"), (holder("owner"), "no")] {
        assert!(refusal(actor, text).is_none());
    }
}

#[test]
fn a_task_that_is_not_paused_takes_no_message() {
    assert_eq!(error_kind(Trial::of("plain").refusal("yes")), ErrorKind::Unsupported);
    assert_eq!(error_kind(Trial::of("plain").run().refusal("yes")), ErrorKind::Unsupported);
}

#[test]
fn a_task_at_its_limit_of_messages_can_still_be_accepted() {
    let mut trial = Trial::of("draft");
    trial.setup.limits.messages_per_task = 2;
    assert_eq!(error_kind(trial.run().refusal("second")), ErrorKind::Unsupported);
    assert_eq!(trial.answer("accept").state(), TaskState::Completed);
}

#[test]
fn a_pause_whose_method_is_gone_can_only_be_canceled() {
    let mut trial = Trial::of("count");
    let mut paused: Paused = trial.run().paused().clone();
    paused.call.target = Target::Resume("gone".into());
    Arc::make_mut(&mut trial.record).phase = Phase::Paused(paused.into());
    assert!(matches!(trial.refusal("3"), Refusal::CannotResume));
    assert_eq!(trial.answer("/cancel").state(), TaskState::Canceled);
}
