//! `ListTasks`.

use super::checks::check_tenant;
use super::task::{allowed, show_to, to_task};
use crate::engine::fault::Fault;
use crate::engine::memory::Reservation;
use crate::engine::repository::unless_lost;
use crate::engine::state::Engine;
use crate::limits::Limits;
use crate::machine::access::Actor;
use crate::protocol::{Error, ListRequest, Result, TaskPage, Timestamp};
use crate::store::{Filter, Item, ItemKind, Listed, Position, Uuid};
use crate::task::approvers::ShutOut;
use crate::task::snapshot::{Snapshot, View};
use crate::task::{footprint, format};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::HashSet;

const DEFAULT_PAGE_SIZE: usize = 50;
/// A page ends early once its tasks take this much memory, which is about 64 MiB of stored bytes.
const PAGE_FOOTPRINT: u64 = 192 << 20;

/// It serializes as a [`TaskPage`] does.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    tasks: Vec<Snapshot>,
    next_page_token: String,
    page_size: u32,
    total_size: u32,
}

impl Page {
    pub fn decode(self) -> Result<TaskPage> {
        let Self { tasks, next_page_token, page_size, total_size } = self;
        Ok(TaskPage {
            tasks: tasks.into_iter().map(to_task).collect::<Result<_>>()?,
            next_page_token,
            page_size,
            total_size,
        })
    }
}

/// A request that has been checked.
struct Listing<'a> {
    engine: &'a Engine,
    actor: &'a Actor,
    filters: Vec<Filter>,
    before: Option<Position>,
    size: usize,
    view: View,
}

enum Attempt {
    Read(Page),
    /// Not even the first task fits. It needs this much memory.
    NoRoom(u64),
}

pub async fn list(engine: &Engine, actor: &Actor, memory: &mut Reservation, request: ListRequest) -> Result<Page> {
    let (limits, actor) = (&engine.setup.limits, &actor.overseeing(&engine.setup));
    check_tenant(request.tenant.as_ref())?;
    request.context_id.iter().try_for_each(|id| limits.check_id("contextId", id))?;
    let view =
        View { artifacts: request.include_artifacts, ..View::with_history("historyLength", request.history_length)? };
    let (size, before) =
        (page_size(limits, request.page_size)?, request.page_token.as_deref().map(read_token).transpose()?);
    let listing = Listing { engine, actor, filters: actor.filters(&engine.setup, &request), before, size, view };
    loop {
        match listing.read(memory).await? {
            Attempt::Read(page) => return Ok(page),
            // The rows are read again afterwards, so that they are not held during the wait.
            Attempt::NoRoom(bytes) => memory.grow(bytes).await?,
        }
    }
}

impl Listing<'_> {
    async fn read(&self, memory: &mut Reservation) -> Result<Attempt, Fault> {
        let (tasks, mut listed, mut total) = (&self.engine.tasks, Vec::new(), 0);
        let shut_outs = self.shut_outs().await?;
        for filter in &self.filters {
            let hidden = shut_outs.iter().filter(|(_, shut_out)| shut_out.is_found_by(filter));
            let hidden: HashSet<_> = hidden.map(|(task, _)| *task).collect();
            let count = tasks.store.count(filter).await.map_err(Fault::store)?.saturating_sub(hidden.len() as u64);
            if count > 0 {
                listed.extend(self.first_except(filter, &hidden).await?);
                total += count;
            }
        }
        listed.sort_unstable_by_key(|listed| Reverse(listed.position));
        let (page_size, total_size) = (self.size as u32, total.min(i32::MAX as u64) as u32);
        let mut page = Page { page_size, total_size, ..Page::default() };
        let (mut bytes, mut last, end) = (0, None, listed.last().map(|listed| listed.position));
        for listed in listed.into_iter().take(self.size) {
            let position = listed.position;
            if let Some(record) = unless_lost(tasks.load_listed(listed).await)?
                && let Ok(access) = self.actor.access(&record)
            {
                let view = allowed(self.view, access);
                bytes += footprint::of_snapshot(&record, view);
                match memory.try_grow(bytes) {
                    Ok(()) => page.tasks.extend(unless_lost(show_to(self.engine, &record, view, access).await)?),
                    Err(_) if last.is_some() => break,
                    Err(_) => return Ok(Attempt::NoRoom(bytes)),
                }
            }
            last = Some(position);
            if bytes > PAGE_FOOTPRINT {
                break;
            }
        }
        page.tasks.iter_mut().for_each(|task| task.artifacts.is_always_written = self.view.artifacts);
        page.next_page_token = last.filter(|_| last != end).map(write_token).unwrap_or_default();
        Ok(Attempt::Read(page))
    }

    /// The pauses that the actor is shut out of, with their tasks.
    async fn shut_outs(&self) -> Result<Vec<(Uuid, ShutOut)>, Fault> {
        let Actor::Caller(caller) = self.actor else { return Ok(Vec::new()) };
        let Some(id) = caller.id().filter(|_| caller.scopes().next().is_some()) else { return Ok(Vec::new()) };
        let items = self.engine.tasks.store.items(ItemKind::SHUT_OUT, ShutOut::keys(id), usize::MAX).await;
        let read = |item: Item| item.task.zip(format::decode(&item.body).ok());
        Ok(items.map_err(Fault::store)?.into_iter().filter_map(read).collect())
    }

    /// More tasks than fit on a page, if there are so many that are not hidden.
    async fn first_except(&self, filter: &Filter, hidden: &HashSet<Uuid>) -> Result<Vec<Listed>, Fault> {
        let (mut listed, mut before) = (Vec::new(), self.before);
        loop {
            let batch = self.engine.tasks.store.list(filter, before, self.size + 1).await.map_err(Fault::store)?;
            before = batch.get(self.size).map(|last| last.position);
            listed.extend(batch.into_iter().filter(|listed| !hidden.contains(&listed.position.1)));
            if before.is_none() || listed.len() > self.size {
                return Ok(listed);
            }
        }
    }
}

fn page_size(limits: &Limits, asked: Option<i32>) -> Result<usize> {
    let limit = limits.page_size;
    let Some(asked) = asked else { return Ok(DEFAULT_PAGE_SIZE.min(limit)) };
    let size = usize::try_from(asked).ok().filter(|size| (1..=limit).contains(size));
    size.ok_or_else(|| Error::invalid("pageSize", format!("must be from 1 to {limit}")))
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
