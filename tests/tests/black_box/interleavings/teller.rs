//! The agent. Each of its tasks has one effect at most, whichever way it goes.

use crate::common::*;
use a2a_runtime::store::{Tasks, Uuid};
use a2a_tests::faulty::FaultyStore;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

pub const MOST_STEPS: usize = 4;
pub const SKILLS: [&str; 7] = ["pay", "count", "later", "listen", "remind", "flaky", "reserve"];

/// What has really happened, by task.
#[derive(Default)]
pub struct Diary {
    /// Each effect, and whether the store had its step on record when it ran.
    pub effects: Vec<(String, bool)>,
    /// Those that were told that their clean-up is on disk.
    pub reserved: HashSet<String>,
    pub released: HashSet<String>,
    /// The effect id of each try of `flaky`.
    pub tries: Vec<(String, String)>,
}

pub struct Teller {
    pub store: FaultyStore,
    pub diary: Arc<Mutex<Diary>>,
    pub running: Mutex<Vec<Context>>,
}

pub fn bell(task: &str) -> Signal<()> {
    Signal::new(task)
}

#[a2a_agent]
impl Teller {
    /// Pays once it has a note and an approval.
    #[skill]
    async fn pay(&self) -> Step<()> {
        TellerContinuation::noted().ask("Note?")
    }

    #[resume]
    async fn noted(&self, #[answer] _note: String) -> Step<()> {
        TellerContinuation::approved().ask("Pay?")
    }

    #[resume]
    async fn approved(&self, cx: &Context, #[answer] _granted: Approval) {
        self.count(cx).await;
    }

    /// Has its effect at once, then counts.
    #[skill]
    async fn count(&self, cx: &Context) {
        assert!(self.running_with(cx) <= MOST_STEPS, "more steps run than the limit allows");
        let stored =
            self.store.read(cx.task_id().parse().unwrap()).await.unwrap().map(|row| row.body).unwrap_or_default();
        let effect: Uuid = cx.effect_id().parse().unwrap();
        let is_on_record = stored.windows(16).any(|bytes| bytes == effect.as_bytes());
        self.diary.lock().unwrap().effects.push((cx.task_id().into(), is_on_record));
        let mut artifact = cx.artifact("chunks");
        for index in 0..5 {
            artifact.append(chunk(index)).await;
            tokio::task::yield_now().await;
        }
    }

    /// Counts after a second.
    #[skill]
    async fn later(&self) -> Step<()> {
        TellerContinuation::unasked().after(SECOND)
    }

    #[resume]
    async fn unasked(&self, cx: &Context) {
        self.count(cx).await;
    }

    /// Counts once its bell rings, or at its deadline.
    #[skill]
    async fn listen(&self, cx: &Context) -> Step<()> {
        TellerContinuation::heard().or_after(3 * SECOND, TellerContinuation::unasked()).wait_for(bell(cx.task_id()))
    }

    #[resume]
    async fn heard(&self, cx: &Context, #[signal] _ring: ()) {
        self.count(cx).await;
    }

    /// Counts after a grant, or at its deadline.
    #[skill]
    async fn remind(&self) -> Step<()> {
        TellerContinuation::approved().or_after(3 * SECOND, TellerContinuation::unasked()).ask("Count?")
    }

    /// Fails once, and then goes on to count.
    #[skill(idempotent, retry_for = "1h")]
    async fn flaky(&self, cx: &Context) -> Result<Step<()>, BoxError> {
        let tries = &mut self.diary.lock().unwrap().tries;
        let is_first = tries.iter().all(|(task, _)| task != cx.task_id());
        tries.push((cx.task_id().into(), cx.effect_id().into()));
        if is_first { Err("down".into()) } else { Ok(TellerContinuation::unasked().now()) }
    }

    /// Reserves, and counts after a grant.
    #[skill(idempotent)]
    async fn reserve(&self, cx: &Context) -> Result<Step<()>, BoxError> {
        cx.on_abandon(TellerContinuation::release()).await?;
        self.diary.lock().unwrap().reserved.insert(cx.task_id().into());
        Ok(TellerContinuation::approved().ask("Keep it?"))
    }

    #[resume]
    async fn release(&self, cx: &Context) {
        self.diary.lock().unwrap().released.insert(cx.task_id().into());
    }

    /// A step that has ended, in any way, reads as canceled.
    fn running_with(&self, cx: &Context) -> usize {
        let mut running = self.running.lock().unwrap();
        running.push(cx.clone());
        running.retain(|step| !step.is_canceled());
        running.len()
    }
}
