//! `tools/call`: starts a task or comes back to one, and follows it until there is something to return.

use super::answer::{self, Response};
use super::elicit::elicit;
use super::form::Question;
use super::request::Request;
use super::standing::Standing;
use super::tools::{Named, Tools, call_of};
use super::watcher::Watcher;
use super::{request_state, result, tasks};
use crate::engine::Follower;
use crate::engine::operations::Events;
use crate::input::text;
use crate::protocol::{Error, ErrorKind, Event, Message, Result, Task};
use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CreateTaskResult, ElicitResult, InputRequiredResult, JsonObject,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A client that fills in forms by itself could give the same bad answer for ever.
const MOST_TRIES_OF_A_FORM: u32 = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct OfATask {
    task_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Answering {
    task_id: String,
    pause_id: String,
    answer: Value,
    arguments: Option<JsonObject>,
}

/// What a call does next.
enum Next {
    Follow(Events),
    Look,
    /// Acts on a task that is known. The text says what was wrong with the last answer.
    Consider(Box<Task>, Option<String>),
    Return(Box<CallToolResponse>),
}

pub struct Call<'a> {
    request: &'a Request<'a>,
    tools: &'a Tools,
    params: &'a CallToolRequestParams,
    named: Named<'a>,
    /// Empty until the task is known.
    task: String,
    watcher: Watcher<'a>,
    /// The last pause whose form was put, and how often.
    tries: (String, u32),
}

impl<'a> Call<'a> {
    pub fn new(request: &'a Request, tools: &'a Tools, params: &'a CallToolRequestParams, named: Named<'a>) -> Self {
        Self {
            request,
            tools,
            params,
            named,
            task: String::new(),
            watcher: Watcher::new(request),
            tries: Default::default(),
        }
    }

    /// `asked` has the ids of the task and the pause, if the client has come back with a `requestState`.
    pub async fn run(mut self, asked: Option<(&str, &str)>) -> Result<CallToolResponse> {
        let (request, has_way_back) = (self.request, asked.is_some() || !self.calls_a_skill());
        let first = match asked {
            Some((task, pause)) => Box::pin(self.come_back(task, pause)).await,
            None => self.begin().await,
        };
        let first = first.map_err(|error| self.with_way_back(error))?;
        if let Some(response) = request.context.ct.run_until_cancelled(self.go_on(first)).await {
            return response.map_err(|error| self.with_way_back(error));
        }
        if !has_way_back && !self.task.is_empty() {
            // The task may have ended meanwhile.
            _ = request.cancel(&self.task).await;
        }
        Err(ErrorKind::Interrupted.because("The request was closed."))
    }

    async fn begin(&mut self) -> Result<Next> {
        match self.named {
            Named::Skill(skill) => self.send(call_of(skill, self.arguments())?).await,
            Named::Check => {
                let task = self.request.get(&self.parse::<OfATask>()?.task_id).await?;
                Ok(self.finish(task))
            }
            Named::Resume => {
                self.task = self.parse::<OfATask>()?.task_id;
                self.watcher.note(&Standing::Waits);
                Ok(Next::Look)
            }
            Named::Answer => Box::pin(self.answer(self.parse()?)).await,
        }
    }

    async fn answer(&mut self, Answering { task_id, pause_id, answer, arguments }: Answering) -> Result<Next> {
        if self.request.shows_forms {
            let remedy = format!("Call `{}` with the taskId, and the user will be asked.", self.tools.resume.name);
            return Err(
                ErrorKind::Forbidden.because(format!("This client shows forms, so only its user answers. {remedy}"))
            );
        }
        self.task = task_id;
        let task = self.request.get(&self.task).await?;
        let Some(question) = self.question_named(&task, &pause_id) else {
            let remedy = format!("Call `{}` to see how the task stands.", self.tools.check.name);
            return Err(ErrorKind::Unsupported.because(format!("The task does not wait at that pauseId. {remedy}")));
        };
        if answer.as_str().is_some_and(crate::input::is_cancel) {
            return self.request.cancel(&self.task).await.map(|()| Next::Look);
        }
        // It would be taken for the text of the answer's one field.
        let is_json = |written| text::looks_like_json(written, &self.request.engine.setup.limits);
        if question.schema["type"] == "object" && answer.as_str().is_some_and(is_json) {
            return Err(Error::invalid("answer", "is JSON inside a string; send the object itself"));
        }
        let skill = self.request.engine.setup.catalog.skill(&question.pause.method);
        let call = skill.zip(arguments).map(|(skill, arguments)| call_of(skill, arguments)).transpose()?;
        if question.pause.needs_replay && call.is_none() && answer["granted"] != false {
            return Err(Error::invalid("arguments", "are required, since those of the first call were not stored"));
        }
        self.send(answer::to(&question, answer, call.as_ref())?).await
    }

    /// A state whose pause is over runs nothing, and shows the task as it now stands.
    async fn come_back(&mut self, task: &str, pause: &str) -> Result<Next> {
        self.task = task.into();
        let task = self.request.get(task).await?;
        let filled = self.params.input_responses.as_ref().and_then(|responses| responses.get(pause));
        match (self.question_named(&task, pause), filled.and_then(|filled| ElicitResult::deserialize(filled).ok())) {
            (Some(question), Some(filled)) => self.respond(task, question, filled).await,
            _ => Ok(Next::Consider(task.into(), None)),
        }
    }

    async fn go_on(&mut self, mut next: Next) -> Result<CallToolResponse> {
        loop {
            next = match next {
                Next::Follow(events) => Box::pin(self.watcher.follow(events)).await.map(|()| Next::Look)?,
                Next::Look => Next::Consider(self.request.get(&self.task).await?.into(), None),
                Next::Consider(task, problem) => self.consider(*task, problem).await?,
                Next::Return(response) => return Ok(*response),
            };
        }
    }

    async fn consider(&mut self, task: Task, problem: Option<String>) -> Result<Next> {
        let standing = self.request.standing(&task);
        self.watcher.note(&standing);
        match standing {
            Standing::Asks(pause) if self.request.can_show(&pause, self.calls_a_skill()) => {
                let question = Question::of(&task, *pause).again(problem);
                Box::pin(self.ask(task, question)).await
            }
            Standing::Asks(_) | Standing::Ended => Ok(self.finish_at(task, standing)),
            Standing::Runs | Standing::Waits if self.watcher.has_waited_enough() => {
                Ok(match self.request.follows_tasks {
                    true => Next::Return(Box::new(CreateTaskResult::new(tasks::summary(&task)).into())),
                    false => self.finish_at(task, standing),
                })
            }
            Standing::Runs | Standing::Waits => match Box::pin(self.request.subscribe(&self.task)).await {
                Err(error) if error.kind == ErrorKind::Unsupported => Ok(Next::Look),
                events => Ok(Next::Follow(events?)),
            },
        }
    }

    async fn ask(&mut self, task: Task, question: Question) -> Result<Next> {
        let pause = &question.pause;
        if self.request.is_stateless {
            let state = request_state::issue(self.request, self.params, pause);
            let requests = tasks::input_requests(pause.effect_id.clone(), &question);
            let asking = InputRequiredResult::new(Some(requests), Some(state));
            return Ok(Next::Return(Box::new(asking.into())));
        }
        self.tries = (pause.effect_id.clone(), if self.tries.0 == pause.effect_id { self.tries.1 + 1 } else { 1 });
        if self.tries.1 > MOST_TRIES_OF_A_FORM {
            return Ok(self.finish(task));
        }
        let filled = elicit(self.request, &question).await?;
        self.watcher.begin_again();
        match filled {
            Some(filled) => self.respond(task, question, filled).await,
            None => Ok(Next::Look),
        }
    }

    async fn respond(&mut self, task: Task, question: Question, filled: ElicitResult) -> Result<Next> {
        let call = match self.named {
            Named::Skill(skill) if question.pause.needs_replay => Some(call_of(skill, self.arguments())?),
            _ => None,
        };
        match answer::from_form(self.request, &question, filled, call.as_ref()) {
            Response::Answer(message) => match self.send(*message).await {
                // The pause has ended in another way.
                Err(error) if error.kind == ErrorKind::Unsupported && !self.is_pending(&question).await? => {
                    Ok(Next::Look)
                }
                sent => sent,
            },
            Response::GiveUp => self.request.cancel(&self.task).await.map(|()| Next::Look),
            Response::Dismiss => Ok(self.finish(task)),
            Response::Bad(problem) => Ok(Next::Consider(task.into(), Some(problem))),
        }
    }

    async fn send(&mut self, message: Message) -> Result<Next> {
        let (request, follower) = (self.request, Follower::default());
        // Only a stream has every report of progress. A call that wants none saves about a quarter of its CPU without.
        let opening = if request.context.meta.get_progress_token().is_some() {
            let mut events = Box::pin(request.send_streaming(message)).await?;
            match events.next().await.transpose()?.and_then(|opening| opening.into_iter().next()) {
                Some(Event::Task(task)) if !events.is_over() => {
                    self.watcher.note(&request.standing(&task));
                    self.task = task.id;
                    return Ok(Next::Follow(events));
                }
                opening => opening,
            }
        } else {
            tokio::select! {
                biased;
                sent = request.send(message, Some(follower.clone())) => Some(sent?.into_event()?),
                task = request.context.ct.cancelled().then(|()| follower.wait()) => {
                    self.task = task.to_string();
                    return Ok(Next::Look);
                }
            }
        };
        match opening {
            Some(Event::Message(reply)) => Ok(Next::Return(Box::new(result::of_parts(reply.parts).into()))),
            // Only this copy of the task says what was wrong with an answer.
            Some(Event::Task(task)) => {
                self.task.clone_from(&task.id);
                Ok(Next::Consider(task.into(), None))
            }
            _ => Err(ErrorKind::Internal.because("A message gave neither a task nor a reply.")),
        }
    }

    /// An error that ends the call does not end its task, and another call of the skill would begin a second one.
    fn with_way_back(&self, error: Error) -> Error {
        let task = error.task_id.as_ref().or(Some(&self.task)).filter(|task| !task.is_empty());
        let Some(task) = task.filter(|_| self.calls_a_skill() && error.kind != ErrorKind::TaskNotFound) else {
            return error;
        };
        let cause = match error.kind {
            // The words of these advise a resend, which only A2A can tell from a new call.
            ErrorKind::Interrupted | ErrorKind::Unavailable | ErrorKind::OverQuota | ErrorKind::Internal => {
                "The server could not follow the task to its end."
            }
            _ => &error.message,
        };
        error.kind.because(format!("{cause} {}", result::how_to_check(self.tools, task)))
    }

    fn finish(&self, task: Task) -> Next {
        let standing = self.request.standing(&task);
        self.finish_at(task, standing)
    }

    fn finish_at(&self, task: Task, standing: Standing) -> Next {
        Next::Return(Box::new(result::of(self.request, self.tools, task, standing).into()))
    }

    fn question_named(&self, task: &Task, pause_id: &str) -> Option<Question> {
        tasks::question(self.request, task)
            .filter(|question| question.pause.effect_id.eq_ignore_ascii_case(pause_id.trim()))
    }

    async fn is_pending(&self, question: &Question) -> Result<bool> {
        Ok(self.question_named(&self.request.get(&self.task).await?, &question.pause.effect_id).is_some())
    }

    /// Only such a call has the skill's arguments.
    fn calls_a_skill(&self) -> bool {
        matches!(self.named, Named::Skill(_))
    }

    fn arguments(&self) -> JsonObject {
        self.params.arguments.clone().unwrap_or_default()
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        crate::server::calls::Params::Value(self.arguments().into()).parse()
    }
}
