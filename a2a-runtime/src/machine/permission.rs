//! Whether an answer that has been understood may be acted on.

use super::access::{Access, Actor};
use super::{Sending, Setup};
use crate::agent::caller::Who;
use crate::input::Problem;
use crate::input::answer::Meaning;
use crate::input::catalog::{Callable, check_scope};
use crate::input::files::Files;
use crate::input::relayed::Relayed;
use crate::input::statements::Statements;
use crate::protocol::{Error, PauseKind, Timestamp};
use crate::task::call::Target;
use crate::task::phase::Paused;
use crate::task::record::Record;
use std::time::Duration;

const DOUBLE_CLICK: Duration = Duration::from_secs(2);

/// Why an answer changes nothing.
#[derive(Debug)]
pub enum Refusal {
    /// The pause comes back with the problem.
    BadAnswer(Problem),
    /// The same, for an answer that may have been meant for an earlier question. A resend must not pass either.
    Late(Problem),
    /// This build lacks the pause's method, or cannot load its state.
    CannotResume,
    Error(Error),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::BadAnswer(problem)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// One message, held against one version of a paused task.
pub struct Attempt<'a> {
    pub setup: &'a Setup,
    pub record: &'a Record,
    pub paused: &'a Paused,
    pub actor: &'a Actor,
    pub access: Access,
    pub sending: &'a Sending,
    /// Set if the question is a peer's.
    pub relayed: Option<&'a Relayed>,
}

impl Attempt<'_> {
    /// What the pause leads to, if this build has it.
    pub fn callable(&self) -> Option<&Callable> {
        self.setup.question(self.paused, self.relayed, self.sending).callable
    }

    /// By the resume method's `accepts` or, if it has none, by the skill's.
    pub fn check_file_types(&self) -> Result<(), Error> {
        let own = self.callable().filter(|callable| !callable.files.accepts.is_empty());
        let (taker, files) = match (own, self.setup.skill_of(self.record)) {
            (Some(own), _) if !matches!(self.paused.call.target, Target::Skill(_)) => {
                ("This question".into(), &own.files)
            }
            (_, Some(skill)) => {
                (format!("The skill `{}`", skill.id), &Files { accepts: skill.accepts.clone(), parameters: Vec::new() })
            }
            _ => ("This agent".into(), &Files::default()),
        };
        files.check_types(|| taker.clone(), self.sending.message.files())
    }

    /// Some clients attach the waiting task's id to an unrelated call.
    pub fn check_is_no_call(&self) -> Result<(), Problem> {
        let (rules, form) =
            (self.setup.rules(&self.record.owner, self.sending), self.callable().map(|callable| &callable.form));
        let Some(id) = rules.call_in_answer(&self.sending.message, self.record.skill.as_deref(), form) else {
            return Ok(());
        };
        let give_up = if self.access == Access::Owner { ", or send \"/cancel\" to give this task up" } else { "" };
        let advice = format!("send the call without this task's id{give_up}");
        Err(Problem::new(format!("it is a call of `{id}`, but this task waits for an answer; {advice}")))
    }

    /// For any answer that lets the task go on. Denying and cancelling need no such right.
    pub fn check_right_to_answer(&self, said: &Statements, meaning: &Meaning) -> Result<(), Refusal> {
        if self.relayed.is_some_and(|relayed| relayed.pause.is_for_person) && !said.by_person {
            return Err(Problem::new("it is not marked as a person's answer").into());
        }
        let (Actor::Caller(owner), Access::Owner) = (self.actor, self.access) else { return Ok(()) };
        if let Some(skill) = self.setup.skill_of(self.record) {
            check_scope(skill, owner)?;
        }
        // A draft is its reviewer's to accept, also while the task waits for the owner's budget.
        let reviewer = self.callable().filter(|_| *meaning == Meaning::Accept && self.paused.holds_up_review());
        let who = reviewer.map_or(&self.paused.who, |callable| self.paused.call.who.as_ref().unwrap_or(&callable.who));
        let is_asked = reviewer.is_some() || self.paused.kind != PauseKind::Budget;
        let problem = match who {
            Who::Person if !said.by_person => "it is not marked as a person's answer".into(),
            Who::Scope(scope) => {
                format!("nobody grants their own request; it waits for someone else who holds `{scope}`")
            }
            Who::Id(id) => format!("nobody grants their own request; it waits for {id:?}"),
            _ if is_asked && self.paused.shuts_out(owner) => "it is not yours to give".into(),
            _ => return Ok(()),
        };
        Err(Problem::new(problem).into())
    }

    /// Refuses a grant or an acceptance that may have been meant for the question before this one.
    pub fn check_was_read(
        &self,
        said: &Statements,
        meaning: &Meaning,
        reads_as_grant: bool,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let word = match meaning {
            Meaning::Decision(..) if !said.is_bound => "yes",
            Meaning::Accept if !said.is_bound => "accept",
            _ => return Ok(()),
        };
        if self.paused.must_be_named {
            let id = self.paused.effect;
            let problem = format!("the task has asked before, so name this question: answer \"{word} {id}\"");
            return Err(Problem::new(problem).into());
        }
        // On both sides, since replicas' clocks differ a little, and a clock that is set back must not refuse for long.
        let is_recent = |last: Timestamp| last - DOUBLE_CLICK < now && now < last + DOUBLE_CLICK;
        if reads_as_grant && self.record.last_grant.is_some_and(is_recent) {
            let problem = "it repeats the last answer within two seconds; read this new question, then answer again";
            return Err(Refusal::Late(Problem::new(problem)));
        }
        Ok(())
    }
}
