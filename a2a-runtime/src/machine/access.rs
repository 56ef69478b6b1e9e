//! Who sees which task.

use super::Setup;
use crate::agent::caller::{Answerer, Caller};
use crate::protocol::{Error, ErrorKind, ListRequest, Result, TaskState, Timestamp};
use crate::store::{Filter, Whose};
use crate::task::approvers::PastAnswer;
use crate::task::ids;
use crate::task::record::{Record, id_key, scope_key};

/// On whose behalf an operation is called.
#[derive(Clone, Debug)]
pub enum Actor {
    Caller(Caller),
    /// A caller who may read and cancel every task. See [`Actor::overseeing`].
    Operator(Caller),
    /// The host's handle, which sees every task and may answer any pause.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Owner,
    Host,
    Operator,
    /// The task's pause waits for it, and it sees only that pause.
    Approver,
    /// It has answered an earlier pause, and sees only what came of that. This is the answer's place in the record.
    Answered(usize),
}

impl Access {
    pub fn sees_all(self) -> bool {
        matches!(self, Self::Owner | Self::Host | Self::Operator)
    }
}

impl Actor {
    /// The actor for an operation that reads or cancels. In all others an operator is a caller like any other.
    pub fn overseeing(&self, setup: &Setup) -> Self {
        match self {
            Self::Caller(caller) if setup.is_operator(caller) => Self::Operator(caller.clone()),
            other => other.clone(),
        }
    }

    /// A task that the actor may not see does not exist for it.
    pub fn access(&self, record: &Record) -> Result<Access> {
        match self {
            Self::Host => Ok(Access::Host),
            Self::Operator(_) => Ok(Access::Operator),
            Self::Caller(caller) if caller.key() == record.owner.key() => Ok(Access::Owner),
            Self::Caller(caller) if record.paused().is_some_and(|paused| paused.waits_for(caller)) => {
                Ok(Access::Approver)
            }
            Self::Caller(_) => self.past_answer(record, None).ok_or_else(|| not_found(record.id)),
        }
    }

    /// Its latest answer as an approver, or the one that was accepted at this time.
    pub fn past_answer(&self, record: &Record, at: Option<Timestamp>) -> Option<Access> {
        let Self::Caller(caller) = self else { return None };
        let is_meant = |answer: &PastAnswer| caller.id() == Some(&answer.by) && at.is_none_or(|at| at == answer.at);
        record.past_answers.iter().rposition(is_meant).map(Access::Answered)
    }

    /// For all but reading and answering a pause, a task does not exist for its approvers either.
    pub fn check_controls(&self, record: &Record) -> Result<()> {
        if self.access(record)?.sees_all() { Ok(()) } else { Err(not_found(record.id)) }
    }

    pub fn as_answerer(&self) -> Answerer {
        match self {
            Self::Caller(caller) | Self::Operator(caller) => Answerer::Caller(caller.clone()),
            Self::Host => Answerer::Host,
        }
    }

    /// Lists that do not overlap, and that together hold all that the actor asks for and may see.
    pub fn filters(&self, setup: &Setup, request: &ListRequest) -> Vec<Filter> {
        let state = Some(request.status).filter(|state| *state != TaskState::Unspecified);
        let context = request.context_id.as_deref();
        let filter = |whose, state| Filter {
            whose,
            state,
            context: context.map(Into::into),
            since: request.status_timestamp_after,
        };
        match self {
            Self::Host | Self::Operator(_) => {
                let states = TaskState::ALL.into_iter().filter(|each| state.is_none_or(|state| state == *each));
                states.map(|state| filter(Whose::Anyone, Some(state))).collect()
            }
            Self::Caller(caller) if !may_list(setup, caller, context) => Vec::new(),
            Self::Caller(caller) => {
                let asks = Some(TaskState::InputRequired);
                let keys = caller.scopes().filter(|scope| caller.may_approve(scope)).map(scope_key);
                let keys = keys.chain(caller.id().map(id_key)).filter(|_| state.is_none() || state == asks);
                let waiting = keys.map(|key| filter(Whose::Waiting { key, except: Some(caller.key().into()) }, asks));
                waiting.chain([filter(Whose::Owner(caller.key().into()), state)]).collect()
            }
        }
    }
}

/// Anonymous callers cannot be told apart, so each may list only a context that this server issued.
pub fn may_list(setup: &Setup, caller: &Caller, context: Option<&str>) -> bool {
    caller.id().is_some() || context.is_some_and(|context| ids::was_issued(context, &setup.secret))
}

/// A caller's own tasks in a context.
pub fn in_context(caller: &Caller, context: &str) -> Filter {
    Filter { context: Some(context.into()), ..Filter::new(Whose::Owner(caller.key().into())) }
}

pub fn not_found(id: impl ToString) -> Error {
    let id = id.to_string();
    ErrorKind::TaskNotFound
        .because(format!("There is no task {id:?}. It may have finished long enough ago to be deleted."))
}
