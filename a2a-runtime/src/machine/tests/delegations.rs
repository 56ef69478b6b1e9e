use super::desk::*;
use crate::machine::access::Actor;
use crate::machine::visit::{self, Report};
use crate::machine::wake::{self, Due};
use crate::machine::{Sending, Setup};
use crate::protocol::{PauseKind, Stage, TaskState};
use crate::store::{Edit, ItemKind};
use crate::task::delegation::{Leg, LegState};
use serde_json::json;
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

fn handing_over(calls: u8) -> Sending {
    saying(&json!({"skill": "hand_over", "calls": calls}).to_string())
}

/// A task whose first visit is about to send so many calls.
fn delegating(calls: u8) -> Trial {
    let mut trial = Trial::started(setup(), &handing_over(calls));
    trial.run();
    trial
}

fn in_state(state: &str) -> Report {
    let message = json!({"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "Well?"}]});
    let task = json!({"task": {"id": "t", "status": {"state": format!("TASK_STATE_{state}"), "message": message}}});
    Report::Reply { reply: serde_json::from_value(task).unwrap(), may_end_soon: false }
}

impl Trial {
    fn visit(&mut self, reports: impl IntoIterator<Item = (usize, Report)>) -> &mut Self {
        assert_eq!(self.running().stage, Stage::Delegate);
        let (job, mut next) = (self.job.take().unwrap(), self.change().into());
        visit::ended(&self.setup, &mut next, job.call, reports.into_iter().collect(), true);
        self.commit(next)
    }

    fn leg(&self) -> &Leg {
        &self.record.phase.delegation().unwrap().legs[0]
    }

    fn cancels(&self) -> usize {
        self.edits
            .iter()
            .filter(|edit| matches!(edit, Edit::Insert(item) if item.kind == ItemKind::PEER_CANCEL))
            .count()
    }
}

#[test]
fn a_call_is_on_record_as_in_doubt_before_it_is_sent_and_keeps_its_id_through_a_crash() {
    let mut trial = delegating(1);
    let id = trial.leg().id;
    assert_eq!(trial.leg().state, LegState::InDoubt);
    trial.cut_off().wake(None);
    assert_eq!((trial.leg().id, trial.leg().state), (id, LegState::InDoubt));
    assert_eq!(trial.visit([(0, Report::UnknownFate)]).cancels(), 1);
    assert_eq!(trial.run().output(), "unknown_fate");
}

#[test]
fn polls_add_nothing_to_the_log_and_grow_rare() {
    let mut trial = Trial::started(Setup { pause_ttl: 2 * PAUSE_TTL, ..setup() }, &handing_over(1));
    trial.run();
    trial.visit([(0, in_state("WORKING"))]);
    let (logged, mut delays) = (trial.record.positions.end, Vec::new());
    while delays.last() != Some(&(5 * MINUTE)) {
        let delay = trial.leg().next_visit.since(trial.now.time);
        assert!(matches!(trial.due(None), Due::NotYet));
        trial.wait(delay).wake(None).visit([(0, in_state("WORKING"))]);
        delays.push(delay);
    }
    assert!(delays[0] == SECOND / 5 && delays.is_sorted() && trial.record.positions.end == logged);
    assert_eq!(trial.wait(5 * MINUTE).wake(None).visit([(0, in_state("COMPLETED"))]).run().output(), "Well?");
}

#[test]
fn a_cancel_and_an_expiry_store_a_cancel_for_each_peer_that_is_at_work() {
    let reports =
        || [in_state("WORKING"), in_state("COMPLETED"), Report::NoNews, Report::InDoubt].into_iter().enumerate();
    let (mut canceled, mut expired) = (delegating(4), delegating(4));
    let cancel =
        wake::cancel(&canceled.visit(reports()).record.clone(), &Actor::Caller(owner()), canceled.now).unwrap();
    canceled.commit(cancel);
    expired.visit(reports()).wait(PAUSE_TTL).wake(None);
    for trial in [canceled, expired] {
        assert_eq!((trial.state(), trial.cancels()), (TaskState::Canceled, 2));
    }
}

#[test]
fn a_question_waits_a_little_for_other_calls_to_go_out() {
    let mut trial = delegating(2);
    assert_eq!(trial.visit([(0, in_state("INPUT_REQUIRED")), (1, Report::NoNews)]).state(), TaskState::Working);
    assert_eq!(trial.wait(10 * SECOND).wake(None).visit([(1, Report::NoNews)]).pause_kind(), PauseKind::Input);
}

#[test]
fn an_answer_is_sent_under_its_pauses_id_and_a_refused_one_brings_the_question_back() {
    let mut trial = delegating(1);
    let first = trial.visit([(0, in_state("INPUT_REQUIRED"))]).paused().effect;
    assert_eq!(trial.answer("Tea.").job.as_ref().unwrap().call.answer[0]["messageId"], first.to_string());
    trial.visit([(0, Report::Refused("No.".into()))]).visit([(0, in_state("INPUT_REQUIRED"))]);
    assert_ne!(trial.paused().effect, first);
}

#[test]
fn a_peer_that_goes_on_showing_an_answered_question_asks_it_again_in_the_end() {
    for reply in [in_state("INPUT_REQUIRED"), Report::UnknownFate] {
        let mut trial = delegating(1);
        trial.visit([(0, in_state("INPUT_REQUIRED"))]).answer("Tea.").visit([(0, reply)]);
        if trial.record.running().is_some() {
            trial.visit([(0, in_state("INPUT_REQUIRED"))]);
        }
        let mut state_after = |time| trial.wait(time).wake(None).visit([(0, in_state("INPUT_REQUIRED"))]).state();
        assert_eq!([state_after(4 * MINUTE), state_after(MINUTE)], [TaskState::Working, TaskState::InputRequired]);
    }
}

#[test]
fn a_peers_failure_is_kept_only_in_part() {
    let mut trial = delegating(1);
    trial.visit([(0, Report::Refused("x".repeat(1 << 20)))]);
    assert!(trial.job.as_ref().unwrap().call.answer.to_string().len() < 20_000);
    assert_eq!(trial.run().output(), "refused");
}

#[test]
fn a_build_without_the_peer_leaves_the_delegation_as_it_is() {
    let mut trial = delegating(1);
    trial.visit([(0, in_state("WORKING"))]).setup.peers.clear();
    assert!(matches!(trial.wait(MINUTE).due(None), Due::Stranded));
}
