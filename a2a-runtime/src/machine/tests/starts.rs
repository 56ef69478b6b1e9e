use super::desk::*;
use crate::agent::reply::Reply;
use crate::agent::step::Ending;
use crate::machine::start::{Start, replied};
use crate::machine::step::Ended;
use crate::protocol::{PauseKind, Stage, TaskState};

#[test]
fn a_first_step_is_on_record_before_it_runs() {
    let trial = Trial::of("plain");
    assert_eq!((trial.state(), trial.running().stage, trial.running().runs), (TaskState::Working, Stage::Run, 1));
    assert_eq!((trial.evidence(), trial.task().history.len()), (vec!["run started".into()], 1));
}

#[test]
fn a_skill_that_needs_an_approval_pauses_first() {
    let trial = Trial::of("wipe");
    assert_eq!((trial.state(), trial.pause_kind()), (TaskState::InputRequired, PauseKind::Approval));
    assert_eq!(trial.paused().expires, now().time + PAUSE_TTL);
}

#[test]
fn a_mistake_in_text_is_a_rejected_task() {
    assert_eq!(Trial::of("unknown").failure(), (TaskState::Rejected, "no_skill".into()));
}

#[test]
fn only_a_task_that_could_pause_counts_as_one() {
    let may_pause = |skill| matches!(start(&setup(), &calling(skill)), Start::Task { may_pause: true, .. });
    assert_eq!(["plain", "count", "wipe", "draft", "dear"].map(may_pause), [false, true, true, true, true]);
}

#[test]
fn a_reply_makes_a_task_only_if_it_fails() {
    let reply = |ending| {
        let Start::Reply { change, place, .. } = start(&setup(), &calling("hello")) else { panic!("it made a task") };
        replied(&setup(), change, place, &calling("hello"), Ended::Method(ending))
    };
    assert_eq!(reply(Ending::Reply(Reply::new("hi"))).ok().unwrap().task_id, None);
    let failed = Trial::after(setup(), *reply(Ending::Internal("a secret".into())).unwrap_err());
    assert_eq!(failed.failure(), (TaskState::Failed, "internal".into()));
}
