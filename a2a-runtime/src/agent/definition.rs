//! An agent with its types erased: the contract, and a way to call each method.

use super::caller::Who;
use super::context::Context;
use super::contract::{Contract, FileParameter, Provider, ResumePoint, Skill, Takes};
use super::dispatch::{Codec, Reader, Returns};
use super::failure::{self, ErrorVariant};
use super::keys::{AgentKeys, AnswerType, MethodKeys};
use super::step::Ending;
use super::{BoxFuture, closing, files, schema};
use crate::protocol::Violation;
use serde_json::Value;
use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

/// The author's agent value.
#[derive(Clone)]
pub struct Instance(pub(crate) Arc<dyn Any + Send + Sync>);

impl Instance {
    pub fn get<A: Any>(&self) -> &A {
        self.0.downcast_ref().expect("a server calls an agent's methods only on that agent")
    }
}

/// A call whose values have all been read, so that it cannot fail to start.
pub(crate) type Run = Box<dyn FnOnce(Instance, Context) -> BoxFuture<'static, Ending> + Send>;

/// Reads a skill's arguments or a published answer, only to learn whether serde takes it.
pub(crate) type TrialRead = Arc<dyn Fn(&Value) -> Result<(), Violation> + Send + Sync>;

type Prepare = Box<dyn Fn(&Value, &Value) -> Result<Run, Misread> + Send + Sync>;
type Invoke<I, A, R> = fn(Instance, Context, I, A) -> BoxFuture<'static, R>;

#[derive(Debug)]
pub(crate) enum Misread {
    /// A skill's arguments, or a resume method's state.
    Fields(Violation),
    Answer(Violation),
}

pub(crate) struct Method {
    pub cost: u64,
    pub idempotent: bool,
    pub timeout: Option<Duration>,
    pub retry_for: Option<Duration>,
    /// Not `async`, so it may hold its thread.
    pub blocking: bool,
    pub takes_context: bool,
    pub takes: Takes,
    pub answer_type: AnswerType,
    /// The compiler cannot see one inside another type, so the server refuses that at start.
    pub has_approval_as_argument: bool,
    /// The parameter's name, if the answer is published bare and not as that one property.
    pub bare_answer: Option<String>,
    /// Reads the arguments or state, and the answer as an object with the parameter's name.
    pub prepare: Prepare,
    pub loads: Box<dyn Fn(&Value) -> bool + Send + Sync>,
    pub trial_read: TrialRead,
    errors: Vec<ErrorVariant>,
}

/// The methods, in the order of the contract's skills and resume points.
pub(crate) struct Methods {
    pub identity: &'static str,
    pub skills: Vec<Method>,
    pub resumes: Vec<Method>,
}

pub struct Definition {
    contract: Contract,
    methods: Methods,
}

impl Definition {
    pub fn new(identity: &'static str, keys: AgentKeys, blocks: &[&[fn(&mut Self)]]) -> Self {
        let AgentKeys { name, description, version, provider, provider_url, documentation_url, icon_url } = keys;
        let provider = provider.zip(provider_url).map(|(organization, url)| Provider { organization, url });
        let (skills, resume_points) = (Vec::new(), Vec::new());
        let mut definition = Self {
            contract: Contract {
                name,
                description,
                version,
                provider,
                documentation_url,
                icon_url,
                skills,
                resume_points,
            },
            methods: Methods { identity, skills: Vec::new(), resumes: Vec::new() },
        };
        blocks.iter().copied().flatten().for_each(|define| define(&mut definition));
        definition
    }

    pub fn skill<I: Send + 'static, R: 'static>(
        &mut self,
        keys: MethodKeys,
        input: Reader<I>,
        returns: Returns<R>,
        call: Invoke<I, (), R>,
    ) {
        let (mut schema, output) = ((input.schema)(), returns.shape.clone());
        let (files, method) = (files::take_out(&mut schema), Method::new(&keys, input.read, |_| Ok(()), returns, call));
        self.methods.skills.push(Method { has_approval_as_argument: (input.holds_approval)(), ..method });
        let MethodKeys { id, name, description, tags, examples, default, accepts, review, who, scope, .. } = keys;
        self.contract.skills.push(Skill {
            name: name.unwrap_or_else(|| id.clone()),
            tags: if tags.is_empty() { vec![id.clone()] } else { tags },
            retried: keys.retry_for.is_some(),
            transient: keys.transient,
            approval: who,
            input: closing::closed_parameters(schema),
            accepts: accepted(accepts, &files),
            files,
            errors: None,
            id,
            description,
            examples,
            default,
            review,
            scope,
            output,
        });
    }

    pub fn resume<S: Send + 'static, A: Send + 'static, R: 'static>(
        &mut self,
        keys: MethodKeys,
        state: Codec<S>,
        answer: Reader<A>,
        returns: Returns<R>,
        call: Invoke<S, A, R>,
    ) {
        let output = returns.shape.clone();
        let mut wrapped = (answer.schema)();
        let (files, (answer_schema, bare_answer)) = match keys.takes {
            Takes::Answer => (files::take_out(&mut wrapped), published_answer(wrapped)),
            _ => (Vec::new(), (wrapped, None)),
        };
        let (read_answer, parameter) = (answer.read, bare_answer.clone());
        let trial_read: TrialRead = Arc::new(move |answer| match &parameter {
            Some(name) => read_answer(&Value::from_iter([(name, answer.clone())])).map(drop),
            None => read_answer(answer).map(drop),
        });
        let method = Method::new(&keys, state.reader.read, read_answer, returns, call);
        self.methods.resumes.push(Method { bare_answer, trial_read, ..method });
        self.contract.resume_points.push(ResumePoint {
            name: keys.name.unwrap_or(keys.id),
            takes: keys.takes,
            answered_by: keys.who.unwrap_or(Who::Caller),
            state: (state.reader.schema)(),
            stored_state: (state.written_schema)(),
            answer: answer_schema,
            accepts: accepted(keys.accepts, &files),
            files,
            output,
        });
    }

    pub(crate) fn into_parts(self) -> (Contract, Methods) {
        let Self { mut contract, methods } = self;
        for (skill, method) in contract.skills.iter_mut().zip(&methods.skills) {
            // A skill can go on in any resume method that ends in its type, and fail as that one does.
            let resumes = contract.resume_points.iter().zip(&methods.resumes);
            let reachable =
                resumes.filter(|(point, _)| skill.output.may_pause && point.output.schema == skill.output.schema);
            skill.errors =
                failure::schema_of(method.errors.iter().chain(reachable.flat_map(|(_, resume)| &resume.errors)));
        }
        (contract, methods)
    }
}

/// A method that takes a file, and does not say of which type, takes any.
fn accepted(accepts: Vec<String>, files: &[FileParameter]) -> Vec<String> {
    if accepts.is_empty() && !files.is_empty() { vec!["*/*".into()] } else { accepts }
}

/// An answer that is an object is published as itself; any other as an object with one property.
fn published_answer(wrapped: Value) -> (Value, Option<String>) {
    let Some((name, inner)) =
        schema::only(schema::properties(&wrapped)).filter(|(_, inner)| schema::is_always(inner, "object"))
    else {
        return (closing::closed_parameters(wrapped), None);
    };
    let mut bare = schema::standalone(inner, &wrapped);
    bare["type"] = "object".into();
    (closing::closed(bare), Some(name.into()))
}

impl Method {
    /// Stands for whatever takes an answer in another agent. It cannot be called.
    pub(crate) fn of_peer(answer_type: AnswerType, bare_answer: Option<String>) -> Self {
        let elsewhere = || Violation { field: String::new(), description: "the method is another agent's".into() };
        Self {
            cost: 0,
            idempotent: false,
            timeout: None,
            retry_for: None,
            blocking: false,
            takes_context: false,
            takes: Takes::Answer,
            answer_type,
            has_approval_as_argument: false,
            bare_answer,
            prepare: Box::new(move |_, _| Err(Misread::Fields(elsewhere()))),
            loads: Box::new(|_| false),
            trial_read: Arc::new(move |_| Err(elsewhere())),
            errors: Vec::new(),
        }
    }

    fn new<I: Send + 'static, A: Send + 'static, R: 'static>(
        keys: &MethodKeys,
        read_fields: fn(&Value) -> Result<I, Violation>,
        read_answer: fn(&Value) -> Result<A, Violation>,
        returns: Returns<R>,
        call: Invoke<I, A, R>,
    ) -> Self {
        let into_ending: Arc<dyn Fn(R) -> Ending + Send + Sync> = returns.into_ending.into();
        let prepare = move |fields: &Value, answer: &Value| -> Result<Run, Misread> {
            let fields = read_fields(fields).map_err(Misread::Fields)?;
            let answer = read_answer(answer).map_err(Misread::Answer)?;
            let into_ending = into_ending.clone();
            Ok(Box::new(move |agent, context| {
                let returned = call(agent, context, fields, answer);
                Box::pin(async move { into_ending(returned.await) })
            }))
        };
        Self {
            cost: keys.cost,
            idempotent: keys.idempotent,
            timeout: keys.timeout,
            retry_for: keys.retry_for,
            blocking: keys.blocking,
            takes_context: keys.takes_context,
            takes: keys.takes,
            answer_type: keys.answer_type,
            has_approval_as_argument: false,
            bare_answer: None,
            prepare: Box::new(prepare),
            loads: Box::new(move |fields| read_fields(fields).is_ok()),
            trial_read: Arc::new(move |fields| read_fields(fields).map(drop)),
            errors: returns.errors,
        }
    }
}
