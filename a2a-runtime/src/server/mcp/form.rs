//! A pause as a form. A form is a flat object, so whatever is not flat is a field that holds JSON.

use super::files;
use super::standing::words;
use crate::agent::contract::FileParameter;
use crate::agent::schema::{self, COMBINATORS, choices, list, properties, required};
use crate::input::text;
use crate::limits::Limits;
use crate::protocol::{File, Pause, PauseKind, Task};
use rmcp::model::{ElicitRequest, ElicitRequestParams, ElicitationSchema, JsonObject, object};
use serde::Deserialize;
use serde_json::{Value, json};

/// The one field of a form whose answer is not an object of fields.
const WHOLE: &str = "answer";
const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];
/// A client in JavaScript would round a bound that is larger.
const LARGEST_BOUND: f64 = 9e15;

pub struct Question {
    pub pause: Pause,
    /// All that the person must read: the question, and what it is about.
    pub message: String,
    /// Of the answer, with a property for any files.
    pub schema: Value,
    pub files: Vec<FileParameter>,
}

impl Question {
    pub fn of(task: &Task, pause: Pause) -> Self {
        let metadata = |key| task.status.message.as_ref().and_then(|message| message.metadata.get(key));
        let files =
            metadata("files").and_then(|files| Vec::<FileParameter>::deserialize(files).ok()).unwrap_or_default();
        let accepts = metadata("accepts").and_then(|accepts| Vec::deserialize(accepts).ok()).unwrap_or_default();
        let mut schema = if pause.schema.is_object() { pause.schema.clone() } else { json!({}) };
        files.iter().for_each(|file| schema["properties"][&file.name] = files::schema(file, &accepts));

        let mut paragraphs = Vec::from_iter(words(&task.status));
        paragraphs.extend(pause.asked_by.iter().map(|owner| format!("{owner:?} asks.")));
        paragraphs.extend(pause.shown.iter().map(|data| format!("{data:#}")));
        paragraphs.extend(pause.files.iter().map(in_words));
        Self { pause, message: paragraphs.join("\n\n"), schema, files }
    }

    /// Says what was wrong with the last answer.
    pub fn again(self, problem: Option<String>) -> Self {
        let problem = problem.map(|problem| format!("That answer was not accepted: {problem}.\n\n"));
        Self { message: problem.unwrap_or_default() + &self.message, ..self }
    }

    pub fn form(&self) -> ElicitRequest {
        let fields = self.fields().map(|(name, own)| (name, flat(own).unwrap_or_else(|| json_field(own))));
        let needed: Vec<_> = if self.is_whole() { vec![WHOLE] } else { required(&self.schema).collect() };
        let form = json!({"type": "object", "properties": Value::from_iter(fields), "required": needed});
        let requested_schema = ElicitationSchema::from_json_schema(object(form)).expect("every field is flat");
        let message = self.message.clone();
        ElicitRequest::new(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema })
    }

    /// The answer in a form that was filled in, or what is wrong with that.
    pub fn read(&self, content: Option<Value>, limits: &Limits) -> Result<Value, String> {
        let mut answer = match content {
            None | Some(Value::Null) => JsonObject::new(),
            Some(Value::Object(content)) => content,
            Some(_) => return Err("the form's content is not an object".into()),
        };
        for (name, own) in self.fields() {
            let Some(Value::String(typed)) = answer.get(name) else { continue };
            if text::trimmed(typed).is_empty() && !required(&self.schema).any(|needed| needed == name) {
                answer.remove(name);
            } else if flat(own).is_none() {
                let parsed = text::parse(text::unfenced(typed), limits);
                answer[name] = parsed.map_err(|cause| format!("`{name}` is not valid JSON ({cause})"))?.value;
            }
        }
        let answer = match self.is_whole() {
            true => answer
                .remove(WHOLE)
                .filter(|_| answer.is_empty())
                .ok_or(format!("the form's one field is `{WHOLE}`"))?,
            false => answer.into(),
        };
        if self.pause.kind == PauseKind::Approval && !answer["granted"].is_boolean() {
            return Err("`granted` must be true or false".into());
        }
        Ok(answer)
    }

    fn is_whole(&self) -> bool {
        let has_branches = COMBINATORS.iter().chain(&["$ref"]).any(|key| self.schema.get(key).is_some());
        let is_map = self.schema["additionalProperties"].is_object() || self.schema["additionalProperties"] == true;
        let lacks_a_field = required(&self.schema).any(|name| self.schema["properties"].get(name).is_none());
        self.schema["type"] != "object" || has_branches || is_map || lacks_a_field
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        let whole = self.is_whole().then_some((WHOLE, &self.schema));
        whole.into_iter().chain(properties(&self.schema).filter(move |_| whole.is_none()))
    }
}

fn in_words(file: &File) -> String {
    let size = file.bytes().map(|bytes| format!("{} bytes", bytes.len()));
    let size_or_place = size.unwrap_or_else(|| format!("at {:?}", file.url().unwrap_or_default()));
    format!("A file: {:?}, {:?}, {size_or_place}.", file.name().unwrap_or("no name"), file.media_type())
}

/// The field for a string, a number, a boolean or a choice, optional or not. The server still checks the whole schema.
fn flat(own: &Value) -> Option<Value> {
    let branches = list(&own["anyOf"]).iter().filter(|branch| branch["type"] != "null");
    let inner = schema::only(branches).unwrap_or(own);
    let types = own_types(inner);
    let options = choices(inner).or_else(|| {
        let options = list(&inner["enum"]).iter().filter(|option| !option.is_null()).map(Value::as_str);
        options.collect::<Option<Vec<_>>>().filter(|options| !options.is_empty())
    });
    let is_any_text = own.as_object().is_some_and(|keys| keys.keys().all(|key| key == "$schema"));
    let mut field = match (options, &types[..]) {
        (Some(options), _) => json!({"type": "string", "enum": options}),
        (None, [only @ ("string" | "integer" | "number" | "boolean")]) => json!({"type": only}),
        // A decimal, which keeps every digit as a string.
        (None, ["string", "number"] | ["number", "string"]) => json!({"type": "string"}),
        _ if is_any_text => json!({"type": "string"}),
        _ => return None,
    };
    for key in ["title", "description", "minLength", "maxLength", "minimum", "maximum", "format", "default"] {
        let Some(value) = own.get(key).or(inner.get(key)) else { continue };
        let is_whole_number = value.is_i64() || field["type"] == "number";
        let fits = match key {
            "format" => FORMATS.iter().any(|format| value == format),
            "minimum" | "maximum" => is_whole_number && value.as_f64().is_some_and(|it| it.abs() < LARGEST_BOUND),
            "minLength" | "maxLength" => value.as_u64().is_some_and(|length| u32::try_from(length).is_ok()),
            "default" => match field["type"].as_str() {
                Some("string") => value.is_string(),
                Some("boolean") => value.is_boolean(),
                _ => value.is_number() && is_whole_number,
            },
            _ => value.is_string(),
        };
        if fits {
            field[key] = value.clone();
        }
    }
    Some(field)
}

fn own_types(schema: &Value) -> Vec<&str> {
    let types = [&schema["type"]].into_iter().chain(list(&schema["type"]));
    types.filter_map(Value::as_str).filter(|name| *name != "null").collect()
}

fn json_field(own: &Value) -> Value {
    let about = own["description"].as_str().map(|about| format!("{about} ")).unwrap_or_default();
    json!({"type": "string", "description": format!("{about}Write JSON that fits this schema: {own}")})
}
