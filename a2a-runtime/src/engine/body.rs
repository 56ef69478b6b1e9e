//! The author's code while it runs, and the engine's side of its [`Context`].
//!
//! A body has a tokio task of its own, so that it can be timed out even while it holds its thread.

use super::earlier;
use super::memory::Reservation;
use super::state::Engine;
use crate::agent::BoxFuture;
use crate::agent::context::Context;
use crate::agent::port::{Earlier, EarlierTask, Emission, Facts, Port};
use crate::agent::step::Ending;
use crate::machine::step::Ended;
use crate::protocol::Result;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tokio::sync::{Mutex, Semaphore, mpsc, oneshot};
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};

/// What a step may emit ahead of the store.
const QUEUE_BYTES: u32 = 1 << 20;
const EMISSION_OVERHEAD: u64 = 128;
/// How long a step that watches for its cancellation gets to tidy up.
pub const TIDY_UP: Duration = Duration::from_secs(5);

/// An emission, and whom to tell once it is committed.
type Queued = (Emission, Option<oneshot::Sender<()>>);

struct StepPort {
    engine: Arc<Engine>,
    emissions: mpsc::UnboundedSender<Queued>,
    /// Bounds the channel, by bytes.
    room: Semaphore,
    /// For the earlier tasks that the step has read.
    memory: Mutex<Reservation>,
    stopped: CancellationToken,
    watches_for_stop: AtomicBool,
}

/// Dropping it stops the code.
pub struct Body {
    /// Unless the method takes no context.
    port: Option<(Arc<StepPort>, mpsc::UnboundedReceiver<Queued>)>,
    task: JoinHandle<Ended>,
    /// Cancelled once code that has a thread has ended. Its tokio task can end before that.
    thread_ended: Option<CancellationToken>,
    /// Whether it was told to stop before it had ended.
    was_stopped: AtomicBool,
    /// Those who wait for the commit of the emissions that were last taken.
    unconfirmed: Vec<oneshot::Sender<()>>,
}

impl Body {
    /// `facts` are for code that takes a context. Code that is `blocking` gets a thread of its own.
    pub fn start<F>(
        engine: &Arc<Engine>,
        facts: Option<Box<Facts>>,
        blocking: bool,
        code: impl FnOnce(Context) -> F,
    ) -> Self
    where
        F: Future<Output = Ended> + Send + 'static,
    {
        static UNREAD: LazyLock<Context> = LazyLock::new(Context::detached);
        let (context, port) = match facts {
            Some(facts) => {
                let ((emissions, emitted), room) = (mpsc::unbounded_channel(), Semaphore::new(QUEUE_BYTES as usize));
                let (stopped, watches_for_stop) = (CancellationToken::new(), AtomicBool::new(false));
                let memory = Mutex::new(engine.memory.reservation(&facts.caller));
                let port =
                    Arc::new(StepPort { engine: engine.clone(), emissions, room, memory, stopped, watches_for_stop });
                (Context { facts: facts.into(), port: Some(port.clone()) }, Some((port, emitted)))
            }
            None => (UNREAD.clone(), None),
        };
        let (code, thread_ended) = (code(context), blocking.then(CancellationToken::new));
        let task = match thread_ended.clone().map(CancellationToken::drop_guard) {
            Some(guard) => tokio::spawn(on_a_thread(Box::pin(code), guard)),
            None => tokio::spawn(code),
        };
        Self { port, task, thread_ended, was_stopped: false.into(), unconfirmed: Vec::new() }
    }

    /// For code that has no task to emit to: waits for its end, or stops it at the time limit.
    pub async fn run_alone(&mut self, limit: Duration) -> Ended {
        let end = async {
            loop {
                if let (_, Some(ended)) = self.next().await {
                    return ended;
                }
            }
        };
        tokio::time::timeout(limit, end).await.unwrap_or(Ended::TimedOut(limit))
    }

    /// Waits until the code has emitted something or has ended. It must not be called again after the end.
    pub async fn next(&mut self) -> (Vec<Emission>, Option<Ended>) {
        let first_emission = async { self.port.as_mut()?.1.recv().await };
        let (first, ended) = tokio::select! {
            biased;
            ended = &mut self.task => (None, Some(ended.unwrap_or_else(panicked))),
            Some(first) = first_emission => (Some(first), None),
        };
        (self.take_emissions(first), ended)
    }

    /// Empties the queue, which lets the code emit more. `first` has been taken from it already.
    pub fn take_emissions(&mut self, first: Option<Queued>) -> Vec<Emission> {
        let Some((port, emitted)) = &mut self.port else { return Vec::new() };
        let mut emissions = Vec::new();
        for (emission, confirmation) in first.into_iter().chain(std::iter::from_fn(|| emitted.try_recv().ok())) {
            emissions.push(emission);
            self.unconfirmed.extend(confirmation);
        }
        port.room.add_permits(emissions.iter().map(|emission| weight(emission) as usize).sum());
        emissions
    }

    pub fn has_ended_by_itself(&self) -> bool {
        self.task.is_finished() && !self.was_stopped.load(Ordering::Relaxed)
    }

    /// Tells the code that the emissions which were taken have been committed.
    pub fn confirm(&mut self) {
        self.unconfirmed.drain(..).for_each(|confirmation| _ = confirmation.send(()));
    }

    /// Stops the code, and waits until it is no longer running.
    pub async fn stopped(&mut self) {
        self.stop();
        if !self.task.is_finished() {
            _ = (&mut self.task).await;
        }
        if let Some(thread_ended) = &self.thread_ended {
            thread_ended.cancelled().await;
        }
    }

    pub fn stop(&self) {
        let port = self.port.as_ref().map(|(port, _)| port);
        if let Some(port) = port {
            port.room.close();
            port.stopped.cancel();
        }
        if self.task.is_finished() {
            return;
        }
        self.was_stopped.store(true, Ordering::Relaxed);
        let task = self.task.abort_handle();
        if port.is_some_and(|port| port.watches_for_stop.load(Ordering::Relaxed))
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

fn panicked(error: JoinError) -> Ended {
    Ended::Method(Ending::Internal(error.to_string()))
}

/// Takes at most half of tokio's blocking threads, since SQLite reads on them too.
async fn on_a_thread(code: BoxFuture<'static, Ended>, ended: DropGuard) -> Ended {
    static THREADS: Semaphore = Semaphore::const_new(256);
    let thread = THREADS.acquire().await;
    let run = move || {
        let _held = (thread, ended);
        tokio::runtime::Handle::current().block_on(code)
    };
    tokio::task::spawn_blocking(run).await.unwrap_or_else(panicked)
}

impl Drop for Body {
    fn drop(&mut self) {
        self.stop();
    }
}

/// An emission that is larger than the queue has it to itself.
fn weight(emission: &Emission) -> u32 {
    (emission.size() + EMISSION_OVERHEAD).min(QUEUE_BYTES.into()) as u32
}

impl StepPort {
    async fn queue(&self, queued: Queued) {
        // Once the step is over, nothing more is kept.
        if let Ok(room) = self.room.acquire_many(weight(&queued.0)).await {
            room.forget();
            _ = self.emissions.send(queued);
        }
    }
}

impl Port for StepPort {
    fn emit(&self, emission: Emission) -> BoxFuture<'_, ()> {
        Box::pin(self.queue((emission, None)))
    }

    fn commit(&self, emission: Emission) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let (confirmation, confirmed) = oneshot::channel();
            self.queue((emission, Some(confirmation))).await;
            matches!(self.stopped.run_until_cancelled(confirmed).await, Some(Ok(())))
        })
    }

    fn is_canceled(&self) -> bool {
        self.watches_for_stop.store(true, Ordering::Relaxed);
        self.stopped.is_cancelled()
    }

    fn canceled(&self) -> BoxFuture<'_, ()> {
        self.watches_for_stop.store(true, Ordering::Relaxed);
        Box::pin(self.stopped.cancelled())
    }

    fn earlier_tasks<'a>(&'a self, facts: &'a Facts, which: Earlier) -> BoxFuture<'a, Result<Vec<EarlierTask>>> {
        Box::pin(async move { earlier::tasks(&self.engine, facts, which, &mut *self.memory.lock().await).await })
    }
}
