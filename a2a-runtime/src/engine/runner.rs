//! Runs a recorded step: charges it, commits what it emits, and commits how it ended.

use super::Engine;
use super::budget::{Charge, Verdict};
use super::change::Change;
use super::commit::patiently;
use super::hub::Watch;
use super::job::{Job, Terms, Work};
use super::log::Log;
use super::port::{Body, Sign};
use super::record::{Call, Entry, Phase, Record, Running};
use super::snapshot::OUTPUT;
use crate::agent::causes;
use crate::agent::context::{Emission, Facts};
use crate::protocol::{Failure, Outcome, Part, PauseKind, Stage};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tracing::Instrument;

/// How long a step holds back its writes for a cancel that keeps losing to them.
const GAP_FOR_CANCEL: Duration = Duration::from_millis(250);
const CHARGE_TIMEOUT: Duration = Duration::from_secs(30);

/// The one writer of a working task, until someone else changes it. Each `None` below means that
/// the task is no longer the runner's to write.
struct Runner<'a> {
    engine: &'a Arc<Engine>,
    record: Arc<Record>,
    watch: Watch,
    /// Those of the owner's request, if that set the work going.
    extensions: Arc<http::Extensions>,
    is_previewing: bool,
}

pub fn timed_out(limit: Duration) -> Failure {
    Failure::new("timeout", format!("The step was stopped at its time limit of {}.", humantime::format_duration(limit)))
}

impl Engine {
    /// What a step may read of its task: the log without its bulk, and the last draft.
    async fn past(&self, record: &Record) -> super::Result<(Log, Option<Value>)> {
        Ok((self.log(record).await?, if record.counts.drafts > 0 { self.last_output(record).await? } else { None }))
    }

    /// `record` is committed, and says that the job is running.
    pub(super) async fn run(
        self: &Arc<Self>,
        record: Arc<Record>,
        job: Box<Job>,
        extensions: http::Extensions,
        watch: Watch,
    ) {
        let mut runner = Runner { engine: self, record, watch, extensions: extensions.into(), is_previewing: false };
        let mut next = Some(job);
        while let (Some(job), Some(running)) = (next.take(), runner.record.running().cloned()) {
            let span =
                tracing::info_span!("step", name = running.step, task = %runner.record.id, effect = %running.effect);
            next = runner.step(job, running).instrument(span).await;
        }
        if runner.record.running().is_some() {
            Box::pin(self.refresh(runner.record.id)).await;
        }
    }
}

impl Runner<'_> {
    /// Returns the step that follows at once, if there is one.
    async fn step(&mut self, job: Box<Job>, running: Running) -> Option<Box<Job>> {
        let (engine, Job { mut call, work, terms }) = (self.engine, *job);
        if running.stage == Stage::Budget {
            let mut change = Change::after(&self.record);
            if let Verdict::Refused(reason) = Box::pin(self.charge(terms.cost, &mut call, &running)).await? {
                change.witness_running(Outcome::Paused);
                engine.pause(&mut change, PauseKind::Budget, call, &reason);
                return self.insist(change).await?;
            }
            change.witness_running(Outcome::Ok);
            change.record.phase = Phase::Running(Running { stage: call.target.stage(), ..running.clone() });
            change.witness_running(Outcome::Started);
            self.insist(change).await?;
        }
        let record = &self.record;
        let (log, previous_draft) = match record.paged + u64::from(record.counts.drafts) {
            0 => (record.tail.clone(), None),
            _ => Box::pin(patiently(&mut self.watch, || engine.past(record))).await?,
        };
        if self.watch.is_superseded(record.version) {
            return None;
        }
        #[cfg_attr(not(feature = "model"), allow(clippy::infallible_destructuring_match))]
        let run = match work {
            Work::Method(run) => run,
            #[cfg(feature = "model")]
            Work::Turn => engine.turn_run(record, &log),
        };
        let body = Body::start(engine, self.facts(&call, &running, &log, previous_draft), run, terms.blocking);
        let change = self.attend(body, terms, &call).await?;
        self.insist(change).await?
    }

    async fn charge(&mut self, cost: u64, call: &mut Call, running: &Running) -> Option<Verdict> {
        let effect_id = call.unsettled_charge.take().unwrap_or(running.effect);
        let (record, budget) = (&self.record, self.engine.ports.budget.as_ref()?);
        let charge = Charge {
            caller: &record.owner,
            cost,
            step: &running.step,
            effect_id,
            task_id: record.id,
            store: &*self.engine.store,
        };
        let result = tokio::select! {
            result = tokio::time::timeout(CHARGE_TIMEOUT, budget.charge(charge)) => result.unwrap_or_else(|elapsed| Err(elapsed.into())),
            () = self.watch.superseded(record.version) => return None,
        };
        // Pausing keeps the answers that the task has gathered; failing would lose them.
        Some(result.unwrap_or_else(|error| {
            tracing::error!("the budget failed: {:?}", causes(&*error));
            call.unsettled_charge = Some(effect_id);
            Verdict::Refused("The budget cannot be checked at the moment.".into())
        }))
    }

    fn facts(&self, call: &Call, running: &Running, log: &Log, previous_draft: Option<Value>) -> Facts {
        let record = &self.record;
        let history: Vec<_> = log.iter().filter_map(|entry| entry.history().cloned()).collect();
        let of_the_loop = log
            .iter()
            .find_map(|entry| if let Entry::RequestMetadata(metadata) = &**entry { Some(metadata) } else { None });
        Facts {
            task_id: record.id.to_string(),
            context_id: record.context.clone(),
            effect_id: running.effect.to_string(),
            caller: record.owner.clone(),
            message: history.get(call.message as usize).cloned().unwrap_or_default(),
            metadata: of_the_loop.filter(|_| call.message == 0).unwrap_or(&call.metadata).clone(),
            round: record.counts.drafts + 1,
            previous_draft,
            history,
            extensions: self.extensions.clone(),
        }
    }

    /// Commits emissions until the body ends, and returns the change that says how.
    async fn attend(&mut self, mut body: Body, terms: Terms, call: &Call) -> Option<Change> {
        let limit = terms.timeout.unwrap_or(self.engine.times.step_timeout);
        let mut deadline = std::pin::pin!(tokio::time::sleep(limit));
        self.is_previewing = false;
        loop {
            let sign = tokio::select! {
                biased;
                () = self.watch.superseded(self.record.version) => return None,
                () = &mut deadline => Err(timed_out(limit)),
                sign = body.next() => Ok(sign),
            };
            let (mut change, emissions) = (Change::after(&self.record), body.take_emissions());
            let is_empty = emissions.is_empty();
            match emissions.into_iter().try_for_each(|emission| self.note(&mut change, emission)).and(sign) {
                Ok(Sign::Emitted) if is_empty => continue,
                Ok(Sign::Emitted) => {
                    Box::pin(self.commit_emissions(change)).await?;
                    continue;
                }
                Ok(Sign::Ended(ending)) => self.engine.conclude(&mut change, terms.output, call, ending),
                Err(failure) => change.abort(failure),
            }
            return Some(change);
        }
    }

    fn note(&mut self, change: &mut Change, emission: Emission) -> Result<(), Failure> {
        let entry = match emission {
            Emission::Chunk { name, part, append, last } => Entry::Chunk { name, part, append, last },
            Emission::Progress(text) => {
                Entry::Progress { at: change.tick(), message: Arc::new(change.say(vec![Part::text(text)]).into()) }
            }
            Emission::Preview(text) => {
                let append = std::mem::replace(&mut self.is_previewing, true);
                Entry::Chunk { name: OUTPUT.into(), part: Part::text(text), append, last: false }
            }
        };
        self.engine.emit(change, entry)
    }

    /// If the store fails, the step is dropped, and the sweep settles the task once the store works.
    async fn commit_emissions(&mut self, change: Change) -> Option<()> {
        let (engine, record) = (self.engine, &self.record);
        if engine.hub.take_contention(record.id)
            && tokio::time::timeout(GAP_FOR_CANCEL, self.watch.superseded(record.version)).await.is_ok()
        {
            return None;
        }
        let (sealed, _) = change.seal(engine.pushes());
        let won = engine.commit(&sealed).await.inspect_err(|_| engine.hub.report_fault(record.id)).ok()?;
        won.then(|| self.record = sealed.record)
    }

    async fn insist(&mut self, change: Change) -> Option<Option<Box<Job>>> {
        let (sealed, job) = change.seal(self.engine.pushes());
        self.engine.insist(&sealed, &mut self.watch).await.then(|| {
            self.record = sealed.record;
            job
        })
    }
}
