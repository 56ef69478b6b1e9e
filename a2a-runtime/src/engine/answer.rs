//! A message that names a task.

use super::catalog::{Callable, check_files, check_scope};
use super::change::Change;
use super::commit::Launched;
use super::entry::Entry;
use super::log::View;
use super::query::{Access, approver_view};
use super::reading::Problem;
use super::reading::answer::{Given, Meaning, is_cancel};
use super::record::{Call, LastAnswer, Paused, Record, Target};
use super::send::{Accepted, Incoming};
use super::{Actor, Engine, Result, ids, prompt};
use crate::agent::approval::Decision;
use crate::agent::caller::Who;
use crate::agent::keys::AnswerType;
use crate::protocol::{Error, ErrorKind, Failure, Outcome, PauseKind, Stage, TaskState, Timestamp};
use crate::store::Uuid;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

const DOUBLE_CLICK: Duration = Duration::from_secs(2);

/// Why an answer changes nothing.
enum Refusal {
    /// The pause comes back with the problem.
    Bad(Problem),
    Error(Error),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Bad(problem)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// One message, held against one version of a paused task.
struct Answering<'a> {
    engine: &'a Engine,
    record: &'a Record,
    paused: &'a Paused,
    access: Access,
    incoming: &'a Incoming,
}

/// What a message comes to, held against one version of its task.
enum Verdict {
    Change(Change),
    Retry,
    Bad(Problem),
    /// The pause had run out, so the task has changed.
    Expired,
}

impl Engine {
    pub(super) async fn answer(self: &Arc<Self>, id: Uuid, mut incoming: Box<Incoming>) -> Result<Accepted> {
        let receipt = ids::abridged(&ids::receipt(incoming.origin.actor.name(), &incoming.message));
        let (watch, mut remembered) = (self.hub.watch(id), self.recent.take(id));
        loop {
            let may_be_stale = remembered.is_some();
            let record = match remembered.take() {
                Some(record) => record,
                None => self.existing(id).await?,
            };
            let (access, mut change) = match self.judge(&record, &incoming, receipt).await {
                Ok((access, Verdict::Change(change))) => (access, change),
                _ if may_be_stale => continue,
                Ok((_, Verdict::Expired)) => continue,
                Ok((access @ Access::Approver, Verdict::Retry)) => {
                    return Ok(Accepted::whole(self.shown(&record, access, View::WHOLE).await?));
                }
                Ok((_, Verdict::Retry)) => return Ok(Accepted::Task { record, watch, run: None }),
                Ok((Access::Host, Verdict::Bad(problem))) => {
                    return Err(ErrorKind::InvalidParams.because(format!("The answer was not accepted: {problem}.")));
                }
                Ok((access, Verdict::Bad(problem))) => {
                    let mut task = self.shown(&record, access, View::WHOLE).await?;
                    task.status.message.iter_mut().for_each(|message| prompt::repeat(message, &problem));
                    return Ok(Accepted::whole(task));
                }
                Err(error) => return Err(error),
            };
            change.push(Entry::Receipt(receipt));
            let mut extensions = http::Extensions::new();
            if access == Access::Owner {
                self.take_preferences(&mut change, &mut incoming).await?;
                extensions = incoming.origin.extensions.clone();
            }
            match self.launch_with(change, &watch, extensions)?.await? {
                Some(Launched { record, .. }) if access == Access::Approver => {
                    return Ok(Accepted::whole(approver_view(&record, None)));
                }
                Some(Launched { record, run }) => return Ok(Accepted::Task { record, watch, run }),
                None => {}
            }
        }
    }

    async fn judge(
        self: &Arc<Self>,
        record: &Arc<Record>,
        incoming: &Incoming,
        receipt: Uuid,
    ) -> Result<(Access, Verdict)> {
        let access = incoming.origin.actor.access(record)?;
        if incoming.message.context_id.as_ref().is_some_and(|context| *context != record.context) {
            let remedy = "is not the context of that task; leave it out, or send the task's own";
            return Err(Error::invalid("message.contextId", remedy));
        }
        if self.story(record).await?.entries().any(|entry| matches!(entry, Entry::Receipt(known) if known == receipt)) {
            return Ok((access, Verdict::Retry));
        }
        let Some(paused) = record.paused() else { return Err(takes_no_message(record)) };
        if self.expire(record).await? {
            return Ok((access, Verdict::Expired));
        }
        match (Answering { engine: self, record, paused, access, incoming }).decide() {
            Ok(change) => Ok((access, Verdict::Change(change))),
            Err(Refusal::Bad(problem)) => Ok((access, Verdict::Bad(problem))),
            Err(Refusal::Error(error)) => Err(error),
        }
    }
}

fn takes_no_message(record: &Record) -> Error {
    ErrorKind::Unsupported.because(if record.state.is_terminal() {
        format!(
            "The task has ended in {} and takes no more messages. Start a new task in its context, and name this one in `referenceTaskIds`.",
            record.state.as_str()
        )
    } else {
        "The task is working, and takes a message only while it is paused.".into()
    })
}

impl Answering<'_> {
    fn decide(&self) -> std::result::Result<Change, Refusal> {
        let Self { engine, paused, incoming, .. } = self;
        let mut change = Change::after(self.record);
        if self.access == Access::Owner && is_cancel(&incoming.message) {
            change.receive(incoming.message.clone());
            change.cancel(None);
            return Ok(change);
        }
        let callable = engine.catalog.callable(&paused.call.target);
        let given = Given::find(&incoming.message, paused, incoming.origin.structured_input)?;
        let meaning = given.read(paused.kind, callable, &engine.limits)?.ok_or_else(|| self.stranded())?;
        let digest = ids::answer_digest(incoming.origin.actor.name(), &given.gist());
        let is_denial = matches!(meaning, Meaning::Decision(Decision { granted: false, .. }));
        if !is_denial {
            self.check_right_to_answer(&given)?;
            let is_repeat = self
                .record
                .last_answer
                .is_some_and(|last| last.digest == digest && Timestamp::now() < last.at + DOUBLE_CLICK);
            if paused.kind == PauseKind::Approval && is_repeat && !given.is_bound {
                return Err(Problem::new(
                    "it repeats your last answer within two seconds; read this new question, then answer again",
                )
                .into());
            }
        }
        let mut call = paused.call.clone();
        // What resumes an `.authorize` may be a credential that was sent here by mistake.
        if paused.kind != PauseKind::Auth {
            change.record.last_answer = Some(LastAnswer { digest, at: Timestamp::now() });
            let place = change.receive(incoming.message.clone());
            // A call that was only held up keeps the message that it was made from.
            if matches!(meaning, Meaning::Value(_))
                || (matches!(call.target, Target::Resume(_)) && call.answer.is_null())
            {
                call.message = place;
                call.metadata =
                    if self.access == Access::Owner { incoming.metadata.clone() } else { Default::default() };
            }
        }
        if let (Actor::Caller(owner), Access::Owner) = (&incoming.origin.actor, self.access) {
            change.record.owner = owner.clone();
        }
        self.apply(&mut change, call, callable, meaning)?;
        Ok(change)
    }

    fn check_right_to_answer(&self, given: &Given) -> std::result::Result<(), Refusal> {
        let skill = self.record.skill.as_ref().and_then(|id| self.engine.catalog.skill(id));
        if let (Actor::Caller(owner), Access::Owner, Some(skill)) = (&self.incoming.origin.actor, self.access, skill) {
            check_scope(skill, owner)?;
        }
        if self.paused.kind != PauseKind::Auth {
            check_files(skill, self.incoming.message.files())?;
        }
        match (&self.paused.who, self.access) {
            (Who::Person, Access::Owner) if !given.by_person => {
                Err(Problem::new("it is not marked as a person's answer").into())
            }
            (Who::Scope(scope), Access::Owner) => Err(Problem::new(format!(
                "nobody grants their own request; it waits for someone else who holds `{scope}`"
            ))
            .into()),
            _ => Ok(()),
        }
    }

    fn apply(
        &self,
        change: &mut Change,
        mut call: Call,
        callable: Option<&Callable>,
        meaning: Meaning,
    ) -> std::result::Result<(), Refusal> {
        let (step, effect, by) =
            (self.paused.call.target.name(), self.paused.effect, self.incoming.origin.actor.name());
        let mut decided = None;
        let answer = match meaning {
            Meaning::Accept => {
                change.witness(step, Stage::Approval, Outcome::Ok, effect, Some(by));
                self.engine.accept_draft(change);
                return Ok(());
            }
            Meaning::Decision(decision) => {
                decided = Some((if decision.granted { Outcome::Ok } else { Outcome::Denied }, by));
                let sees_denials = callable.is_some_and(|callable| callable.method.answer_type == AnswerType::Decision);
                if !decision.granted && !sees_denials {
                    change.witness(step, Stage::Approval, Outcome::Denied, effect, Some(by));
                    let reason = decision.reason.map(|reason| format!(" The reason: {reason}")).unwrap_or_default();
                    self.engine.fail_skill(
                        change,
                        TaskState::Rejected,
                        Failure::new("denied", format!("The approval was denied, so `{step}` did not run.{reason}")),
                    );
                    return Ok(());
                }
                Some(json!(decision))
            }
            Meaning::Value(value) => Some(value),
            Meaning::GoOn => None,
        };
        let (engine, counts, limits) = (self.engine, self.record.counts, &self.engine.limits);
        if counts.messages >= limits.messages_per_task || counts.weight_without_bulk > limits.history_bytes {
            let (most, bytes) = (limits.messages_per_task, limits.history_bytes);
            let full = format!(
                "The task has reached its limit of {most} messages or {bytes} bytes of them. It can only be accepted or canceled."
            );
            return Err(ErrorKind::Unsupported.because(full).into());
        }
        match (answer, callable.filter(|_| matches!(call.target, Target::Resume(_)))) {
            (Some(feedback), _) if self.paused.answer_is_arguments() => call.fields = feedback,
            (answer, Some(resume)) if call.answer.is_null() => call.answer = resume.as_parameter(answer),
            _ => {}
        }
        #[cfg(feature = "model")]
        if call.target == Target::Model && engine.has_model() {
            engine.renew_turns(change);
        }
        // Only where the answer is the caller's to word can it be what is wrong.
        let is_worded = matches!(self.paused.kind, PauseKind::Input | PauseKind::Review);
        match engine.job(self.record, call) {
            Some(Ok(job)) => engine.begin(change, job, effect, decided),
            Some(Err(problem)) if is_worded && engine.can_resume(self.record, self.paused) => {
                return Err(problem.into());
            }
            _ => return Err(self.stranded().into()),
        }
        Ok(())
    }

    fn stranded(&self) -> Error {
        let method = self.paused.call.target.name();
        tracing::error!(task = %self.record.id, "this build cannot resume a pause at `{method}`");
        ErrorKind::Internal.because(format!(
            "This build of the agent cannot resume the task: `{method}` is gone, or its state has changed. \
             The task is as it was, so it can be answered after a rollback, or canceled."
        ))
    }
}

impl Actor {
    /// As evidence and digests name it.
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Caller(caller) => caller.id().unwrap_or("anonymous"),
            Self::Host => "host",
        }
    }
}
