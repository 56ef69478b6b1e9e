//! A task that a model drives. A turn is a step like any other, and so is each call that the model makes.

use super::begin::{begin_skill, begin_step};
use super::output::deliver;
use super::pause::{Ask, pause};
use super::{Job, ModelTerms, Setup, Transition};
use crate::agent::abandoned::Why;
use crate::agent::card::shortened;
use crate::agent::contract::OutputKind;
use crate::agent::definition::Run;
use crate::input::{Losses, Problem};
use crate::protocol::{Failure, Metadata, Outcome, PauseKind, json};
use crate::task::call::{Call, Target};
use crate::task::change::Change;
use crate::task::entry::{Entry, Json};
use crate::task::record::Record;
use crate::task::transcript::{ModelCall, ModelTurn};
use serde_json::{Value, json};
use std::borrow::Cow;

/// The terms of the model, if one drives the task. The end of a skill then goes back to it.
pub fn driver(setup: &Setup, record: &Record) -> Option<ModelTerms> {
    setup.model.filter(|_| record.model.is_some())
}

pub fn start(setup: &Setup, model: ModelTerms, next: &mut Transition, metadata: &Metadata) {
    next.change.loop_state().turns_left = model.max_turns;
    next.change.push(Entry::RequestMetadata(Json(&json::to_text(metadata))));
    advance(setup, model, next);
}

/// Applies what the model said: it either calls skills, or gives the task's output.
pub fn take_turn(setup: &Setup, model: ModelTerms, next: &mut Transition, turn: ModelTurn) -> Result<(), Failure> {
    let change = &mut next.change;
    if turn.calls.is_empty() {
        deliver(setup, change, OutputKind::Text, &turn.text.into())?;
        change.add_stage_evidence(Outcome::Ok);
        change.complete();
        return Ok(());
    }
    change.add_stage_evidence(Outcome::Ok);
    change.push(Entry::Turn(Cow::Borrowed(&turn)));
    let state = change.loop_state();
    (state.turns_left, state.waiting) = (state.turns_left.saturating_sub(1), turn.calls.into());
    advance(setup, model, next);
    Ok(())
}

/// Gives the model what came of its current call, and goes on.
pub fn report(setup: &Setup, model: ModelTerms, next: &mut Transition, result: Result<Value, Failure>) {
    let change = &mut next.change;
    match &result {
        Ok(_) => change.drop_clean_ups(),
        Err(_) => change.abandon(Why::Failed),
    }
    add_result(change, result);
    (change.record.skill, change.record.counts.drafts, change.loop_state().draft) = (None, 0, None);
    advance(setup, model, next);
}

/// Begins the next call of the last turn or, if there is none, the next turn.
fn advance(setup: &Setup, model: ModelTerms, next: &mut Transition) {
    next.change.end_row();
    while let Some(waiting) = next.change.loop_state().waiting.pop_front() {
        match read_call(setup, &next.change.record, waiting) {
            Ok((place, call, run)) => return begin_skill(setup, next, place, call, run),
            Err(failure) => add_result(&mut next.change, Err(failure)),
        }
    }
    let turn = Call::new(Target::Model, Value::Null, 0);
    if next.change.loop_state().turns_left == 0 {
        let question = format!("The model has taken its {} turns and has not finished.", model.max_turns);
        let ask = Ask { reason: Some("max_turns"), ..Ask::new(PauseKind::Model, &question) };
        pause(setup, &mut next.change, turn, ask);
    } else {
        let effect = next.change.now.new_id();
        begin_step(setup, next, Job::of_turn(model, turn), effect, None);
    }
}

fn read_call(setup: &Setup, record: &Record, call: ModelCall) -> Result<(usize, Call, Run), Failure> {
    let catalog = &setup.catalog;
    let is_offered =
        |place: &usize| catalog.contract.tools_for(&record.owner).any(|tool| tool.id == catalog.skill_at(*place).0.id);
    let unknown = || Failure::new("no_skill", format!("There is no tool {:?}.", shortened(&call.skill, 100)));
    let place = catalog.place_of(&call.skill).filter(is_offered).ok_or_else(unknown)?;
    let (skill, callable) = catalog.skill_at(place);
    // A bare value is not taken here: from a model, a string is arguments that are not JSON.
    let arguments = match call.arguments {
        Value::Object(object) => callable.form.read_object(object.into(), &Losses::default()),
        Value::Null => callable.form.check(json!({})),
        Value::String(text) if text.trim().is_empty() => callable.form.check(json!({})),
        _ => Err(Problem::new("they are not a JSON object")),
    };
    let arguments = arguments.and_then(|arguments| callable.files.give(arguments, &[]));
    match arguments.and_then(|arguments| Ok((callable.prepare(&arguments, &Value::Null)?, arguments))) {
        Ok((run, arguments)) => Ok((place, Call::new(Target::Skill(skill.id.clone()), arguments, 0), run)),
        Err(problem) => {
            let right = callable.form.outline().join(", ");
            Err(Failure::new("invalid_input", format!("The arguments are wrong: {problem}. They must be {{{right}}}.")))
        }
    }
}

fn add_result(change: &mut Change, result: Result<Value, Failure>) {
    let result = result.unwrap_or_else(|failure| json!({"error": failure}));
    change.push(Entry::ToolResult(&result.to_string()));
}
