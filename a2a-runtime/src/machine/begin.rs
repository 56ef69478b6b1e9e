//! A step is put on record.

use super::pause::{Ask, pause};
use super::{Job, Setup, Transition};
use crate::agent::definition::Run;
use crate::protocol::{File, Outcome, PauseKind, Stage, TaskState};
use crate::task::call::Call;
use crate::task::entry::Entry;
use crate::task::files;
use crate::task::phase::{Phase, Running};
use std::borrow::Cow;
use uuid::Uuid;

/// Takes a skill's checked arguments to its approval, or to its first step. `place` is the skill's in the catalog.
pub fn begin_skill(setup: &Setup, next: &mut Transition, place: usize, call: Call, run: Run) {
    let (skill, callable) = setup.catalog.skill_at(place);
    next.change.record.skill = Some(skill.id.clone());
    if skill.approval.is_some() {
        let mut arguments = call.fields.clone();
        skill.files.iter().for_each(|file| arguments.get_mut(&file.name).into_iter().for_each(files::describe));
        let question = match skill.transient {
            true => format!("May `{}` run with the arguments that you sent?", skill.id),
            false => format!("May `{}` run with these arguments? {arguments}", skill.id),
        };
        // The owner has sent them, and has them in the history.
        let for_approver = skill.files.iter().filter(|_| callable.who.is_approver());
        let shown = for_approver.flat_map(|file| File::parts_of(&call.fields[&file.name])).flatten().collect();
        pause(setup, &mut next.change, call, Ask { shown, ..Ask::new(PauseKind::Approval, &question) });
    } else {
        let effect = next.change.now.new_id();
        begin_step(setup, next, Job::of_method(callable, call, run), effect, None);
    }
}

/// `answered` is how an approver decided, or someone else answered, and who that was.
pub fn begin_step(setup: &Setup, next: &mut Transition, job: Job, effect: Uuid, answered: Option<(Outcome, &str)>) {
    let (change, step) = (&mut next.change, job.call.target.name());
    let is_charged = job.terms.cost > 0 && setup.has_budget && job.call.retries.is_none();
    let is_repeatable = job.terms.idempotent || is_charged;
    let stage = if is_charged { Stage::Budget } else { job.call.target.stage() };
    let earlier_runs =
        change.record.running().filter(|running| running.effect == effect).map_or(0, |running| running.runs);
    let steps_in_a_row = &mut change.record.counts.steps_in_a_row;
    *steps_in_a_row = steps_in_a_row.saturating_add((earlier_runs == 0).into());
    let call = (is_repeatable && (*steps_in_a_row > 1 || files::are_in(&job.call))).then(|| job.call.clone());
    if is_repeatable && earlier_runs == 0 && call.is_none() {
        change.push(Entry::Call(Cow::Borrowed(&*job.call).into()));
    }
    let running =
        Running { step: step.into(), stage, effect, runs: earlier_runs + 1, is_repeatable, call, on_expiry: None };
    change.enter(TaskState::Working, Phase::Running(running), None, None);
    if let Some((outcome, by)) = answered {
        change.add_evidence(step, Stage::Approval, outcome, effect, Some(by));
    }
    if !is_charged {
        change.add_evidence(step, stage, Outcome::Started, effect, None);
    }
    next.job = Some(job.into());
}
