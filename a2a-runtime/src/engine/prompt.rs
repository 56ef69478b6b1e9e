//! The status message of a pause: the answer's schema, the question, and how to answer in text.

use super::catalog::Callable;
use super::change::Change;
use super::ids::random_id;
use super::reading::answer::APPROVAL;
use super::reading::{Problem, kind};
use super::record::Paused;
use crate::agent::caller::Who;
use crate::agent::keys::AnswerType;
use crate::agent::schema;
use crate::protocol::{Content, Message, Part, PauseKind};
use serde_json::{Value, json};

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

/// `reason` is the kind, unless something more is to be said.
pub fn announce(
    change: &Change,
    paused: &Paused,
    callable: Option<&Callable>,
    question: &str,
    reason: Option<&str>,
) -> Message {
    let (schema, how) = match (paused.kind, callable) {
        (PauseKind::Approval, _) => (APPROVAL.schema.clone(), "Answer \"yes\" or \"no\".".into()),
        (PauseKind::Review, Some(callable)) => {
            (review_schema(callable), "Answer \"accept\" to finish with this draft, or say what to change.".into())
        }
        (PauseKind::Input, Some(callable)) if callable.method.answer_type != AnswerType::Unit => {
            (callable.form.schema.clone(), how_to_fill(callable))
        }
        _ => (json!({"$schema": DIALECT, "type": "object"}), "Send any message to go on.".into()),
    };
    let mut tag = json!({"type": "input_schema", "id": paused.effect});
    let denial = if paused.kind == PauseKind::Approval { " To deny, answer \"no\"." } else { "" };
    let how = match &paused.who {
        Who::Caller => how,
        Who::Person => {
            tag["answer_from"] = "person".into();
            format!("A person must answer, through a client that marks the answer `answered_by: \"person\"`.{denial}")
        }
        Who::Scope(scope) => {
            format!("This is for someone other than the task's owner, who holds the scope `{scope}`. {how}")
        }
    };
    let text = format!("{question}\n\n{how} Send \"/cancel\" to give up.");
    let mut message = change.say(vec![Part::tagged(schema, tag).typed("application/schema+json"), Part::text(text)]);
    message.metadata.extend([
        ("reason".into(), reason.map_or_else(|| json!(paused.kind), Value::from)),
        ("expiresAt".into(), json!(paused.expires)),
        (
            "continuation".into(),
            json!({"kind": paused.kind, "tool": paused.call.target.name(), "effectId": paused.effect}),
        ),
    ]);
    message
}

fn how_to_fill(callable: &Callable) -> String {
    match (callable.form.sole(), callable.form.outline().as_slice()) {
        (Some((name, schema)), [_]) => format!("Answer with the value of `{name}`: <{}>.", kind(schema)),
        (_, []) => "Answer with a JSON object.".into(),
        (_, fields) => format!("Answer with the JSON {{{}}}.", fields.join(", ")),
    }
}

fn review_schema(callable: &Callable) -> Value {
    let whole = &callable.form.schema;
    let mut feedback = callable.wrapper().map_or(whole, |name| &whole["properties"][name]).clone();
    if let Some(feedback) = feedback.as_object_mut() {
        feedback.retain(|key, _| key != "$schema" && key != "$defs");
    }
    let accept = json!({"type": "boolean", "description": "Whether to finish with this draft."});
    schema::standalone(
        &json!({"type": "object", "properties": {"accept": accept, "feedback": feedback}, "additionalProperties": false}),
        whole,
    )
}

/// The same pause again, with what was wrong with an answer.
pub fn repeat(message: &mut Message, problem: &Problem) {
    message.message_id = random_id().to_string();
    if let Some(Part { content: Content::Text(text), .. }) = message.parts.last_mut() {
        text.insert_str(0, &format!("That answer was not accepted: {problem}.\n\n"));
    }
    if !problem.units.is_empty() {
        let errors =
            Part::tagged(json!({"valid": false, "errors": problem.units}), json!({"type": "validation_error"}));
        message.parts.insert(message.parts.len().saturating_sub(1), errors);
    }
}
