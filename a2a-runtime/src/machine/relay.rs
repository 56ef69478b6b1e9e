//! An answer to a peer's question is passed on.

use super::Transition;
use super::delegation::advance;
use super::permission::{Attempt, Refusal};
use crate::agent::keys::AnswerType;
use crate::input::answer::Meaning;
use crate::input::relayed::Relayed;
use crate::protocol::{Content, Message, Outcome, Part, Pause, Role, STRUCTURED_INPUT, Stage, TaskState};
use crate::task::call::Call;
use crate::task::delegation::LegState;
use crate::task::phase::Phase;
use serde_json::json;

/// `by_person` says whether the answer was marked as a person's. The mark is passed on only then.
pub fn pass_on(
    attempt: &Attempt,
    next: &mut Transition,
    mut call: Call,
    meaning: Meaning,
    by_person: bool,
) -> Result<(), Refusal> {
    let (setup, paused, now) = (attempt.setup, attempt.paused, next.change.now.time);
    let (Some(relayed), Some(delegation)) = (attempt.relayed, &mut call.delegation) else {
        return Err(Refusal::CannotResume);
    };
    let place = delegation.asking().filter(|_| call.files.is_empty()).ok_or(Refusal::CannotResume)?;
    let is_denial = matches!(&meaning, Meaning::Decision(decision, _) if !decision.granted);
    let mut parts = parts(relayed, &attempt.sending.message, meaning);
    parts.iter_mut().filter(|_| by_person).for_each(Part::mark_as_persons);
    let leg = &mut delegation.legs[place];
    let (task_id, context_id) = leg.task.clone().unzip();
    let answer = Message {
        message_id: paused.effect.into(),
        task_id,
        context_id,
        role: Role::User,
        parts,
        ..Message::default()
    };
    (leg.state, leg.since, leg.next_visit) = (LegState::Unsent, now, now);
    (leg.answered, leg.remark) = (Some(relayed.pause.mark.clone()), None);
    (call.answer[place], call.who) = (json!(answer), None);

    next.change.enter(TaskState::Working, Phase::Ended, None, None);
    let (outcome, by) =
        (if is_denial { Outcome::Denied } else { Outcome::Ok }, attempt.actor.as_answerer().to_string());
    next.change.add_evidence(call.target.name(), Stage::Approval, outcome, paused.effect, Some(&by));
    advance(setup, next, call, paused.on_expiry.clone(), true);
    Ok(())
}

fn parts(relayed: &Relayed, message: &Message, meaning: Meaning) -> Vec<Part> {
    let answer = match meaning {
        _ if relayed.callable.method.answer_type == AnswerType::Free => {
            return message.latest_turn().iter().map(|part| retagged(part, &relayed.pause)).collect();
        }
        Meaning::Decision(decision, mut fields) => {
            fields.extend(json!(decision).as_object().cloned().unwrap_or_default());
            fields.into()
        }
        Meaning::Accept => json!({"accept": true}),
        Meaning::Value(value) if !relayed.pause.takes_files => value,
        _ => json!({}),
    };
    relayed.pause.parts_of_answer(answer).into_iter().chain(message.latest_files().cloned()).collect()
}

/// A tag binds an answer to this task's pause, so the peer's own takes its place, if that has one.
fn retagged(part: &Part, pause: &Pause) -> Part {
    let mut part = part.clone();
    match (part.metadata.remove(STRUCTURED_INPUT), &part.content) {
        (Some(_), Content::Data(data)) => pause.parts_of_answer(data.clone()).swap_remove(0),
        _ => part,
    }
}
