//! Finds what a message is for, and commits it: a new task, an answer, or a resend of either.

use super::checks::task_id;
use super::direct_reply;
use super::routing::follow;
use super::task::{allowed, show_to, to_task};
use crate::engine::fault::Fault;
use crate::engine::files::with_files;
use crate::engine::hub::Watch;
use crate::engine::memory::Reservation;
use crate::engine::runner::{Follower, Requester, launch, launch_unattended};
use crate::engine::state::Engine;
use crate::input::choice::Choice;
use crate::input::{Losses, Problem};
use crate::machine::access::{Access, Actor};
use crate::machine::answer::{self, Refusal};
use crate::machine::receipt::Receipt;
use crate::machine::route::{self, Route};
use crate::machine::start::{self, Start};
use crate::machine::wake::{self, Due};
use crate::machine::{Sending, Transition, question};
use crate::protocol::{Error, ErrorKind, Event, Message, PushConfig, Result, Timestamp};
use crate::store::{ItemKind, Uuid};
use crate::task::footprint;
use crate::task::record::Record;
use crate::task::snapshot::{Snapshot, View};
use serde::Serialize;
use std::sync::Arc;

/// What a binding knows of a request, beyond its parameters.
pub struct Origin {
    pub actor: Actor,
    /// What tower layers attached to it.
    pub extensions: http::Extensions,
    /// Whether it activates the structured-input extension.
    pub structured_input: bool,
    /// What was lost as its JSON was parsed.
    pub losses: Losses,
    /// Whether it came in A2A 0.3, in which its push notifications are then sent.
    pub v0_3: bool,
    /// Set by a binding that follows a task through its waits by itself, so that `send` returns at one. It hears the
    /// task's id as soon as the message is committed.
    pub follower: Option<Follower>,
    /// Whether the binding's reply has the task's evidence.
    pub shows_evidence: bool,
}

impl From<Actor> for Origin {
    fn from(actor: Actor) -> Self {
        Self {
            actor,
            extensions: http::Extensions::new(),
            structured_input: false,
            losses: Losses::default(),
            v0_3: false,
            follower: None,
            shows_evidence: true,
        }
    }
}

/// The reply to a message. It serializes as the result of `SendMessage`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Sent {
    Reply {
        message: Box<Message>,
    },
    Task {
        task: Box<Snapshot>,
    },
    /// The task is as it was, and its status message asks again.
    BadAnswer {
        task: Box<Snapshot>,
        #[serde(skip)]
        problem: Problem,
    },
}

impl Sent {
    pub fn into_event(self) -> Result<Event> {
        match self {
            Self::Reply { message } => Ok(Event::Message(*message)),
            Self::Task { task } | Self::BadAnswer { task, .. } => to_task(*task).map(Event::Task),
        }
    }
}

/// What became of a message.
pub(super) enum Accepted {
    /// All that the sender will hear: a direct reply, a repeated question, or what an approver sees.
    Answered(Sent),
    /// The version that took the message or, after a resend, the latest.
    Task { record: Arc<Record>, watch: Watch, began_step: bool },
}

/// A message on its way into a task.
pub(super) struct Intake<'a> {
    pub engine: &'a Arc<Engine>,
    pub actor: Actor,
    pub sending: Sending,
    pub extensions: http::Extensions,
    /// A config that came with the message, and whether that was in A2A 0.3.
    #[cfg_attr(not(feature = "push"), allow(dead_code))]
    pub push: Option<(PushConfig, bool)>,
    pub view: View,
    /// Whether the reply waits for a pause or the end.
    pub waits: bool,
    pub follower: Option<Follower>,
    pub receipt: Option<Receipt>,
    /// The task that the message answers, and the effect id of the pause at which it first found that task.
    pub first_met: Option<(Uuid, Option<Uuid>)>,
}

impl Intake<'_> {
    /// The receipt is looked up only once the message has failed to go through, which spares most messages that read.
    pub async fn accept(&mut self, memory: &mut Reservation) -> Result<Accepted> {
        loop {
            let refusal = match self.attempt(memory).await {
                Ok(Some(bad @ Accepted::Answered(Sent::BadAnswer { .. }))) => Some(Ok(bad)),
                Ok(Some(accepted)) => return Ok(accepted),
                Err(error) if [ErrorKind::Interrupted, ErrorKind::Repeated].contains(&error.kind) => return Err(error),
                Err(error) => Some(Err(error)),
                Ok(None) => None,
            };
            if let Some(accepted) = Box::pin(self.as_resend(memory)).await? {
                return Ok(accepted);
            }
            if let Some(refusal) = refusal {
                return refusal;
            }
        }
    }

    /// `None` if another change came first.
    async fn attempt(&mut self, memory: &mut Reservation) -> Result<Option<Accepted>> {
        let engine = self.engine;
        let route = match (&self.sending.message.task_id, self.first_met, &self.actor) {
            (_, Some((task, _)), _) => Route::Answer(self.load(task, memory).await?),
            (Some(id), ..) => Route::Answer(self.load(task_id(engine, "message.taskId", id)?, memory).await?),
            (None, _, Actor::Host) => return Err(Error::invalid("message.taskId", "is required")),
            (None, _, Actor::Caller(caller) | Actor::Operator(caller)) => {
                match route::clue(&engine.setup, caller, &self.sending) {
                    None => Route::Start(engine.setup.rules(caller, &self.sending).choose(&self.sending.message)?),
                    Some(clue) => Box::pin(follow(engine, caller, &self.sending, clue, memory)).await?,
                }
            }
        };
        match route {
            Route::Start(choice) => self.start(choice, memory).await,
            Route::Answer(record) => Box::pin(self.answer(record, memory)).await,
        }
    }

    async fn load(&self, task: Uuid, memory: &mut Reservation) -> Result<Arc<Record>> {
        let footprint = |record: &Record| match (self.actor.access(record), self.actor.overseeing(&self.engine.setup)) {
            (Err(_), Actor::Operator(_)) => Err(ErrorKind::Forbidden
                .because("An operator may read and cancel this task, but cannot answer for its owner.")),
            (access, _) => access.map(|_| footprint::of_call(record.body_bytes)),
        };
        Box::pin(self.engine.tasks.load_within(task, memory, footprint)).await
    }

    /// The task as it stands, for a message that has changed nothing.
    async fn unchanged(&self, record: &Record, access: Access, memory: &mut Reservation) -> Result<Box<Snapshot>> {
        let view = allowed(self.view, access);
        memory.grow(footprint::of_snapshot(record, view)).await?;
        Ok(show_to(self.engine, record, view, access).await?.into())
    }

    /// The task that accepted an earlier copy of the message.
    async fn as_resend(&mut self, memory: &mut Reservation) -> Result<Option<Accepted>> {
        let (engine, Some(receipt)) = (self.engine, &mut self.receipt) else { return Ok(None) };
        let stored = engine.tasks.store.item(ItemKind::RECEIPT, &receipt.key).await.map_err(Fault::store)?;
        let Some(task) = receipt.earlier_task(stored.as_ref(), &self.sending.message, engine.clock.now())? else {
            return Ok(None);
        };
        let watch = engine.tasks.hub.watch(task);
        let record = engine.tasks.load(task).await.map_err(|fault| fault.interrupting(task))?;
        let own_answer =
            self.actor.past_answer(&record, stored.map(|receipt| Timestamp::from_micros(receipt.revision)));
        Ok(Some(match own_answer.map_or_else(|| self.actor.access(&record), Ok)? {
            access if access.sees_all() => Accepted::Task { record, watch, began_step: false },
            access => Accepted::Answered(Sent::Task { task: self.unchanged(&record, access, memory).await? }),
        }))
    }

    async fn start(&mut self, choice: Choice, memory: &mut Reservation) -> Result<Option<Accepted>> {
        let (engine, Actor::Caller(caller)) = (self.engine, &self.actor) else {
            unreachable!("the host starts no task")
        };
        let (next, _hold) = match start::start(&engine.setup, caller, &self.sending, choice, engine.now()) {
            Start::Task { next, may_pause: false } => (next, None),
            Start::Task { next, may_pause: true } => {
                (next, Box::pin(engine.quotas.admit_pausing(caller, &engine.setup.limits, &*engine.tasks.store)).await?)
            }
            Start::Reply { change, place, run } => {
                // This runs with no commit, so a copy would not be stopped by one.
                if let Some(accepted) = Box::pin(self.as_resend(memory)).await? {
                    return Ok(Some(accepted));
                }
                let ended = Box::pin(direct_reply::run(
                    engine,
                    &change.record,
                    place,
                    run,
                    &self.sending,
                    self.extensions.clone(),
                ))
                .await?;
                match start::replied(&engine.setup, change, place, &self.sending, ended) {
                    Ok(message) => return Ok(Some(Accepted::Answered(Sent::Reply { message: message.into() }))),
                    Err(failed) => (*failed, None),
                }
            }
        };
        self.commit(next, None, Access::Owner, memory).await
    }

    async fn answer(&mut self, record: Arc<Record>, memory: &mut Reservation) -> Result<Option<Accepted>> {
        let (engine, access) = (self.engine, self.actor.access(&record)?);
        memory.grow(footprint::of_call(record.bytes_with_files())).await?;
        let (record, now) = (with_files(engine, record).await?, engine.now());
        let (_, first_met) = *self.first_met.get_or_insert((record.id, record.paused().map(|paused| paused.effect)));
        if record.paused().is_some()
            && let Due::Now(expired) = wake::due(&engine.setup, &record, None, now)
        {
            return launch_unattended(engine, expired).await.map(|_| None);
        }
        let problem = match answer::answer(&engine.setup, &record, &self.actor, &self.sending, first_met, now) {
            Ok(next) => return self.commit(next, Some(&record), access, memory).await,
            Err(Refusal::Error(error)) => return Err(error),
            Err(Refusal::CannotResume) => return Err(cannot_resume(&record)),
            Err(Refusal::BadAnswer(problem)) => problem,
            Err(Refusal::Late(problem)) => {
                let edits = self.receipt.iter().map(|receipt| receipt.edit(record.id, now.time)).collect();
                if !engine.tasks.store.edit(edits, None).await.map_err(Fault::store)? {
                    return Ok(None);
                }
                // The receipt is this very copy's, so it must not be taken for an earlier one's.
                self.receipt = None;
                problem
            }
        };
        let mut task = self.unchanged(&record, access, memory).await?;
        if let Some(mut message) = task.status_message().map_err(|cause| Fault::damaged(record.id, cause))? {
            question::repeat(&mut message, &problem, now);
            task.set_status_message(&message);
        }
        Ok(Some(Accepted::Answered(Sent::BadAnswer { task, problem })))
    }

    /// `before` is the version that the message answers, if it answers one.
    async fn commit(
        &mut self,
        mut next: Transition,
        before: Option<&Record>,
        access: Access,
        memory: &mut Reservation,
    ) -> Result<Option<Accepted>> {
        let (engine, task, began_step) = (self.engine, next.change.record.id, next.job.is_some());
        #[cfg(feature = "otel")]
        if before.is_none() {
            next.change.record.trace = crate::otel::current();
        }
        next.change.edits.extend(self.receipt.as_ref().map(|receipt| receipt.edit(task, next.change.now.time)));
        #[cfg(feature = "push")]
        if let Some((config, v0_3)) = self.push.clone().filter(|_| access == Access::Owner) {
            let unborn = Record::new(task, next.change.record.owner.clone(), String::new());
            next.change.edits.push(
                Box::pin(super::push_configs::edit_for(engine, before.unwrap_or(&unborn), config, v0_3)).await?.0,
            );
        }
        #[cfg(not(feature = "push"))]
        let _ = before;
        let extensions = if access == Access::Owner { self.extensions.clone() } else { http::Extensions::new() };
        // The step holds its arguments and its context, perhaps for long after the request has gone.
        let for_request = memory.bytes() - footprint::of_step(memory.bytes());
        if next.job.as_ref().is_some_and(|job| job.terms.takes_context) {
            memory.grow(for_request + footprint::of_context(&next.change.record)).await?;
        }
        let memory = memory.split_off(memory.bytes() - for_request);
        let (watch, waits) = (engine.tasks.hub.watch(task), self.waits && access != Access::Approver);
        let requester = Requester { extensions, waits, memory, turn: None, follower: self.follower.clone() };
        let Some(record) = launch(engine, next, &watch, requester).await? else { return Ok(None) };
        Ok(Some(match record.past_answers.last().filter(|_| access == Access::Approver) {
            Some(answer) => Accepted::Answered(Sent::Task { task: Snapshot::of_answer(&record, answer).into() }),
            None => Accepted::Task { record, watch, began_step },
        }))
    }
}

fn cannot_resume(record: &Record) -> Error {
    let method = record.paused().map_or("", |paused| paused.call.target.name());
    tracing::error!(task = %record.id, "this build cannot resume a pause at `{method}`");
    ErrorKind::Internal.because(format!(
        "This build of the agent cannot resume the task: `{method}` is gone, or its state has changed. \
         The task is as it was, so it can be answered after a rollback, or canceled."
    ))
}
