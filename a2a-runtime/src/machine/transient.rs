//! A `transient` skill's arguments, and the messages that bring them, are never stored.
//!
//! Its call holds a keyed digest in their place. If it must wait, the answer brings them again.

use super::permission::{Attempt, Refusal};
use super::{Job, Setup};
use crate::agent::contract::Skill;
use crate::agent::schema;
use crate::input::catalog::Callable;
use crate::input::statements::{REPLAY_FIELD, replay_in};
use crate::input::{Problem, text};
use crate::protocol::{Content, Error, Failure, File, Message, Metadata, Part, json};
use crate::task::call::{Call, Target};
use crate::task::change::Change;
use crate::task::ids::arguments_digest;
use serde_json::{Value, json};
use uuid::Uuid;

const NOT_STORED: &str = "This message was not stored.";

/// What the history shows in place of a message.
pub fn placeholder(message: &Message) -> Message {
    Message {
        message_id: message.message_id.clone(),
        role: message.role,
        reference_task_ids: message.reference_task_ids.clone(),
        parts: vec![Part::text(NOT_STORED)],
        metadata: Metadata::from_iter([("transient".into(), true.into())]),
        ..Message::default()
    }
}

/// Some clients send the whole transcript with each turn. If its earlier turns may hold a call of a transient skill,
/// placeholders take their place.
pub fn hide_earlier_calls(setup: &Setup, message: &mut Message) {
    if !may_be_meant(setup, None) {
        return;
    }
    let skills = &setup.catalog.contract.skills;
    let may_hold_a_call = |earlier: &str| {
        let needs_no_name = |skill: &Skill| skill.default || skills.len() == 1 || setup.chooser.is_some();
        skills.iter().any(|skill| skill.transient && (needs_no_name(skill) || has_word(earlier, &skill.id)))
    };
    let latest = message.latest_turn();
    let mut earlier = message.parts.iter().filter(|part| !latest.as_ptr_range().contains(&std::ptr::from_ref(*part)));
    if earlier.any(|part| may_hold_a_call(&words_of(part))) {
        message.parts = [&[Part::text(NOT_STORED)], latest].concat();
    }
    for part in &mut message.parts {
        if let Content::Text(text) = &mut part.content
            && let Some((earlier, latest)) = text::split_transcript(text)
            && !earlier.is_empty()
            && may_hold_a_call(earlier)
        {
            *text = format!("user: {NOT_STORED}\nuser:{latest}");
        }
    }
}

/// All of a part that could name a skill.
fn words_of(part: &Part) -> String {
    let data = part.as_data().map(json::to_text);
    [part.as_text(), data.as_deref(), part.media_type.as_deref()].map(Option::unwrap_or_default).join(" ")
}

fn has_word(text: &str, word: &str) -> bool {
    let (text, word) = (text.to_ascii_lowercase(), word.to_ascii_lowercase());
    let is_inside_a_word = |at: usize| {
        text[..at].ends_with(char::is_alphanumeric) || text[at + word.len()..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(&word).any(|(at, _)| !is_inside_a_word(at))
}

/// Whether a message that was rejected may have been meant for a transient skill. `place` is the skill that it named.
pub fn may_be_meant(setup: &Setup, place: Option<usize>) -> bool {
    let skills = &setup.catalog.contract.skills;
    place.map_or_else(|| skills.iter().any(|skill| skill.transient), |place| skills[place].transient)
}

/// Takes the place of a rejection that could quote the arguments. It names only what the skill's schema names.
pub fn rejection(setup: &Setup, place: usize, failure: &Failure) -> Failure {
    let (skill, callable) = setup.catalog.skill_at(place);
    let violations = failure.data.iter().flat_map(|data| schema::list(&data["fieldViolations"]));
    let fields: Vec<_> =
        violations.filter_map(|violation| violation["field"].as_str()?.split(['.', '[']).next()).collect();
    let wrong = schema::properties(&skill.input).filter(|(name, _)| fields.contains(name));
    let wrong: String = wrong.map(|(name, _)| format!(" Check `{name}`.")).collect();
    let right =
        callable.form.outline().iter().fold(format!("\"skill\": \"{}\"", skill.id), |all, field| all + ", " + field);
    Failure::new(
        &failure.code,
        format!("The arguments of `{}` are wrong.{wrong} Send this as text: {{{right}}}", skill.id),
    )
}

/// The call of the skill in this place, without its arguments.
pub fn call(setup: &Setup, change: &mut Change, place: usize, arguments: Value, message: &Message) -> Call {
    let (skill, callable) = setup.catalog.skill_at(place);
    let arguments_digest = Some(digest(setup, change.record.id, callable, arguments, message));
    let place_in_history = change.receive(&placeholder(message));
    Call { arguments_digest, ..Call::new(Target::Skill(skill.id.clone()), json!({}), place_in_history) }
}

/// Readies a stored call with the arguments that an answer has brought again.
pub fn replayed(attempt: &Attempt, call: Call) -> Result<Job, Refusal> {
    let Attempt { setup, record, sending, .. } = *attempt;
    let (callable, message) = (attempt.callable().ok_or(Refusal::CannotResume)?, &sending.message);
    let Some(input) = replay_in(message) else {
        let problem =
            format!("the skill's arguments are not stored, so the answer must bring them again, in `{REPLAY_FIELD}`");
        return Err(Problem::new(problem).into());
    };
    let differs =
        || Error::invalid(format!("message.{REPLAY_FIELD}"), "differs from the arguments and files of the call");
    let arguments = callable.form.read_value(input.clone(), &sending.losses).map_err(|_| differs())?;
    let arguments =
        callable.files.give(arguments, &message.latest_files().collect::<Vec<_>>()).map_err(|_| differs())?;
    let run = callable.prepare(&arguments, &Value::Null).map_err(|_| differs())?;
    if call.arguments_digest != Some(digest(setup, record.id, callable, arguments, message)) {
        return Err(differs().into());
    }
    Ok(Job { unstored_message: Some(message.clone().into()), ..Job::of_method(callable, call, run) })
}

/// It covers the files that the method would find in its context too, so a grant cannot bring other ones.
fn digest(setup: &Setup, task: Uuid, callable: &Callable, mut arguments: Value, message: &Message) -> [u8; 32] {
    let holds_arguments =
        |part: &Part| part.media_type.as_deref().and_then(|it| setup.catalog.place_taking(it)).is_some();
    let other_files = message.files().filter(|part| callable.files.parameters.is_empty() && !holds_arguments(part));
    spell_integers_alike(&mut arguments);
    let covered = Value::Array(vec![arguments, json!(other_files.filter_map(File::of).collect::<Vec<_>>())]);
    arguments_digest(&setup.secret, task, &covered)
}

/// Some clients read every number as a float, and so send `1` back as `1.0`.
fn spell_integers_alike(value: &mut Value) {
    match value {
        Value::Object(object) => object.values_mut().for_each(spell_integers_alike),
        Value::Array(items) => items.iter_mut().for_each(spell_integers_alike),
        Value::Number(number) if number.is_f64() => {
            if let Some(float) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e18) {
                *value = (float as i64).into();
            }
        }
        _ => {}
    }
}
