//! Commits a transition and runs its job: charges it, commits what it emits, and commits how it ended.

use super::body::{Body, TIDY_UP};
use super::fault::{Fault, retry};
use super::hub::Watch;
use super::memory::Reservation;
use super::reader::Reader;
use super::run_to_end::run_to_end;
use super::state::Engine;
use super::steps::StepPlace;
use super::turns::Turn;
use super::{facts, owed, peer_cancels, step_span, visits};
use crate::agent::BoxFuture;
use crate::agent::port::{Facts, lazy};
use crate::agent::step::Ending;
use crate::budget::{Charge, Verdict};
use crate::causes::causes;
use crate::machine::job::{Terms, Work};
use crate::machine::step::{self, Charged, Ended, Ran};
use crate::machine::{Job, Transition, emit, visit};
use crate::protocol::{Result, Stage};
use crate::store::Uuid;
use crate::task::call::Call;
use crate::task::change::{Change, NextVersion};
use crate::task::delegation::Leg;
use crate::task::entry::Lane;
use crate::task::footprint;
use crate::task::phase::Running;
use crate::task::record::Record;
use futures_util::{FutureExt, TryFutureExt};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use tokio::sync::SetOnce;
use tokio::time::Instant;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::{Instrument, Span};

/// How long a step holds back its writes for a cancel that keeps losing to them.
const GAP_FOR_CANCEL: Duration = Duration::from_millis(250);
const CHARGE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long after its connection has failed a write to another machine can still be committed.
const LATE_COMMIT: Duration = Duration::from_secs(15);

/// The request that a transition comes from, as far as its steps are concerned.
#[derive(Default)]
pub struct Requester {
    /// What tower layers attached, if the request is the owner's.
    pub extensions: http::Extensions,
    /// Whether it waits until the task pauses or ends, and so may as well run the steps itself.
    pub waits: bool,
    /// For what the steps hold.
    pub memory: Reservation,
    /// If it is the background work.
    pub turn: Option<Turn>,
    pub follower: Option<Follower>,
}

/// It is given the task's id once a transition is committed.
pub type Follower = Arc<SetOnce<Uuid>>;

/// Commits a transition that no request waits on, and runs its job.
pub async fn launch_unattended(engine: &Arc<Engine>, next: Transition) -> Result<Option<Arc<Record>>> {
    let watch = engine.tasks.hub.watch(next.change.record.id);
    launch(engine, next, &watch, Requester::default()).await
}

/// Commits a transition and runs its job. It returns the version that it committed, or `None` if another change came
/// first and nothing ran. Once this has been polled, the commit and the steps go on even if it is dropped.
pub async fn launch(
    engine: &Arc<Engine>,
    next: Transition,
    watch: &Watch,
    requester: Requester,
) -> Result<Option<Arc<Record>>> {
    let place = next.job.as_ref().map(|_| engine.steps.admit(&next.change.record.owner)).transpose()?;
    let (version, job) = encode(engine, next);
    let runner = Runner {
        engine: engine.clone(),
        record: version.record.clone(),
        watch: watch.for_runner(),
        extensions: requester.extensions,
        reserved_at_launch: requester.memory.bytes(),
        memory: requester.memory,
        _held: (place, engine.work.token(), requester.turn),
        last_body: None,
    };
    let task = runner.record.id;
    let work = run_to_end(Box::pin(async move {
        let (tasks, record) = (&runner.engine.tasks, runner.record.clone());
        match tasks.commit(&version, &runner.watch).await {
            Ok(true) => drop(version),
            Ok(false) => return Ok(None),
            Err(fault) => return Err(Box::pin(runner.after_failed_commit(version, job, fault)).await),
        }
        if let Some(follower) = requester.follower {
            _ = follower.set(task);
        }
        match job {
            Some(job) if requester.waits => runner.run(job).await,
            Some(job) => drop(tokio::spawn(runner.run_boxed(job).in_current_span())),
            None => {}
        }
        Ok(Some(record))
    }));
    // The steps wait for a store that fails, but the request is told at once. They report a fault while they are polled.
    let mut work = std::pin::pin!(work);
    std::future::poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Pending if requester.waits && watch.has_faulted() => Poll::Ready(Err(Fault::Store.interrupting(task))),
        polled => polled,
    })
    .await
}

fn encode(engine: &Engine, mut next: Transition) -> (NextVersion, Option<Box<Job>>) {
    if let Some(cause) = next.internal_cause {
        // Quoted, because a cause may hold a caller's line ends.
        tracing::error!(task = %next.change.record.id, "the step failed: {cause:?}");
    }
    next.change.record.write_id = Some(rand::random());
    (next.change.encode(engine.pushes()), next.job)
}

fn encode_in(span: &Span, engine: &Engine, next: Transition) -> (NextVersion, Option<Box<Job>>) {
    let _entered = next.internal_cause.is_some().then(|| span.enter());
    encode(engine, next)
}

/// The one writer of a task whose step is running, until someone else changes the task. Each `None` below means that
/// the task is no longer the runner's to write.
struct Runner {
    engine: Arc<Engine>,
    record: Arc<Record>,
    watch: Watch,
    extensions: http::Extensions,
    /// That of the step which has just ended or been stopped, if clean-ups may have to wait for it.
    last_body: Option<Box<Body>>,
    memory: Reservation,
    reserved_at_launch: u64,
    /// A place among the running steps, one among the work that a shutdown waits for, and the requester's turn.
    _held: (Option<StepPlace>, TaskTrackerToken, Option<Turn>),
}

impl Runner {
    /// A store can fail after it has committed. The step must then run, and its sender must not be told to try again.
    async fn after_failed_commit(
        self,
        version: NextVersion,
        job: Option<Box<Job>>,
        fault: Fault,
    ) -> crate::protocol::Error {
        let (task, tasks) = (self.record.id, &self.engine.tasks);
        let has_landed = tasks.has_landed(&version, &self.watch).await;
        let may_land_until =
            Instant::now() + if tasks.store.sharing().is_some() { LATE_COMMIT } else { Duration::ZERO };
        if has_landed == Ok(false) && tasks.store.sharing().is_none() {
            return fault.into();
        }
        let run_if_landed = async move {
            let find_out = || async {
                let is_final = Instant::now() >= may_land_until;
                let has_landed = self.engine.tasks.has_landed(&version, &self.watch).await?;
                if has_landed || is_final { Ok(has_landed) } else { Err(Fault::Store) }
            };
            let job = job?;
            if has_landed == Ok(true) || retry(self.watch.closed(), find_out).await? == Ok(true) {
                self.run_boxed(job).await;
            }
            Some(())
        };
        tokio::spawn(run_if_landed.in_current_span());
        fault.interrupting(task)
    }

    fn run_boxed(self, job: Box<Job>) -> BoxFuture<'static, ()> {
        Box::pin(self.run(job))
    }

    /// Runs steps until the task pauses or ends. The record is committed, and says that the job is running.
    async fn run(mut self, mut job: Box<Job>) {
        while let Some(running) = self.record.running().cloned() {
            // Entered only for the author's code and its outcome, since entering is not free.
            let span = step_span::new(&self.engine, &self.record, &running.step, running.stage, running.effect);
            let mut late = Vec::new();
            let next = match running.stage {
                Stage::Budget => Box::pin(self.charge(job, &running).instrument(span.clone())).await,
                Stage::Delegate => Box::pin(self.visit(*job, &mut late).instrument(span.clone())).await,
                _ => self.work(job, &running, &span).await,
            };
            let oldest_clean_up = self.record.clean_ups.first().copied();
            let committed = match next.map(|next| encode_in(&span, &self.engine, next)) {
                Some((version, following)) => self.commit(version).await.map(|()| following),
                None => None,
            };
            if committed.is_none() && !late.is_empty() {
                Box::pin(peer_cancels::add_late(&self.engine, self.record.id, late)).await;
            }
            // Its own last change, or that of whoever took the task away, may have abandoned the skill's call.
            let may_be_abandoned = committed.is_none() || self.record.clean_ups.is_empty();
            if let (body, Some(oldest)) = (self.last_body.take(), oldest_clean_up.filter(|_| may_be_abandoned)) {
                owed::release_after(&self.engine, self.record.id, oldest, body);
            }
            match committed {
                Some(Some(following)) => job = following,
                Some(None) => return,
                None => break,
            }
        }
        Box::pin(self.engine.tasks.refresh(self.record.id)).await;
    }

    /// Commits what a step has done however long the store is down, since the step cannot be run again for it.
    async fn commit(&mut self, version: NextVersion) -> Option<()> {
        let (tasks, watch) = (&self.engine.tasks, &self.watch);
        let again = || async {
            watch.report_fault();
            Ok(tasks.commit(&version, watch).await? || tasks.has_landed(&version, watch).await?)
        };
        let has_won = match tasks.commit(&version, watch).await {
            Ok(has_won) => has_won,
            Err(_) => Box::pin(retry(watch.closed(), again)).await?.ok()?,
        };
        has_won.then(|| self.record = version.record)
    }

    /// Reserves what the next step would need if it took a context, and says whether one may follow at once. If not, it is
    /// stored as due, and woken later.
    fn prepare_for_next_step(&mut self) -> bool {
        !self.engine.work.is_closed() && self.memory.try_grow(footprint::of_context(&self.record)).is_ok()
    }

    fn change(&self) -> Change {
        Change::after(&self.record, self.engine.now())
    }

    async fn charge(&mut self, job: Box<Job>, running: &Running) -> Option<Transition> {
        let (engine, record) = (&self.engine, &self.record);
        let charge = Charge {
            caller: &record.owner,
            cost: job.terms.cost,
            step: &running.step,
            effect_id: step::charge_id(&job, running),
            task_id: record.id,
            time: engine.clock.now(),
            store: Some(&*engine.tasks.store),
        };
        let verdict = tokio::select! {
            verdict = tokio::time::timeout(CHARGE_TIMEOUT, engine.budget.as_ref()?.charge(charge)) => verdict,
            () = self.watch.superseded(record.version) => return None,
        };
        let charged = match verdict.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(Verdict::Charged) => Charged::Paid,
            Ok(Verdict::Refused(reason)) => Charged::Refused(reason),
            Err(error) => {
                tracing::error!("the budget failed: {:?}", causes(&*error));
                Charged::Unknown
            }
        };
        Some(step::charged(&engine.setup, self.change(), running, job, charged))
    }

    /// A cancel does not cut a visit off, since only its end tells which tasks the peers have begun. Those go in `begun`.
    async fn visit(&mut self, Job { call, work, .. }: Job, begun: &mut Vec<Leg>) -> Option<Transition> {
        let Work::Visit(due) = work else { return None };
        let (visited, has_room) = tokio::select! {
            visited = visits::make(&self.engine, &call, due, &mut self.memory) => visited,
            () = self.watch.closed() => return None,
        };
        begun.extend(visited.iter().filter_map(|(_, leg, report)| visit::to_cancel(leg, report)));
        let reports = visited.into_iter().map(|(place, _, report)| (place, report)).collect();
        let mut next = Transition::from(self.change());
        let may_go_on = has_room && self.prepare_for_next_step();
        visit::ended(&self.engine.setup, &mut next, call, reports, may_go_on);
        Some(next)
    }

    /// Runs the job's body, commits what it emits, and returns the transition for how it ended.
    async fn work(&mut self, job: Box<Job>, running: &Running, span: &Span) -> Option<Transition> {
        let terms = job.terms;
        let mut facts = self.facts(&job.call, terms, running).await?;
        if let (Ok(Some(facts)), Some(message)) = (&mut facts, job.unstored_message) {
            facts.message = lazy(move || *message);
        }
        let mut body = self.start_body(job.work, terms, facts, span.clone()).await?;
        let limit = terms.timeout.unwrap_or(self.engine.times.step_timeout);
        let (began, mut outcome) = (std::time::Instant::now(), step_span::outcome(None));
        let mut deadline = std::pin::pin!(tokio::time::sleep(limit));
        let next = loop {
            let (emissions, ended) = tokio::select! {
                biased;
                () = self.watch.superseded(self.record.version) => break None,
                () = &mut deadline => match body.has_ended_by_itself() {
                    // It ended in time, while its emissions were waiting for the store.
                    true => Box::pin(body.next()).await,
                    false => (body.take_emissions(None), Some(Ended::TimedOut(limit))),
                },
                next = body.next() => next,
            };
            outcome = step_span::outcome(ended.as_ref());
            if terms.retry_for.is_some() && matches!(ended, Some(Ended::TimedOut(_))) {
                // So that the next try does not run beside one that is tidying up.
                _ = Box::pin(tokio::time::timeout(TIDY_UP, body.stopped())).await;
            }
            let may_go_on = ended.is_some() && self.prepare_for_next_step();
            let (setup, mut next) = (&self.engine.setup, Transition::from(self.change()));
            match (emit::emitted(setup, &mut next, &job.call, emissions), ended) {
                (false, _) => break Some(next),
                (true, Some(ended)) => {
                    step::ended(setup, &mut next, Ran { call: job.call, terms, may_go_on }, ended);
                    break Some(next);
                }
                (true, None) => match Box::pin(self.commit_emissions(next, &body, deadline.deadline())).await {
                    Some(()) => body.confirm(),
                    None => break None,
                },
            }
        };
        // Any results of peers that the step was given are gone now.
        self.memory.shrink(self.reserved_at_launch.max(footprint::of_context(&self.record)));
        step_span::end(&self.engine, span, (self.record.skill.as_deref(), &running.step), outcome, began);
        if !self.record.clean_ups.is_empty() {
            body.stop();
            self.last_body = Some(body.into());
        }
        next
    }

    /// What the step's context holds, if it takes one.
    async fn facts(&self, call: &Call, terms: Terms, running: &Running) -> Option<Result<Option<Box<Facts>>, Fault>> {
        if !terms.takes_context {
            return Some(Ok(None));
        }
        let read = || facts::of_step(&self.engine, self.reader(), call, running.effect, &self.extensions).map_ok(Some);
        Box::pin(retry(self.watch.superseded(self.record.version), read)).await
    }

    fn reader(&self) -> Reader<'_> {
        Reader { store: &*self.engine.tasks.store, record: &self.record }
    }

    async fn start_body(
        &self,
        work: Work,
        terms: Terms,
        facts: Result<Option<Box<Facts>>, Fault>,
        span: Span,
    ) -> Option<Body> {
        let (engine, version) = (&self.engine, self.record.version);
        let calls = match work {
            Work::ModelTurn => {
                Box::pin(retry(self.watch.superseded(version), || self.reader().copy(Lane::Calls))).await?.ok()
            }
            _ => None,
        };
        if self.watch.is_superseded(version) {
            return None;
        }
        Some(match (work, facts, calls) {
            (Work::Method(run), Ok(facts), _) => Body::start(engine, facts, terms.blocking, |context| {
                run(engine.setup.catalog.instance.clone(), context).map(Ended::Method).instrument(span)
            }),
            #[cfg(feature = "model")]
            (Work::ModelTurn, Ok(facts), Some(calls)) => Body::start(engine, facts, false, |context| {
                let engine = engine.clone();
                let turn = async move {
                    let Some(model) = &engine.model else { return Ended::ModelUnavailable };
                    let earlier = super::earlier::exchanges(&engine, &context.facts).await;
                    let earlier =
                        earlier.inspect_err(|fault| tracing::warn!("earlier tasks cannot be read: {fault:?}"));
                    let Ok(earlier) = earlier else { return Ended::ModelUnavailable };
                    crate::model::turn::take(model, &engine.setup.catalog.contract, &context, earlier, &calls).await
                };
                turn.instrument(span).boxed()
            }),
            _ => Body::start(engine, None, false, |_| {
                std::future::ready(Ended::Method(Ending::Internal("the task's log cannot be read".into()))).boxed()
            }),
        })
    }

    /// While the store is down, the body goes on until its queue is full, or until its time is up.
    async fn commit_emissions(&mut self, next: Transition, body: &Body, deadline: Instant) -> Option<()> {
        if self.watch.take_contention()
            && tokio::time::timeout(GAP_FOR_CANCEL, self.watch.superseded(self.record.version)).await.is_ok()
        {
            return None;
        }
        let mut commit = std::pin::pin!(self.commit(encode(&self.engine, next).0));
        if let Ok(committed) = tokio::time::timeout_at(deadline, &mut commit).await {
            return committed;
        }
        body.stop();
        commit.await
    }
}
