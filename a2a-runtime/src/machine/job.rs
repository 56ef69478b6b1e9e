//! A call that is ready to run.

use super::{ModelTerms, Setup};
use crate::agent::contract::OutputKind;
use crate::agent::definition::Run;
use crate::input::Problem;
use crate::input::catalog::Callable;
use crate::protocol::{Message, Timestamp};
use crate::task::call::{Call, Target};
use crate::task::delegation::LegState;
use crate::task::phase::{Paused, Phase};
use crate::task::record::Record;
use std::sync::Arc;
use std::time::Duration;

pub struct Job {
    /// The record shares it, if the step can run again.
    pub call: Arc<Call>,
    pub work: Work,
    pub terms: Terms,
    /// The message that brought a `transient` skill's arguments, which the history lacks.
    pub unstored_message: Option<Box<Message>>,
}

pub enum Work {
    Method(Run),
    ModelTurn,
    /// Calls the peers of the legs that are due at this time.
    Visit(Timestamp),
}

/// How a job is to be run.
#[derive(Clone, Copy)]
pub struct Terms {
    pub cost: u64,
    pub idempotent: bool,
    pub timeout: Option<Duration>,
    pub retry_for: Option<Duration>,
    /// Whether the method is not `async`, and so may hold its thread.
    pub blocking: bool,
    pub takes_context: bool,
    pub output: OutputKind,
}

impl Terms {
    /// Those of a step that is the runtime's own.
    const OWN: Self = Self {
        cost: 0,
        idempotent: true,
        timeout: None,
        retry_for: None,
        blocking: false,
        takes_context: false,
        output: OutputKind::Text,
    };
}

/// A step that has ended.
pub struct Ran {
    pub call: Arc<Call>,
    pub terms: Terms,
    /// Whether its server would run another. One that is shutting down, or short of memory, leaves that in the store.
    pub may_go_on: bool,
}

impl Job {
    pub fn of_method(callable: &Callable, call: Call, run: Run) -> Self {
        let method = &callable.method;
        let terms = Terms {
            cost: method.cost,
            idempotent: method.idempotent,
            timeout: method.timeout,
            retry_for: method.retry_for,
            blocking: method.blocking,
            takes_context: method.takes_context,
            output: callable.output,
        };
        Self { call: call.into(), work: Work::Method(run), terms, unstored_message: None }
    }

    pub fn of_turn(model: ModelTerms, call: Call) -> Self {
        let terms = Terms { cost: model.turn_cost, takes_context: true, ..Terms::OWN };
        Self { call: call.into(), work: Work::ModelTurn, terms, unstored_message: None }
    }

    pub fn of_visit(call: Call, due: Timestamp) -> Self {
        Self { call: call.into(), work: Work::Visit(due), terms: Terms::OWN, unstored_message: None }
    }

    /// Readies a stored call. `None` if this build lacks its method, or the model that drives its task.
    pub fn of_stored(setup: &Setup, record: &Record, call: Call) -> Option<Result<Self, Problem>> {
        if lacks_model(setup, record) {
            return None;
        }
        if call.target == Target::Model {
            return Some(Ok(Self::of_turn(setup.model?, call)));
        }
        Self::of_stored_method(setup, call)
    }

    /// The same for a call that needs no model, whatever drives its task.
    pub fn of_stored_method(setup: &Setup, call: Call) -> Option<Result<Self, Problem>> {
        let callable = method_of(setup, &call).filter(|_| call.files.is_empty() && call.arguments_digest.is_none())?;
        Some(callable.prepare(&call.fields, &call.answer).map(|run| Self::of_method(callable, call, run)))
    }
}

fn method_of<'a>(setup: &'a Setup, call: &Call) -> Option<&'a Callable> {
    setup.catalog.callable(&call.target).filter(|callable| callable.method.takes == call.takes)
}

fn lacks_model(setup: &Setup, record: &Record) -> bool {
    record.model.is_some() && setup.model.is_none()
}

/// Whether this build has the call's method, and can load its state.
pub fn can_load(setup: &Setup, call: &Call) -> bool {
    let loads = || method_of(setup, call).is_some_and(|callable| (callable.method.loads)(&call.fields));
    call.target == Target::Model || (has_peers(setup, call) && loads())
}

/// Whether the host has named all peers that the call still waits for.
pub fn has_peers(setup: &Setup, call: &Call) -> bool {
    let mut legs = call.delegation.iter().flat_map(|delegation| &delegation.legs);
    legs.all(|leg| leg.state == LegState::Ended || setup.peers.contains(&leg.peer))
}

pub fn can_resume(setup: &Setup, record: &Record, paused: &Paused) -> bool {
    let has_method = || method_of(setup, &paused.call).is_some();
    let gets_arguments = paused.answer_is_arguments() || paused.needs_replay();
    !lacks_model(setup, record) && if gets_arguments { has_method() } else { can_load(setup, &paused.call) }
}

/// A call of the task's pause, wait or deadline that this build cannot run.
pub fn stranded_call<'a>(setup: &Setup, record: &'a Record) -> Option<&'a Call> {
    let (call, can_run, on_expiry) = match &record.phase {
        Phase::Paused(paused) => (&paused.call, can_resume(setup, record, paused), &paused.on_expiry),
        Phase::Waiting(waiting) => {
            (&waiting.call, !lacks_model(setup, record) && can_load(setup, &waiting.call), &waiting.on_expiry)
        }
        Phase::Ended | Phase::Running(_) => return None,
    };
    if can_run { on_expiry.as_ref().filter(|call| !can_load(setup, call)) } else { Some(call) }
}
