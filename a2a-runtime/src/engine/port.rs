//! The engine's side of a running step's [`Context`].

use super::log::View;
use super::record::part_size;
use super::{Actor, Engine, Result, store_failed};
use crate::agent::BoxFuture;
use crate::agent::context::{Context, Earlier, EarlierTask, Emission, Facts, Port};
use crate::agent::definition::Run;
use crate::agent::step::Ending;
use crate::lock;
use crate::protocol::{ErrorKind, TaskState};
use crate::store::{Filter, Uuid, Whose};
use futures_util::future::OptionFuture;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use tokio::sync::{Notify, Semaphore};
use tokio::task::{JoinError, JoinHandle};
use tracing::{Instrument, Span};

/// What a step may emit ahead of the store.
const QUEUE_BYTES: u32 = 1 << 20;
const EMISSION_OVERHEAD: u64 = 128;
/// How long a step that watches for its cancellation gets to tidy up.
const TIDY_UP: Duration = Duration::from_secs(5);

struct StepPort {
    engine: Arc<Engine>,
    queue: Mutex<Vec<Emission>>,
    room: Semaphore,
    emitted: Notify,
    /// Follows the closing of `room`.
    stopped: Notify,
    watches_for_stop: AtomicBool,
}

/// A method's body while it runs. Dropping this stops it.
pub struct Body {
    /// Unless the method takes no context.
    port: Option<Arc<StepPort>>,
    task: JoinHandle<Ending>,
}

pub enum Sign {
    Emitted,
    Ended(Ending),
}

impl Body {
    /// `facts` are for a method that takes a context.
    pub fn start(engine: &Arc<Engine>, facts: Option<Facts>, run: Run, blocking: bool, span: Span) -> Self {
        static UNREAD: LazyLock<Context> = LazyLock::new(Context::detached);
        let (context, port) = match facts {
            Some(facts) => {
                let port = Arc::new(StepPort {
                    engine: engine.clone(),
                    queue: Mutex::default(),
                    room: Semaphore::new(QUEUE_BYTES as usize),
                    emitted: Notify::new(),
                    stopped: Notify::new(),
                    watches_for_stop: AtomicBool::new(false),
                });
                (Context { facts: Arc::new(facts), port: Some(port.clone()) }, Some(port))
            }
            None => (UNREAD.clone(), None),
        };
        let body = run(engine.catalog.instance.clone(), context).instrument(span);
        let task = if blocking { tokio::spawn(on_a_thread(body)) } else { tokio::spawn(body) };
        Self { port, task }
    }

    /// Must not be called again after [`Sign::Ended`].
    pub async fn next(&mut self) -> Sign {
        tokio::select! {
            biased;
            ended = &mut self.task => Sign::Ended(ended.unwrap_or_else(panicked)),
            Some(()) = OptionFuture::from(self.port.as_ref().map(|port| port.emitted.notified())) => Sign::Emitted,
        }
    }

    /// Empties the queue, which lets the step emit more.
    pub fn take_emissions(&self) -> Vec<Emission> {
        let Some(port) = &self.port else { return Vec::new() };
        let emissions = std::mem::take(&mut *lock(&port.queue));
        port.room.add_permits(emissions.iter().map(|emission| weight(emission) as usize).sum());
        emissions
    }
}

fn panicked(error: JoinError) -> Ending {
    Ending::Internal(error.to_string())
}

/// Takes at most half of tokio's blocking threads, since SQLite reads on them too.
async fn on_a_thread(body: impl Future<Output = Ending> + Send + 'static) -> Ending {
    static THREADS: Semaphore = Semaphore::const_new(256);
    let thread = THREADS.acquire().await;
    let run = move || {
        let _thread = thread;
        tokio::runtime::Handle::current().block_on(body)
    };
    tokio::task::spawn_blocking(run).await.unwrap_or_else(panicked)
}

impl Drop for Body {
    fn drop(&mut self) {
        if let Some(port) = &self.port {
            port.room.close();
            port.stopped.notify_waiters();
        }
        if self.task.is_finished() {
            return;
        }
        let task = self.task.abort_handle();
        if self.port.as_ref().is_some_and(|port| port.watches_for_stop.load(Ordering::Relaxed))
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                tokio::time::sleep(TIDY_UP).await;
                task.abort();
            });
        } else {
            task.abort();
        }
    }
}

/// The bytes that the skill put in it.
pub fn size(emission: &Emission) -> u64 {
    match emission {
        Emission::Progress(text) | Emission::Preview(text) => text.len() as u64,
        Emission::Chunk { part, .. } => part_size(part),
    }
}

/// One that is larger than the queue has it to itself.
fn weight(emission: &Emission) -> u32 {
    (size(emission) + EMISSION_OVERHEAD).min(QUEUE_BYTES.into()) as u32
}

impl Port for StepPort {
    fn emit(&self, emission: Emission) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            // Once the step is over, nothing more is kept.
            if let Ok(room) = self.room.acquire_many(weight(&emission)).await {
                room.forget();
                lock(&self.queue).push(emission);
                self.emitted.notify_one();
            }
        })
    }

    fn is_canceled(&self) -> bool {
        self.watches_for_stop.store(true, Ordering::Relaxed);
        self.room.is_closed()
    }

    fn canceled(&self) -> BoxFuture<'_, ()> {
        self.watches_for_stop.store(true, Ordering::Relaxed);
        let stopped = self.stopped.notified();
        if self.room.is_closed() { Box::pin(std::future::ready(())) } else { Box::pin(stopped) }
    }

    fn earlier_tasks<'a>(&'a self, facts: &'a Facts, which: Earlier) -> BoxFuture<'a, Result<Vec<EarlierTask>>> {
        Box::pin(self.engine.earlier_tasks(facts, which))
    }
}

impl Engine {
    async fn earlier_tasks(&self, facts: &Facts, which: Earlier) -> Result<Vec<EarlierTask>> {
        let (ids, limit): (Vec<Uuid>, _) = match which {
            Earlier::Referenced => {
                let named = facts.history.iter().flat_map(|message| &message.reference_task_ids);
                let mut seen = std::collections::HashSet::new();
                let ids = named.filter_map(|id| Uuid::try_parse(id.trim()).ok()).filter(|id| seen.insert(*id));
                (ids.take(self.limits.page_size).collect(), usize::MAX)
            }
            Earlier::Latest(_) if !self.may_list(&facts.caller, Some(&facts.context_id)) => return Ok(Vec::new()),
            Earlier::Latest(limit) => {
                let whose = Whose::Owner(facts.caller.key().into());
                let filter = Filter { whose, context: Some(facts.context_id.clone()), state: None, since: None };
                let limit = limit.min(self.limits.page_size);
                let listed = self.store.list(&filter, None, limit + 1).await.map_err(store_failed)?;
                (listed.into_iter().map(|listed| listed.position.1).collect(), limit)
            }
        };
        let (owner, mut tasks) = (Actor::Caller(facts.caller.clone()), Vec::new());
        for id in ids.into_iter().filter(|id| id.to_string() != facts.task_id).take(limit) {
            match self.earlier_task(&owner, id).await {
                Err(error) if error.kind == ErrorKind::TaskNotFound => {}
                task => tasks.push(task?),
            }
        }
        Ok(tasks)
    }

    async fn earlier_task(&self, owner: &Actor, id: Uuid) -> Result<EarlierTask> {
        let record = self.owned(owner, id).await?;
        let output = if record.state == TaskState::Completed { self.last_output(&record).await? } else { None };
        Ok(EarlierTask { skill: record.skill.clone(), task: self.task(&record, View::WHOLE).await?, output })
    }
}
