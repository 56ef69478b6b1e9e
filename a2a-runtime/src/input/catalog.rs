//! The agent's methods by name, each with its validator compiled once.

use super::files::Files;
use super::{Form, Problem};
use crate::agent::Agent;
use crate::agent::caller::{Caller, Who};
use crate::agent::contract::{Contract, OutputKind, Skill, Takes};
use crate::agent::definition::{Instance, Method, Misread, Run};
use crate::agent::keys::AnswerType;
use crate::agent::{files, schema};
use crate::protocol::{Error, ErrorKind, Message};
use crate::task::call::Target;
use foldhash::{HashMap, HashMapExt};
use serde_json::Value;
use std::borrow::Cow;
use std::sync::Arc;

pub struct Catalog {
    pub contract: Contract,
    /// The path of the agent's type, which its continuations carry.
    pub identity: &'static str,
    pub instance: Instance,
    pub takes_plain_text: bool,
    skills: Vec<Callable>,
    /// A skill's place by its id in lower case, and by its input media type.
    places: HashMap<String, usize>,
    media_types: HashMap<String, usize>,
    /// In the order of the skills.
    output_types: Vec<String>,
    resumes: HashMap<String, Callable>,
}

pub struct Callable {
    pub method: Method,
    /// The arguments of a skill, or the answer of a resume method.
    pub form: Form,
    pub output: OutputKind,
    /// Who may approve the skill, or answer the resume method.
    pub who: Who,
    pub files: Files,
}

impl Catalog {
    pub fn new<A: Agent>(agent: A) -> Result<Self, String> {
        let (contract, methods) = A::definition().into_parts();
        let form = |name: &str, schema: &Value| {
            Form::new(schema.clone()).map_err(|cause| format!("The schema of `{name}` is not valid: {cause}."))
        };
        let twice = |name: &str| format!("Two methods of the agent `{}` are both called `{name}`.", contract.name);
        let (mut skills, mut places, mut media_types, mut resumes) =
            (Vec::new(), HashMap::new(), HashMap::new(), HashMap::new());
        for (skill, method) in contract.skills.iter().zip(methods.skills) {
            places.insert(skill.id.to_ascii_lowercase(), skills.len());
            if media_types.insert(contract.media_type(&skill.id, "input"), skills.len()).is_some() {
                return Err(twice(&skill.id));
            }
            let who = skill.approval.clone().unwrap_or(Who::Caller);
            let files = Files { parameters: skill.files.clone(), accepts: skill.accepts.clone() };
            check_types(&skill.id, &method, &skill.input)?;
            skills.push(Callable::new(method, form(&skill.id, &skill.input)?, skill.output.kind, who, files));
        }
        for (point, method) in contract.resume_points.iter().zip(methods.resumes) {
            let files = Files { parameters: point.files.clone(), accepts: point.accepts.clone() };
            check_types(&point.name, &method, &point.answer)?;
            let (form, who) = (form(&point.name, &point.answer)?, point.answered_by.clone());
            let callable = Callable::new(method, form, point.output.kind, who, files);
            if resumes.insert(point.name.clone(), callable).is_some() {
                return Err(twice(&point.name));
            }
        }
        let (identity, instance, takes_plain_text) =
            (methods.identity, Instance(Arc::new(agent)), contract.takes_plain_text());
        let output_types = contract.skills.iter().map(|skill| contract.media_type(&skill.id, "output")).collect();
        Ok(Self { contract, identity, instance, takes_plain_text, skills, places, media_types, output_types, resumes })
    }

    pub fn skill_at(&self, place: usize) -> (&Skill, &Callable) {
        (&self.contract.skills[place], &self.skills[place])
    }

    /// No two ids differ only in case, so a caller's case and spaces cannot make one ambiguous.
    pub fn place_of(&self, id: &str) -> Option<usize> {
        self.places.get(id).or_else(|| self.places.get(&id.trim().to_ascii_lowercase())).copied()
    }

    pub fn place_taking(&self, media_type: &str) -> Option<usize> {
        self.media_types.get(&media_type.split(';').next()?.trim().to_ascii_lowercase()).copied()
    }

    /// The media type of a skill's result. A paused task can outlive its skill.
    pub fn output_type(&self, id: &str) -> Cow<'_, str> {
        let of_former_skill = || self.contract.media_type(id, "output").into();
        self.place_of(id).map_or_else(of_former_skill, |place| self.output_types[place].as_str().into())
    }

    pub fn skill(&self, id: &str) -> Option<&Skill> {
        self.place_of(id).map(|place| &self.contract.skills[place])
    }

    pub fn callable(&self, target: &Target) -> Option<&Callable> {
        match target {
            Target::Skill(id) => self.place_of(id).map(|place| &self.skills[place]),
            Target::Resume(name) => self.resumes.get(name),
            Target::Model => None,
        }
    }
}

impl Callable {
    fn new(method: Method, form: Form, output: OutputKind, who: Who, files: Files) -> Self {
        let form = form.with_aliases_of(method.trial_read.clone());
        Self { method, form, output, who, files }
    }

    /// Whether its answer is a grant that can carry more than a decision does.
    pub fn takes_grant_with_fields(&self) -> bool {
        let schema = &self.form.schema;
        let is_plain = || schema::properties(schema).count() == 2 && schema["additionalProperties"] == false;
        self.method.answer_type == AnswerType::Approval && !is_plain()
    }

    /// The name of the form's one property, if the form only wraps that value.
    pub fn wrapper(&self) -> Option<&str> {
        let only = schema::only(schema::properties(&self.form.schema));
        only.filter(|_| self.method.bare_answer.is_none()).map(|(name, _)| name)
    }

    /// A published answer as the resume method reads it. With none, that is `()`.
    pub fn as_parameter(&self, answer: Option<Value>) -> Value {
        match (answer, &self.method.bare_answer) {
            (Some(answer), Some(name)) => Value::from_iter([(name, answer)]),
            (Some(answer), None) => answer,
            (None, _) => self.form.sole().map(|(name, _)| (name, Value::Null)).into_iter().collect(),
        }
    }

    /// Readies a call with values that have passed the form. serde may still refuse them.
    pub fn prepare(&self, fields: &Value, answer: &Value) -> Result<Run, Problem> {
        (self.method.prepare)(fields, answer)
            .map_err(|(Misread::Fields(violation) | Misread::Answer(violation))| violation.into())
    }
}

/// The mistakes in a method's types that the compiler cannot see.
fn check_types(name: &str, method: &Method, schema: &Value) -> Result<(), String> {
    let problem = if method.has_approval_as_argument {
        "has an `Approval` inside an argument, which any caller could simply send: take it as an `#[answer]`"
    } else if method.takes == Takes::Answer && files::is_inside(schema) {
        "takes a `File` inside another type: make it a parameter of its own, as a `File`, an `Option<File>` or a `Vec<File>`"
    } else if method.answer_type == AnswerType::Approval && method.bare_answer.is_none() {
        "takes an `Approval<T>`, whose `T` must be a struct with named fields, none of them `granted` or `reason`"
    } else {
        return Ok(());
    };
    Err(format!("The method `{name}` {problem}."))
}

pub fn check_scope(skill: &Skill, caller: &Caller) -> Result<(), Error> {
    match skill.scope.as_ref().filter(|scope| !caller.has_scope(scope)) {
        Some(scope) => {
            Err(ErrorKind::Forbidden.because(format!("This needs the scope `{scope}`, which you do not hold.")))
        }
        None => Ok(()),
    }
}

/// A key of a message's metadata, unless it is unset.
pub fn metadata<'a>(message: &'a Message, key: &str) -> Option<&'a Value> {
    message.metadata.get(key).filter(|value| !value.is_null())
}
