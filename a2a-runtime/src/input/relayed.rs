//! A peer's question, as something that an answer can be held against before it is passed on.

use super::Form;
use super::catalog::Callable;
use super::files::Files;
use crate::agent::caller::Who;
use crate::agent::contract::{FileParameter, OutputKind};
use crate::agent::definition::Method;
use crate::agent::keys::AnswerType;
use crate::agent::schema;
use crate::protocol::{File, Pause, PauseKind, Task, json};
use serde::Deserialize;
use serde_json::{Value, json};

/// A schema of more bytes, or of more values with its references written out, is not compiled. Its answers are passed on
/// unchecked.
const LARGEST_SCHEMA: usize = 256 << 10;
const MOST_SCHEMA_VALUES: usize = 10_000;

pub struct Relayed {
    /// As the peer has put it.
    pub pause: Pause,
    /// The kind of pause that it makes here.
    pub kind: PauseKind,
    pub callable: Callable,
}

impl Relayed {
    /// `None` if the task is not paused.
    pub fn of(task: &Task) -> Option<Self> {
        let mut pause = task.pause()?;
        pause.files.extend(task.artifacts.iter().flat_map(|draft| &draft.parts).filter_map(File::of));
        let metadata = |key| task.status.message.as_ref()?.metadata.get(key).filter(|_| pause.takes_files);
        let parameters = metadata("files").and_then(|files| Vec::<FileParameter>::deserialize(files).ok());
        let accepts = metadata("accepts").and_then(|accepts| Vec::deserialize(accepts).ok());
        let files =
            Files { parameters: parameters.unwrap_or_default(), accepts: accepts.unwrap_or(vec!["*/*".into()]) };
        let (kind, answer_type, schema) = shape(&pause);
        let (kind, answer_type, form) = match Some(schema).filter(is_usable).map(Form::new) {
            Some(Ok(form)) => (kind, answer_type, form),
            _ => (PauseKind::Input, AnswerType::Free, Form::new(json!({})).ok()?),
        };
        // Only a review's form wraps its value.
        let method = Method::of_peer(answer_type, (kind != PauseKind::Review).then(String::new));
        let callable = Callable { method, form, output: OutputKind::Json, who: Who::Caller, files };
        Some(Self { pause, kind, callable })
    }

    /// The question without the peer's instructions, since this task's pause has its own.
    pub fn question(&self) -> &str {
        let whole = &self.pause.question;
        whole.rsplit_once("\n\n").filter(|_| self.pause.is_of_this_toolkit()).map_or(whole, |(question, _)| question)
    }
}

/// Whether it is the schema of an object, as a form's is, and cheap to check an answer against.
fn is_usable(schema: &Value) -> bool {
    let (mut unread, mut read) = (vec![schema], 0);
    while let Some(value) = unread.pop().filter(|_| read < MOST_SCHEMA_VALUES) {
        read += 1;
        unread.extend(schema::list(value));
        for (keyword, child) in value.as_object().into_iter().flatten().filter(|(keyword, _)| *keyword != "$defs") {
            match (&**keyword, schema::resolve(value, schema)) {
                ("$ref", Some(target)) => unread.push(target),
                ("$ref" | "$dynamicRef" | "$recursiveRef", _) => return false,
                _ => unread.push(child),
            }
        }
    }
    let is_of_object =
        schema["type"] == "object" || ["properties", "oneOf", "anyOf"].iter().any(|key| schema.get(key).is_some());
    is_of_object && read < MOST_SCHEMA_VALUES && json::to_text(schema).len() <= LARGEST_SCHEMA
}

/// Undoes what a pause does to its method's form as it publishes it.
fn shape(pause: &Pause) -> (PauseKind, AnswerType, Value) {
    let published = &pause.schema;
    match pause.kind {
        PauseKind::Approval => {
            let mut grant = published.clone();
            if let Some(grant) = grant.as_object_mut().filter(|grant| grant.contains_key("then")) {
                grant.insert("required".into(), published["then"]["required"].clone());
                grant.retain(|keyword, _| keyword != "if" && keyword != "then");
            }
            (PauseKind::Approval, AnswerType::Approval, grant)
        }
        PauseKind::Review => {
            let feedback = published["properties"].get("feedback").unwrap_or(&Value::Bool(true));
            let form = json!({"type": "object", "properties": {"feedback": feedback}, "required": ["feedback"]});
            (PauseKind::Review, AnswerType::Value, schema::standalone(&form, published))
        }
        _ if pause.is_of_this_toolkit() && takes_any_message(pause) => {
            (PauseKind::Input, AnswerType::Unit, published.clone())
        }
        _ => (PauseKind::Input, AnswerType::Value, published.clone()),
    }
}

fn takes_any_message(pause: &Pause) -> bool {
    let says_no_more = |schema: &serde_json::Map<_, _>| schema.keys().all(|key| key == "$schema" || key == "type");
    pause.kind != PauseKind::Input || pause.schema.as_object().is_some_and(says_no_more)
}
