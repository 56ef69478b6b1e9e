//! Which skill a first message is for, and with which arguments. It never guesses.

use super::{Problem, text};
use crate::agent::caller::Caller;
use crate::agent::card::{calling_help, shortened};
use crate::agent::definition::Run;
use crate::engine::catalog::{Catalog, check_files, check_scope, metadata};
use crate::engine::limits::Limits;
use crate::engine::{Chooser, Result};
use crate::protocol::{Content, Error, ErrorKind, Failure, Message, Part};
use serde_json::{Value, json};

const LONGEST_HELP: usize = 4096;

pub enum Choice {
    Skill {
        place: usize,
        arguments: Value,
        run: Run,
    },
    /// A mistake made in text. It becomes a task, because that is the one reply that a calling model gets to read.
    Rejected {
        place: Option<usize>,
        failure: Failure,
    },
    Model,
}

pub struct Rules<'a> {
    pub catalog: &'a Catalog,
    pub caller: &'a Caller,
    pub chooser: Option<&'a Chooser>,
    pub has_model: bool,
    pub limits: &'a Limits,
}

enum Payload<'a> {
    Data(Value),
    Text {
        text: &'a str,
        may_hold_name: bool,
    },
    /// JSON that came as text, or why it is not JSON.
    Json(std::result::Result<Value, String>),
}

impl Rules<'_> {
    pub fn choose(&self, message: &Message) -> Result<Choice> {
        let named = metadata(message, "skill").filter(|id| *id != "");
        let named = named
            .map(|id| self.find(id).map_err(|problem| Error::invalid("message.metadata.skill", problem)))
            .transpose()?;
        let typed =
            message.parts.iter().find_map(|part| Some((self.catalog.place_taking(part.media_type.as_deref()?)?, part)));
        let typed = typed
            .filter(|(place, _)| named.is_none_or(|named| named == *place && metadata(message, "input").is_none()));
        if let Some((place, part)) = typed {
            return self.call(
                place,
                self.typed_payload(part)?,
                message.files().filter(|file| !std::ptr::eq(*file, part)),
            );
        }
        let mut payload = payload(message, named.is_some());
        let place = match named.map(Ok).or_else(|| self.named_in(&mut payload)) {
            Some(Ok(place)) => Some(place),
            Some(Err(problem)) => return refuse(&payload, "skill", problem),
            None => self.fallback(message)?,
        };
        match place {
            Some(place) => self.call(place, payload, message.files()),
            None if self.has_model => check_files(None, message.files()).map(|()| Choice::Model),
            None => refuse(&payload, "message.metadata.skill", format!("The message names no skill. {}", self.help())),
        }
    }

    fn find(&self, id: &Value) -> std::result::Result<usize, String> {
        let unknown = || format!("There is no skill {}. {}", shortened(&id.to_string(), 100), self.help());
        id.as_str().and_then(|id| self.catalog.place_of(id)).ok_or_else(unknown)
    }

    fn help(&self) -> String {
        calling_help(&self.catalog.contract.skills_for(self.caller).collect::<Vec<_>>(), LONGEST_HELP)
    }

    fn typed_payload<'a>(&self, part: &'a Part) -> Result<Payload<'a>> {
        match &part.content {
            Content::Data(data) => Ok(Payload::Data(data.clone())),
            Content::Text(json) => Ok(Payload::Json(text::parse(text::unfenced(json), self.limits))),
            Content::Raw(bytes) => {
                let json = str::from_utf8(bytes).map_err(|error| error.to_string());
                let parsed = json.and_then(|json| text::parse(text::trimmed(json), self.limits));
                parsed.map(Payload::Data).map_err(|cause| {
                    Error::invalid("message.parts", format!("the arguments are not valid JSON ({cause})"))
                })
            }
            Content::Url(_) => Err(ErrorKind::ContentTypeNotSupported
                .because("Arguments are never fetched from a URL. Send them as a data part.")),
        }
    }

    /// Takes `skill` out of a payload `{"skill": "<id>", …arguments}`.
    fn named_in(&self, payload: &mut Payload) -> Option<std::result::Result<usize, String>> {
        if let Payload::Text { text, .. } = *payload
            && !self.catalog.takes_plain_text
        {
            match text::object(text, self.limits) {
                Some(object) if object.get("skill").is_some() => *payload = Payload::Json(Ok(object)),
                _ if text::opens_with_key(text, &["skill"]) => {
                    let cause = text::parse::<Value>(text::unfenced(text), self.limits).err();
                    let cause = cause.unwrap_or_else(|| "the key `skill` must be in lower case".into());
                    return Some(Err(format!("The text starts like a call but is not one: {cause}. {}", self.help())));
                }
                _ => {}
            }
        }
        let (Payload::Data(value) | Payload::Json(Ok(value))) = payload else { return None };
        Some(self.find(&value.as_object_mut()?.remove("skill")?))
    }

    fn fallback(&self, message: &Message) -> Result<Option<usize>> {
        if let Some(id) = self.chooser.and_then(|choose| choose(message)) {
            return self.catalog.place_of(&id).map(Some).ok_or_else(|| {
                tracing::error!("the function given to `choose_skill` named {id:?}, which is not a skill");
                ErrorKind::Internal.because("The agent failed to choose a skill.")
            });
        }
        let skills = &self.catalog.contract.skills;
        Ok(skills.iter().position(|skill| skill.default).or((skills.len() == 1 && !self.has_model).then_some(0)))
    }

    fn call<'a>(&self, place: usize, payload: Payload, files: impl Iterator<Item = &'a Part>) -> Result<Choice> {
        let (skill, callable) = self.catalog.skill_at(place);
        check_scope(skill, self.caller)?;
        check_files(Some(skill), files)?;
        let (form, is_data) = (&callable.form, matches!(payload, Payload::Data(_)));
        let arguments = match payload {
            Payload::Data(value) | Payload::Json(Ok(value)) => form.read_value(value),
            Payload::Json(Err(cause)) => Err(Problem::new(format!("the text is not valid JSON ({cause})"))),
            Payload::Text { text, may_hold_name } => form.read_text(text, may_hold_name, self.limits),
        };
        match arguments.and_then(|arguments| Ok((callable.prepare(&arguments, &Value::Null)?, arguments))) {
            Ok((run, arguments)) => Ok(Choice::Skill { place, arguments, run }),
            Err(Problem { mut violations, .. }) if is_data => {
                violations
                    .iter_mut()
                    .filter(|violation| violation.field.is_empty())
                    .for_each(|violation| violation.field = "input".into());
                Err(Error::invalid_fields(violations))
            }
            Err(problem) => {
                let fields: Vec<_> =
                    [format!("\"skill\": \"{}\"", skill.id)].into_iter().chain(form.outline()).collect();
                let right_call = match form.sole().filter(|_| self.catalog.takes_plain_text) {
                    Some((_, only)) => format!("<{}>", super::kind(only)),
                    None => format!("{{{}}}", fields.join(", ")),
                };
                let message =
                    format!("The arguments of `{}` are wrong: {problem}. Send this as text: {right_call}", skill.id);
                let data = Some(json!({"fieldViolations": problem.violations}));
                Ok(Choice::Rejected {
                    place: Some(place),
                    failure: Failure { code: "invalid_input".into(), message, data },
                })
            }
        }
    }
}

fn payload(message: &Message, may_hold_name: bool) -> Payload<'_> {
    let data = metadata(message, "input").or_else(|| message.parts.iter().find_map(Part::as_data));
    match (data, message.text()) {
        (None, Some(text)) => Payload::Text { text, may_hold_name },
        (data, _) => Payload::Data(data.cloned().unwrap_or_else(|| json!({}))),
    }
}

fn refuse(payload: &Payload, field: &str, problem: String) -> Result<Choice> {
    match payload {
        Payload::Data(_) => Err(Error::invalid(field, problem)),
        _ => Ok(Choice::Rejected { place: None, failure: Failure::new("no_skill", problem) }),
    }
}
