//! Who sees which task, and the calls that get, list and cancel.

use super::change::Change;
use super::codec::decode_record;
use super::log::{View, not_found};
use super::record::Record;
use super::send::check_tenant;
use super::{Actor, Engine, Result, ids, store_failed};
use crate::agent::caller::Caller;
use crate::protocol::{
    Error, ErrorKind, ListRequest, Message, Task, TaskPage, TaskRequest, TaskState, TaskStatus, Timestamp,
};
use crate::store::{Filter, Listed, Position, Uuid, Whose};
use std::cmp::Reverse;
use std::sync::Arc;

const DEFAULT_PAGE_SIZE: usize = 50;
/// A page ends early once its tasks hold this much.
const PAGE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Owner,
    Host,
    /// Holds the scope that the task's pause waits for, and sees only that pause.
    Approver,
}

impl Actor {
    /// A task that the actor may not see does not exist.
    pub(super) fn access(&self, record: &Record) -> Result<Access> {
        match self {
            Self::Host => Ok(Access::Host),
            Self::Caller(caller) if caller.key() == record.owner.key() => Ok(Access::Owner),
            Self::Caller(caller) if record.approver().is_some_and(|scope| caller.has_scope(scope)) => {
                Ok(Access::Approver)
            }
            Self::Caller(_) => Err(not_found(&record.id.to_string())),
        }
    }
}

pub fn approver_view(record: &Record, pause: Option<Message>) -> Task {
    let status = TaskStatus { state: record.state, message: pause, timestamp: Some(record.updated) };
    Task { id: record.id.to_string(), context_id: record.context.clone(), status, ..Task::default() }
}

impl Engine {
    pub(super) fn task_id(&self, field: &str, id: &str) -> Result<Uuid> {
        self.limits.check_id(field, id)?;
        Uuid::try_parse(id.trim()).map_err(|_| not_found(id))
    }

    pub(super) async fn existing(&self, id: Uuid) -> Result<Arc<Record>> {
        self.load(id).await?.ok_or_else(|| not_found(&id.to_string()))
    }

    pub(super) async fn owned(&self, actor: &Actor, id: Uuid) -> Result<Arc<Record>> {
        let record = self.existing(id).await?;
        if actor.access(&record)? == Access::Approver { Err(not_found(&id.to_string())) } else { Ok(record) }
    }

    pub(super) async fn shown(&self, record: &Arc<Record>, access: Access, view: View) -> Result<Task> {
        if access != Access::Approver {
            return self.task(record, view).await;
        }
        let task = self.task(record, View { history: 0, artifacts: false }).await?;
        Ok(approver_view(record, task.status.message))
    }

    /// Anonymous callers cannot be told apart, so each has only a context that this server issued.
    pub(super) fn may_list(&self, caller: &Caller, context: Option<&str>) -> bool {
        caller.id().is_some() || context.is_some_and(|context| ids::was_issued(context, &self.secret))
    }

    /// `GetTask`.
    pub async fn get(&self, actor: &Actor, request: TaskRequest) -> Result<Task> {
        check_tenant(request.tenant.as_ref())?;
        let view = View::with_history("historyLength", request.history_length)?;
        let record = self.existing(self.task_id("id", &request.id)?).await?;
        self.shown(&record, actor.access(&record)?, view).await
    }

    /// `CancelTask`.
    pub async fn cancel(self: &Arc<Self>, actor: &Actor, request: TaskRequest) -> Result<Task> {
        check_tenant(request.tenant.as_ref())?;
        let id = self.task_id("id", &request.id)?;
        loop {
            let record = self.owned(actor, id).await?;
            if record.state.is_terminal() {
                return Err(ErrorKind::TaskNotCancelable
                    .because(format!("The task has already ended in {}.", record.state.as_str())));
            }
            let mut change = Change::after(&record);
            change.cancel(None);
            if let Some(record) = self.launch(change).await? {
                return self.task(&record, View::WHOLE).await;
            }
            // A step that emits without a break would win every race.
            self.hub.contend(id);
            if let Some(sharing) = self.store.sharing() {
                sharing.contend(id);
            }
        }
    }

    /// `ListTasks`.
    pub async fn list(&self, actor: &Actor, request: ListRequest) -> Result<TaskPage> {
        check_tenant(request.tenant.as_ref())?;
        request.context_id.iter().try_for_each(|id| self.limits.check_id("contextId", id))?;
        let view = View {
            artifacts: request.include_artifacts,
            ..View::with_history("historyLength", request.history_length)?
        };
        let (size, before) =
            (self.page_size(request.page_size)?, request.page_token.as_deref().map(read_token).transpose()?);
        let (mut listed, mut total) = (Vec::new(), 0);
        for filter in self.filters(actor, &request) {
            listed.extend(self.store.list(&filter, before, size + 1).await.map_err(store_failed)?);
            total += self.store.count(&filter).await.map_err(store_failed)?;
        }
        listed.sort_unstable_by_key(|listed| Reverse(listed.position));
        let mut page =
            TaskPage { page_size: size as u32, total_size: total.min(i32::MAX as u64) as u32, ..TaskPage::default() };
        let (mut bytes, mut last) = (0, None);
        for (index, listed) in listed.into_iter().enumerate() {
            if index == size || bytes > PAGE_BYTES {
                page.next_page_token = last.map(write_token).unwrap_or_default();
                break;
            }
            last = Some(listed.position);
            let Some(record) = self.listed_record(listed).await? else { continue };
            let Ok(access) = actor.access(&record) else { continue };
            bytes += record.counts.weight_without_bulk + if view.artifacts { record.counts.emitted } else { 0 };
            match self.shown(&record, access, view).await {
                Err(purged) if purged.kind == ErrorKind::TaskNotFound => {}
                task => page.tasks.push(task?),
            }
        }
        Ok(page)
    }

    pub(super) async fn listed_record(&self, listed: Listed) -> Result<Option<Arc<Record>>> {
        match listed.body {
            Some(body) => decode_record(body).map(Some).map_err(store_failed),
            None => self.load(listed.position.1).await,
        }
    }

    fn page_size(&self, asked: Option<i32>) -> Result<usize> {
        let limit = self.limits.page_size;
        let Some(asked) = asked else { return Ok(DEFAULT_PAGE_SIZE.min(limit)) };
        usize::try_from(asked)
            .ok()
            .filter(|size| (1..=limit).contains(size))
            .ok_or_else(|| Error::invalid("pageSize", format!("must be from 1 to {limit}")))
    }

    /// Lists that do not overlap, and that together hold all that the actor asks for and may see.
    fn filters(&self, actor: &Actor, request: &ListRequest) -> Vec<Filter> {
        let state = Some(request.status).filter(|state| *state != TaskState::Unspecified);
        let filter = |whose, state| Filter {
            whose,
            state,
            context: request.context_id.clone(),
            since: request.status_timestamp_after,
        };
        match actor {
            Actor::Host => {
                let states = TaskState::ALL.into_iter().filter(|each| state.is_none_or(|state| state == *each));
                states.map(|state| filter(Whose::Anyone, Some(state))).collect()
            }
            Actor::Caller(caller) if !self.may_list(caller, request.context_id.as_deref()) => Vec::new(),
            Actor::Caller(caller) => {
                let scopes = caller.scopes().filter(|_| state.is_none_or(TaskState::is_paused));
                let waiting = scopes.map(|scope| Whose::Approver { scope: scope.into(), except: caller.key().into() });
                waiting.chain([Whose::Owner(caller.key().into())]).map(|whose| filter(whose, state)).collect()
            }
        }
    }
}

fn write_token((updated, id): Position) -> String {
    format!("{}.{}", updated.as_micros(), id.simple())
}

fn read_token(token: &str) -> Result<Position> {
    let read =
        |(micros, id): (&str, &str)| Some((Timestamp::from_micros(micros.parse().ok()?), Uuid::try_parse(id).ok()?));
    token
        .trim()
        .split_once('.')
        .and_then(read)
        .ok_or_else(|| Error::invalid("pageToken", "is not a `nextPageToken` of this server"))
}
