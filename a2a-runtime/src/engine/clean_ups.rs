//! Runs the clean-ups that are owed, last first and at least once each.

use super::background::{self, NextDue, Period};
use super::body::{Body, TIDY_UP};
use super::facts;
use super::fault::Fault;
use super::happening::Happening;
use super::owed::OwedList;
use super::reader::Reader;
use super::repository::unless_lost;
use super::state::Engine;
use super::step_span;
use super::turns::Turn;
use crate::agent::abandoned::Abandoned;
use crate::agent::port::Facts;
use crate::machine::Job;
use crate::machine::clean_up::{self, Plan, Run};
use crate::machine::job::Work;
use crate::machine::step::Ended;
use crate::protocol::{Result, Stage, Timestamp};
use crate::store::{Edit, Item, ItemKind, Uuid};
use crate::task::call::Call;
use crate::task::clean_up::{CleanUp, Owed, key};
use crate::task::record::Record;
use crate::task::{footprint, format};
use futures_util::FutureExt;
use std::sync::Arc;
use std::time::Instant;
use tracing::Instrument;

pub async fn pass(engine: Arc<Engine>, period: Period) -> NextDue {
    let start = |engine, list| start_next(engine, list, None);
    background::for_each_due_item(&engine, ItemKind::OWED_CLEAN_UPS, period, start).await
}

/// Starts the last clean-up of a list, and does not wait for it. It may have been given its turn already.
pub async fn start_next(engine: Arc<Engine>, item: Item, turn: Option<Turn>) -> Result<()> {
    let (work, store) = (engine.join_work()?, &engine.tasks.store);
    let mut list = match OwedList::of(item.clone()) {
        Err(_) if !format::is_intact(&item.body) => return give_up_on_list(&engine, item).await,
        list => list?,
    };
    let Some(effect) = list.owed.left.last().copied() else { return Ok(()) };
    // Clean-ups run even if their task can no longer be read.
    let record = match unless_lost(engine.tasks.load(list.task).await)? {
        Some(record) => record,
        None => stand_in(&engine, list.task).await?,
    };
    let take_turn = || engine.steps.turns.take_or_queue(&record.owner, (&item).into());
    let Some(turn) = turn.or_else(take_turn) else { return Ok(()) };
    let item = store.item(ItemKind::CLEAN_UP, &key(list.task, effect)).await.map_err(Fault::store)?;
    let stored_bytes = record.body_bytes + item.as_ref().map_or(0, |item| item.body.len() as u64);
    let mut memory = engine.memory.reservation(&record.owner);
    memory.try_grow(footprint::of_call(stored_bytes) + footprint::of_context(&record))?;
    let stored = item.as_ref().and_then(|item| format::decode::<CleanUp>(&item.body).ok());
    let is_stored = item.as_ref().is_some_and(|item| format::is_intact(&item.body));
    let method = stored.as_ref().map(|stored| stored.call.target.name().to_owned());
    let step = stored.as_ref().map(|stored| stored.step).unwrap_or_default();
    let attempt_at = |list| Attempt { engine: engine.clone(), list, effect, method: method.clone(), item };
    let job = match is_stored
        .then(|| clean_up::plan(&engine.setup, &list.owed, stored.map(|stored| stored.call), engine.clock.now()))
    {
        Some(Plan::Run(job)) => job,
        Some(Plan::Leave) => {
            method.iter().for_each(|method| engine.stranded.note(Some(method), list.task));
            return Ok(());
        }
        Some(Plan::GiveUp(cause)) => return attempt_at(list).give_up(cause).await,
        None => return attempt_at(list).give_up("what is stored of it is damaged").await,
    };
    let (place, Some(hold)) = (engine.steps.admit(&record.owner)?, list.hold(&engine)) else { return Ok(()) };
    let mut facts = facts_for(&engine, &record, effect, &job.call).await?;
    facts.abandoned = Some(Abandoned { why: list.owed.why, effect_id: step.into() });
    (list.owed.waits_for_step, list.owed.unfinished_runs) = (false, list.owed.unfinished_runs.saturating_add(1));
    if list.renew_lease(&engine).await {
        let (attempt, engine) = (attempt_at(list), engine.clone());
        tokio::spawn(async move {
            let _held = (turn, place, work, memory);
            let (began, next_try) = (engine.clock.now(), attempt.run(*job, facts, record).await);
            // Only now can the next pass take the list.
            drop(hold);
            engine.tasks.alarms.clean_ups.set(next_try.unwrap_or(began));
        });
    }
    Ok(())
}

async fn stand_in(engine: &Engine, task: Uuid) -> Result<Arc<Record>, Fault> {
    let head = engine.tasks.store.head(task).await.map_err(Fault::store)?;
    Ok(Record::standing_in_for(&head.ok_or(Fault::Gone(task))?).into())
}

/// If the task's log cannot be read, the clean-up gets no history.
async fn facts_for(engine: &Engine, record: &Record, effect: Uuid, call: &Call) -> Result<Box<Facts>, Fault> {
    let (store, extensions) = (&*engine.tasks.store, http::Extensions::new());
    if let Some(facts) = unless_lost(facts::of_step(engine, Reader { store, record }, call, effect, &extensions).await)?
    {
        return Ok(facts);
    }
    let record = &*stand_in(engine, record.id).await?;
    facts::of_step(engine, Reader { store, record }, call, effect, &extensions).await
}

/// A list that is damaged would stay due, and so keep its task for ever.
async fn give_up_on_list(engine: &Engine, item: Item) -> Result<()> {
    let task = item.task.unwrap_or_default();
    report_given_up(engine, task, None, None, "their list is damaged");
    engine.tasks.store.edit(vec![Edit::Delete(item)], None).await.map_err(Fault::store)?;
    Ok(())
}

fn report_given_up(engine: &Engine, task: Uuid, method: Option<String>, effect: Option<Uuid>, cause: &str) {
    let effect_id = effect.map(String::from);
    tracing::error!(%task, method, effect = effect_id, "a clean-up was given up: {cause:?}");
    engine.tasks.tell_host(Happening::CleanUpGivenUp { task_id: task.into(), method, effect_id });
}

/// One try of the last clean-up of a list.
struct Attempt {
    engine: Arc<Engine>,
    list: OwedList,
    effect: Uuid,
    method: Option<String>,
    item: Option<Item>,
}

impl Attempt {
    /// Returns the time of the next try, if this one failed.
    async fn run(mut self, job: Job, facts: Box<Facts>, record: Arc<Record>) -> Option<Timestamp> {
        let (engine, task, retry_for) = (self.engine.clone(), self.list.task, clean_up::retry_for(&job));
        let Job { work: Work::Method(run), terms, call, .. } = job else { return None };
        let (span, began) =
            (step_span::new(&engine, &record, call.target.name(), Stage::Run, self.effect), Instant::now());
        let code = |context| {
            run(engine.setup.catalog.instance.clone(), context).map(Ended::Method).instrument(span.clone()).boxed()
        };
        let (mut body, watch) = (Body::start(&engine, Some(facts), terms.blocking, code), engine.tasks.hub.watch(task));
        let limit = terms.timeout.unwrap_or(engine.times.step_timeout);
        let work = async {
            let ended = body.run_alone(limit).await;
            // So that the next try, or the next clean-up, does not run beside one that is tidying up.
            _ = tokio::time::timeout(TIDY_UP, body.stopped()).await;
            ended
        };
        let ended = tokio::select! {
            ended = self.list.leased_during(&engine, work) => ended?,
            () = watch.closed() => return None,
        };
        step_span::end(
            &engine,
            &span,
            (record.skill.as_deref(), call.target.name()),
            step_span::outcome(Some(&ended)),
            began,
        );
        match clean_up::ended(&mut self.list.owed, retry_for, ended, engine.clock.now()) {
            Run::Done => self.go_to_next().await,
            Run::Failed { cause, next_try: None } => _ = self.give_up(&cause).await,
            Run::Failed { cause, next_try: Some(time) } => {
                tracing::warn!(%task, effect = %self.effect, method = self.method, "a clean-up failed, and will be tried again: {cause:?}");
                return self.list.save(&engine, time, Vec::new()).await.then_some(time);
            }
        }
        None
    }

    /// It is reported first, so that no crash can keep it from being reported.
    async fn give_up(self, cause: &str) -> Result<()> {
        report_given_up(&self.engine, self.list.task, self.method.clone(), Some(self.effect), cause);
        self.go_to_next().await;
        Ok(())
    }

    /// Takes the clean-up off the list.
    async fn go_to_next(mut self) {
        let (owed, now) = (&mut self.list.owed, self.engine.clock.now());
        owed.left.pop();
        *owed = Owed { waits_for_step: false, retries: None, unfinished_runs: 0, ..owed.clone() };
        self.list.save(&self.engine, now, Vec::from_iter(self.item.map(Edit::Delete))).await;
        self.engine.tasks.alarms.clean_ups.set(now);
    }
}
