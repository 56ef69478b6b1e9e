//! The status message of a pause: the answer's schema, the question, and how to answer it in text.

use crate::agent::caller::Who;
use crate::agent::keys::AnswerType;
use crate::agent::schema;
use crate::input::answer::APPROVAL;
use crate::input::catalog::Callable;
use crate::input::statements::REPLAY_FIELD;
use crate::input::{Problem, kind};
use crate::protocol::{Content, Message, Part, PauseKind};
use crate::task::change::Change;
use crate::task::ids::Now;
use crate::task::phase::Paused;
use serde_json::{Value, json};

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

/// `callable` is what the pause leads to. `reason` is the pause's kind, unless there is more to say.
pub fn message(
    change: &Change,
    paused: &Paused,
    callable: Option<&Callable>,
    question: &str,
    reason: Option<&str>,
) -> Message {
    let (schema, mut how) = schema_and_instructions(paused, callable);
    if paused.needs_replay() {
        how = how_to_replay(paused.kind);
    }
    let give_up = "Send \"/cancel\" to give up.";
    let mut tag = json!({"type": "input_schema", "id": paused.effect});
    let owner = change.record.owner.id();
    let asker = || owner.map(|owner| format!("{owner:?} asks. ")).unwrap_or_default();
    let text = match &paused.who {
        Who::Caller => format!("{question}\n\n{how} {give_up}"),
        Who::Person => {
            tag["answer_from"] = "person".into();
            let by_person = "A person must answer, through a client that marks the answer `answered_by: \"person\"`.";
            match paused.kind {
                _ if paused.needs_replay() => format!("{question}\n\n{by_person} {how} {give_up}"),
                PauseKind::Approval => format!("{question}\n\n{by_person} To deny, answer \"no\". {give_up}"),
                _ => format!("{question}\n\n{by_person} {give_up}"),
            }
        }
        // Approvers read this too, and they cannot cancel.
        Who::Scope(scope) => {
            let whom = format!("someone who holds the scope `{scope}` and is not the task's owner");
            format!("{question}\n\n{}This is for {whom}. {how}", asker())
        }
        Who::Id(id) => format!("{question}\n\n{}This is for {id:?}. {how}", asker()),
    };
    let mut message =
        change.message(vec![Part::tagged(schema, tag).typed("application/schema+json"), Part::text(text)]);
    let continuation = json!({"effectId": paused.effect, "kind": paused.kind, "tool": paused.call.target.name()});
    message.metadata.extend([
        ("continuation".into(), continuation),
        ("expiresAt".into(), json!(paused.expires)),
        ("reason".into(), reason.map_or_else(|| json!(paused.kind), Value::from)),
    ]);
    message.metadata.extend(paused.needs_replay().then(|| ("needsReplay".into(), true.into())));
    if paused.who.is_approver() {
        message.metadata.insert("waitsFor".into(), json!(paused.who));
        message.metadata.extend(owner.map(|owner| ("askedBy".into(), owner.into())));
    }
    if let Some(callable) = callable.filter(|callable| asks_for_files(paused, callable)) {
        message.metadata.insert("files".into(), json!(callable.files.parameters));
        message.metadata.insert("accepts".into(), json!(callable.files.accepts));
    }
    message
}

fn asks_for_files(paused: &Paused, callable: &Callable) -> bool {
    let is_asked = matches!(paused.kind, PauseKind::Input | PauseKind::Review) && !paused.answer_is_arguments();
    is_asked && !callable.files.parameters.is_empty()
}

fn schema_and_instructions(paused: &Paused, callable: Option<&Callable>) -> (Value, String) {
    let id = if paused.must_be_named { format!(" {}", paused.effect) } else { String::new() };
    match (paused.kind, callable) {
        (PauseKind::Approval, Some(callable)) if callable.takes_grant_with_fields() => {
            (approval_schema(&callable.form.schema), how_to_grant(callable, &id))
        }
        (kind, Some(callable)) if asks_for_files(paused, callable) => {
            let files = callable.files.wanted(&callable.files.parameters[0]);
            match kind {
                PauseKind::Review => (
                    json!({"$schema": DIALECT, "type": "object", "properties": {"accept": accept_schema()}}),
                    format!("Answer \"accept{id}\" to finish with this draft, or with {files}."),
                ),
                _ => (callable.form.schema.clone(), format!("Answer with {files}.")),
            }
        }
        (PauseKind::Approval, _) => (APPROVAL.schema.clone(), format!("Answer \"yes{id}\" or \"no\".")),
        (PauseKind::Review, Some(callable)) => (
            review_schema(callable),
            format!("Answer \"accept{id}\" to finish with this draft, or say what to change."),
        ),
        (PauseKind::Input, Some(callable)) if callable.method.answer_type == AnswerType::Free => {
            (json!({"$schema": DIALECT}), "Answer in words, with data or with files.".into())
        }
        (PauseKind::Input, Some(callable)) if callable.method.answer_type != AnswerType::Unit => {
            (callable.form.schema.clone(), how_to_fill(callable))
        }
        (_, Some(callable))
            if paused.holds_up_review() && !paused.call.who.as_ref().unwrap_or(&callable.who).is_approver() =>
        {
            (
                json!({"$schema": DIALECT, "type": "object", "properties": {"accept": accept_schema()}}),
                "Answer \"accept\" to finish with the last draft, or send any other message to go on.".into(),
            )
        }
        _ => (json!({"$schema": DIALECT, "type": "object"}), "Send any message to go on.".into()),
    }
}

/// The schema of a grant, changed so that a denial needs none of its other fields.
fn approval_schema(grant: &Value) -> Value {
    let mut schema = grant.clone();
    if schema::required(grant).count() > 1 {
        schema["required"] = json!(["granted"]);
        schema["if"] = json!({"properties": {"granted": {"const": true}}});
        schema["then"] = json!({"required": grant["required"]});
    }
    schema
}

/// `id` is what must follow a `yes`.
fn how_to_grant(callable: &Callable, id: &str) -> String {
    let grant = format!("the JSON {{{}}}", callable.form.outline().join(", "));
    let grant = if id.is_empty() { grant } else { format!("\"yes{id}\" beside a data part with {grant}") };
    match callable.form.sole() {
        Some(_) => format!("Answer \"yes{id}\" or \"no\", or grant with {grant}."),
        None => format!("Answer \"no\", or grant with {grant}."),
    }
}

fn how_to_replay(kind: PauseKind) -> String {
    let replay = format!("The arguments are not stored, so to go on, send them again in `{REPLAY_FIELD}`");
    match kind {
        PauseKind::Approval => format!("{replay}, and grant in `metadata.resume.approval`. To deny, answer \"no\"."),
        _ => format!("{replay}."),
    }
}

fn how_to_fill(callable: &Callable) -> String {
    match (callable.form.sole(), callable.form.outline().as_slice()) {
        (Some((name, schema)), [_]) => format!("Answer with the value of `{name}`: <{}>.", kind(schema)),
        (_, []) => "Answer with a JSON object.".into(),
        (_, fields) => format!("Answer with the JSON {{{}}}.", fields.join(", ")),
    }
}

fn accept_schema() -> Value {
    json!({"type": "boolean", "description": "Whether to finish with this draft."})
}

fn review_schema(callable: &Callable) -> Value {
    let whole = &callable.form.schema;
    let mut feedback = callable.wrapper().map_or(whole, |name| &whole["properties"][name]).clone();
    if let Some(feedback) = feedback.as_object_mut() {
        feedback.retain(|key, _| key != "$schema" && key != "$defs");
    }
    schema::standalone(
        &json!({"type": "object", "properties": {"accept": accept_schema(), "feedback": feedback}, "additionalProperties": false}),
        whole,
    )
}

/// Makes a pause's message ask again, and say what was wrong with an answer.
pub fn repeat(message: &mut Message, problem: &Problem, now: Now) {
    message.message_id = now.new_id().into();
    if let Some(Part { content: Content::Text(text), .. }) = message.parts.last_mut() {
        text.insert_str(0, &format!("That answer was not accepted: {problem}.\n\n"));
    }
    if !problem.units.is_empty() {
        let errors =
            Part::tagged(json!({"valid": false, "errors": problem.units}), json!({"type": "validation_error"}));
        message.parts.insert(message.parts.len().saturating_sub(1), errors);
    }
}
