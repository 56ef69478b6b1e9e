//! Which skill a first message is for, and with which arguments. It never guesses.

use super::catalog::{Catalog, check_scope, metadata};
use super::files::Files;
use super::form::{Purpose, not_json};
use super::text::{self, Parsed};
use super::{Form, Losses, Problem};
use crate::agent::caller::Caller;
use crate::agent::card::{calling_help, shortened};
use crate::agent::definition::Run;
use crate::limits::Limits;
use crate::protocol::Result;
use crate::protocol::{Content, Error, ErrorKind, Failure, Message, Part};
use serde_json::{Value, json};
use std::borrow::Cow;

const LONGEST_HELP: usize = 4096;

/// The host's own choice of a skill for a message.
pub type Chooser = Box<dyn Fn(&Message) -> Option<String> + Send + Sync>;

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
    /// Those of the request that carried the message.
    pub losses: &'a Losses,
}

/// Where a message has its arguments.
enum Payload<'a> {
    Data(&'a Value),
    /// Nothing says which of them holds the arguments.
    SeveralDataParts,
    Text(Cow<'a, str>, Purpose),
    /// JSON that came as text, or why it is not JSON.
    Json(std::result::Result<Parsed, String>),
    /// JSON that came as a file.
    File(Parsed),
    /// Data from which the key `skill` has been taken, or none at all.
    Arguments(Value),
}

impl Rules<'_> {
    pub fn choose(&self, message: &Message) -> Result<Choice> {
        if let Some(key) = &self.losses.repeated_key {
            return Err(Error::invalid("message", format!("has the key {key:?} twice in one object")));
        }
        let named = named_in_metadata(message)
            .map(|id| self.find(id).map_err(|problem| Error::invalid("message.metadata.skill", problem)))
            .transpose()?;
        let mut typed = self.typed_parts(message);
        if let Some((place, part)) = typed.next() {
            if typed.next().is_some() || named.is_some_and(|named| named != place) {
                return Err(several_calls());
            }
            if named.is_none() || metadata(message, "input").is_none() {
                let payload = self.typed_payload(part)?;
                self.check_no_other_call(message, &payload, Some(place))?;
                return self.call(place, payload, message, Some(part));
            }
        }
        let mut payload = payload(message, if named.is_some() { Purpose::Arguments } else { Purpose::Prose });
        self.check_no_other_call(message, &payload, named)?;
        let place = match named.map(Ok).or_else(|| self.named_in(&mut payload)) {
            Some(Ok(place)) => Some(place),
            Some(Err(problem)) => return refuse(message, "no_skill", "skill", problem),
            None => self.fallback(message)?,
        };
        match place {
            Some(place) => self.call(place, payload, message, None),
            None if self.has_model => {
                Files::default().check_types(|| "This agent".into(), message.files()).map(|()| Choice::Model)
            }
            None => {
                let problem = format!("The message names no skill. {}", self.help());
                refuse(message, "no_skill", "message.metadata.skill", problem)
            }
        }
    }

    /// Whether the message names a skill in any way, or tries to.
    pub fn names_a_skill(&self, message: &Message) -> bool {
        named_in_metadata(message).is_some()
            || self.typed_parts(message).next().is_some()
            || self.named_in(&mut payload(message, Purpose::Prose)).is_some()
    }

    /// The skill that a message calls, though it is sent to a paused task of the skill `own`.
    ///
    /// Some clients repeat `metadata.skill` with each message of a task, so `own` does not count there.
    pub fn call_in_answer(&self, message: &Message, own: Option<&str>, form: Option<&Form>) -> Option<&str> {
        let id = |place| self.catalog.skill_at(place).0.id.as_str();
        let in_metadata = named_in_metadata(message).and_then(|id| self.find(id).ok()).map(id);
        let in_payload = || {
            let is_a_field = form.is_some_and(|form| form.schema["properties"].get("skill").is_some());
            self.named_in(&mut payload(message, Purpose::Prose)).filter(|_| !is_a_field)?.ok()
        };
        let in_parts = || self.typed_parts(message).next().map(|(place, _)| place).or_else(in_payload).map(id);
        in_metadata.filter(|id| Some(*id) != own).or_else(in_parts)
    }

    /// Beside a payload of JSON, a part may repeat that call, as some clients do in text, but may not make another.
    fn check_no_other_call(&self, message: &Message, payload: &Payload, place: Option<usize>) -> Result<()> {
        let chosen = match payload {
            Payload::Data(value) => value,
            Payload::Json(Ok(parsed)) | Payload::File(parsed) => &parsed.value,
            _ => return Ok(()),
        };
        let is_same_with_its_skill = |mut arguments: Value| {
            let skill = arguments.as_object_mut().and_then(|object| object.remove("skill"));
            arguments == *chosen && skill.is_some_and(|id| self.find(&id).ok() == place)
        };
        let is_same = |other: &Value| other == chosen || is_same_with_its_skill(other.clone());
        let has_input = metadata(message, "input").is_some();
        let is_other_call = |part: &Part| match &part.content {
            Content::Data(data) => (has_input || data.get("skill").is_some()) && !is_same(data),
            Content::Text(text) if text::holds_key(text, "skill", self.limits) => {
                !text::parse(text::unfenced(text), self.limits).is_ok_and(|call| is_same(&call.value))
            }
            _ => false,
        };
        if message.latest_turn().iter().any(is_other_call) { Err(several_calls()) } else { Ok(()) }
    }

    /// The parts that have a skill's input media type.
    fn typed_parts<'a>(&self, message: &'a Message) -> impl Iterator<Item = (usize, &'a Part)> {
        let place = |part: &Part| self.catalog.place_taking(part.media_type.as_deref()?);
        message.latest_turn().iter().filter_map(move |part| Some((place(part)?, part)))
    }

    fn find(&self, id: &Value) -> std::result::Result<usize, String> {
        // A rejection is stored, and a `skill` that is more than a word may hold a transient skill's arguments.
        let is_word = |id: &str| id.trim().chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let may_quote =
            || id.as_str().is_some_and(is_word) || !self.catalog.contract.skills.iter().any(|skill| skill.transient);
        let name = || if may_quote() { shortened(&id.to_string(), 100) } else { "of that name".into() };
        let unknown = || format!("There is no skill {}. {}", name(), self.help());
        id.as_str().and_then(|id| self.catalog.place_of(id)).ok_or_else(unknown)
    }

    fn help(&self) -> String {
        calling_help(&self.catalog.contract.skills_for(self.caller).collect::<Vec<_>>(), LONGEST_HELP)
    }

    fn typed_payload<'a>(&self, part: &'a Part) -> Result<Payload<'a>> {
        match &part.content {
            Content::Data(data) => Ok(Payload::Data(data)),
            Content::Text(json) => Ok(Payload::Json(text::parse(text::unfenced(json), self.limits))),
            Content::Raw(bytes) => {
                let json = str::from_utf8(bytes).map_err(|error| error.to_string());
                let parsed = json.and_then(|json| text::parse(text::trimmed(json), self.limits));
                parsed.map(Payload::File).map_err(|cause| {
                    Error::invalid("message.parts", format!("the arguments are not valid JSON ({cause})"))
                })
            }
            Content::Url(_) => Err(ErrorKind::ContentTypeNotSupported
                .because("Arguments are never fetched from a URL. Send them as a data part.")),
        }
    }

    /// Takes `skill` out of a payload `{"skill": "<id>", …arguments}`.
    fn named_in(&self, payload: &mut Payload) -> Option<std::result::Result<usize, String>> {
        match payload {
            Payload::Data(data) => {
                let found = self.find(data.get("skill")?);
                let mut arguments = data.clone();
                arguments.as_object_mut()?.remove("skill");
                *payload = Payload::Arguments(arguments);
                Some(found)
            }
            Payload::Text(text, _) if !self.catalog.takes_plain_text => {
                let call = Some(text::split_transcript(text).map_or(&**text, |(_, latest)| latest));
                let call = call.filter(|call| text::holds_key(call, "skill", self.limits))?;
                let taken = text::parse(text::unfenced(call), self.limits).and_then(|mut call| {
                    let id = call.value.as_object_mut().and_then(|object| object.remove("skill"));
                    Ok((id.ok_or("the key `skill` must be in lower case")?, call))
                });
                Some(match taken {
                    Ok((id, arguments)) => {
                        *payload = Payload::Json(Ok(arguments));
                        self.find(&id)
                    }
                    Err(cause) => Err(format!("The text starts like a call but is not one: {cause}. {}", self.help())),
                })
            }
            _ => None,
        }
    }

    fn fallback(&self, message: &Message) -> Result<Option<usize>> {
        if let Some(id) = self.chooser.and_then(|choose| choose(message)) {
            return self.catalog.place_of(&id).map(Some).ok_or_else(|| {
                let id = shortened(&id, 100);
                ErrorKind::Internal.because(format!("The agent's `choose_skill` named {id:?}, which is not a skill."))
            });
        }
        let skills = &self.catalog.contract.skills;
        Ok(skills.iter().position(|skill| skill.default).or((skills.len() == 1 && !self.has_model).then_some(0)))
    }

    /// `typed` is the part that the payload came in, if that has the skill's media type.
    fn call(&self, place: usize, payload: Payload, message: &Message, typed: Option<&Part>) -> Result<Choice> {
        let (skill, callable) = self.catalog.skill_at(place);
        check_scope(skill, self.caller)?;
        let is_other = |file: &&Part| typed.is_none_or(|typed| !std::ptr::eq(*file, typed));
        let files: Vec<_> = message.latest_files().filter(is_other).collect();
        callable.files.check_types(|| format!("The skill `{}`", skill.id), message.files().filter(is_other))?;
        let (form, is_data) = (&callable.form, !matches!(payload, Payload::Text(..) | Payload::Json(_)));
        let arguments = match payload {
            Payload::Data(value) => form.read_value(value.clone(), self.losses),
            Payload::Arguments(value) => form.read_value(value, self.losses),
            Payload::SeveralDataParts => {
                Err(Problem::new("the message has several data parts; send the arguments in one"))
            }
            Payload::Json(Ok(Parsed { value, losses })) | Payload::File(Parsed { value, losses }) => {
                form.read_value(value, &losses)
            }
            Payload::Json(Err(cause)) => Err(not_json(&cause)),
            Payload::Text(text, purpose) => form.read_text(&text, purpose, self.limits),
        };
        let arguments = arguments.and_then(|arguments| callable.files.give(arguments, &files));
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

fn several_calls() -> Error {
    Error::invalid("message.parts", "hold more than one call; send each in its own message")
}

fn named_in_metadata(message: &Message) -> Option<&Value> {
    metadata(message, "skill").filter(|id| *id != "")
}

fn payload(message: &Message, purpose: Purpose) -> Payload<'_> {
    let mut data = message.latest_turn().iter().filter_map(Part::as_data);
    match (metadata(message, "input"), data.next(), data.next()) {
        (Some(input), ..) | (None, Some(input), None) => Payload::Data(input),
        (None, Some(_), Some(_)) => Payload::SeveralDataParts,
        (None, None, _) => message.text().map_or(Payload::Arguments(json!({})), |text| Payload::Text(text, purpose)),
    }
}

/// A mistake in text becomes a rejected task with this code, and one in data an error that names the field.
pub fn refuse(message: &Message, code: &str, field: &str, problem: String) -> Result<Choice> {
    match payload(message, Purpose::Prose) {
        Payload::Text(..) => Ok(Choice::Rejected { place: None, failure: Failure::new(code, problem) }),
        _ => Err(Error::invalid(field, problem)),
    }
}
