//! A call that is ready to run.

use super::Engine;
use super::catalog::Callable;
use super::reading::Problem;
use super::record::{Call, Paused, Record, Target};
use crate::agent::contract::OutputKind;
use crate::agent::definition::Run;
use crate::protocol::PauseKind;
use std::time::Duration;

pub struct Job {
    pub call: Call,
    pub work: Work,
    pub terms: Terms,
}

pub enum Work {
    Method(Run),
    #[cfg(feature = "model")]
    Turn,
}

#[derive(Clone, Copy)]
pub struct Terms {
    pub cost: u64,
    pub idempotent: bool,
    pub timeout: Option<Duration>,
    pub blocking: bool,
    pub takes_context: bool,
    pub output: OutputKind,
}

impl Job {
    pub fn of_method(callable: &Callable, call: Call, run: Run) -> Self {
        let (method, output) = (&callable.method, callable.output);
        let terms = Terms {
            cost: method.cost,
            idempotent: method.idempotent,
            timeout: method.timeout,
            blocking: method.blocking,
            takes_context: method.takes_context,
            output,
        };
        Self { call, work: Work::Method(run), terms }
    }
}

impl Paused {
    /// Whether the answer takes the place of the call's fields: feedback to a `review` skill does.
    pub fn answer_is_arguments(&self) -> bool {
        matches!((&self.call.target, self.kind), (Target::Skill(_), PauseKind::Review))
    }
}

impl Engine {
    pub(super) fn has_model(&self) -> bool {
        #[cfg(feature = "model")]
        return self.ports.model.is_some();
        #[cfg(not(feature = "model"))]
        false
    }

    fn lacks_model_for(&self, record: &Record) -> bool {
        record.model.is_some() && !self.has_model()
    }

    /// Readies a stored call. `None` if this build lacks what it leads to.
    pub(super) fn job(&self, record: &Record, call: Call) -> Option<Result<Job, Problem>> {
        if self.lacks_model_for(record) {
            return None;
        }
        #[cfg(feature = "model")]
        if call.target == Target::Model {
            return Some(Ok(self.turn_job(call)));
        }
        let callable = self.catalog.callable(&call.target)?;
        Some(callable.prepare(&call.fields, &call.answer).map(|run| Job::of_method(callable, call, run)))
    }

    /// Whether this build has the pause's method, and can load its state.
    pub(super) fn can_resume(&self, record: &Record, paused: &Paused) -> bool {
        let loads = |callable: &Callable| paused.answer_is_arguments() || (callable.method.loads)(&paused.call.fields);
        !self.lacks_model_for(record)
            && (paused.call.target == Target::Model || self.catalog.callable(&paused.call.target).is_some_and(loads))
    }
}
