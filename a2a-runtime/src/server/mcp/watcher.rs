//! Watches a task for a call: passes its progress on, and decides how long the call waits with it.

use super::request::Request;
use super::standing::{Standing, words};
use crate::engine::operations::Events;
use crate::protocol::{Event, Result, TaskStatus};
use rmcp::model::ProgressNotificationParam;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// How long a call stays open once its task waits, for a client that cannot follow tasks.
const SHORT_WAIT: Duration = Duration::from_secs(5);

pub struct Watcher<'a> {
    request: &'a Request<'a>,
    /// When to stop, once the task has begun to wait.
    deadline: Option<Instant>,
    reports: u32,
}

impl<'a> Watcher<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { request, deadline: None, reports: 0 }
    }

    pub fn note(&mut self, standing: &Standing) {
        if let Standing::Waits = standing {
            let patience = if self.request.follows_tasks { Duration::ZERO } else { SHORT_WAIT };
            self.deadline.get_or_insert(Instant::now() + patience);
        }
    }

    pub fn has_waited_enough(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// The time that a person has spent on a form does not count against the next wait.
    pub fn begin_again(&mut self) {
        self.deadline = None;
    }

    /// Reads events until the task asks, ends or has waited long enough.
    pub async fn follow(&mut self, mut events: Events) -> Result<()> {
        loop {
            let batch = match self.deadline {
                Some(deadline) => timeout_at(deadline, events.next()).await.unwrap_or_default(),
                None => events.next().await,
            };
            let Some(batch) = batch.transpose()? else { return Ok(()) };
            for event in batch {
                let (standing, status) = match event {
                    Event::Task(task) => (self.request.standing(&task), task.status),
                    Event::StatusUpdate(update) => {
                        (Standing::of(&update.status, &self.request.sender.caller), update.status)
                    }
                    _ => continue,
                };
                // A step that never falls silent would never let the time run out above.
                if matches!(standing, Standing::Asks(_) | Standing::Ended) || self.has_waited_enough() {
                    return Ok(());
                }
                self.note(&standing);
                self.report(&status).await;
            }
        }
    }

    async fn report(&mut self, status: &TaskStatus) {
        let context = &self.request.context;
        let Some((token, text)) = context.meta.get_progress_token().zip(words(status)) else { return };
        self.reports += 1;
        let progress = ProgressNotificationParam::new(token, self.reports.into()).with_message(text);
        // A client that has gone is noticed when its request is closed.
        _ = context.peer.notify_progress(progress).await;
    }
}
