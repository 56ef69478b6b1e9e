//! Gathers the writes that wait into groups, so that they share a statement and a commit.

use super::errors::is_rolled_back;
use super::pool::Pool;
use super::writes;
use crate::causes::causes;
use crate::store::{Result, Uuid, Write};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, join_all, select};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::TaskTracker;

const QUEUE: usize = 1024;
const MOST_WRITES: usize = 128;
/// A larger write is a group of its own.
const MOST_BYTES: usize = 1 << 20;
/// Writes gather while the last group commits, but only for this long, since it may be waiting for a lock or on a dead
/// connection. The time grows with the number of groups under way, so a slow database gets fewer and larger ones.
const GATHER: Duration = Duration::from_millis(5);
const LONGEST_GATHER: Duration = Duration::from_millis(250);

struct Queued {
    write: Arc<Write>,
    reply: oneshot::Sender<Result<bool>>,
}

pub struct Writer(mpsc::Sender<Queued>);

impl Writer {
    /// Its task ends when it is dropped.
    pub fn start(pool: Arc<Pool>, server: Uuid) -> Self {
        let (sender, queue) = mpsc::channel(QUEUE);
        tokio::spawn(drain(pool, server, queue));
        Self(sender)
    }

    pub async fn write(&self, write: Arc<Write>) -> Result<bool> {
        const CLOSED: &str = "the store is closed";
        let (reply, result) = oneshot::channel();
        self.0.send(Queued { write, reply }).await.map_err(|_| CLOSED)?;
        result.await.map_err(|_| CLOSED)?
    }
}

async fn drain(pool: Arc<Pool>, server: Uuid, mut queue: mpsc::Receiver<Queued>) {
    let (under_way, mut waiting) = (TaskTracker::new(), Vec::new());
    loop {
        if (waiting.is_empty() || !queue.is_empty()) && queue.recv_many(&mut waiting, QUEUE).await == 0 {
            return;
        }
        let gather = GATHER.saturating_mul((under_way.len() as u32 + 1).saturating_pow(2)).min(LONGEST_GATHER);
        let gathered = Instant::now() + gather;
        let commit = |group| under_way.track_future(commit(pool.clone(), server, group));
        let commits = join_all(groups(&mut waiting).into_iter().map(commit));
        // A timer or a task wakes another thread, so there is neither until a write waits behind these commits.
        let overdue = pin!(async {
            queue.recv_many(&mut waiting, QUEUE).await;
            sleep_until(gathered).await;
        });
        if let Either::Right(((), commits)) = select(commits, overdue).await {
            tokio::spawn(commits);
        }
    }
}

/// Sorts writes into groups that [`writes::write_group`] takes, and groups of one.
fn groups(waiting: &mut Vec<Queued>) -> Vec<Vec<Queued>> {
    waiting.sort_by_key(|queued| queued.write.head.id);
    let (mut groups, mut alone, mut bytes) = (Vec::<Vec<Queued>>::new(), Vec::new(), 0);
    for queued in waiting.drain(..) {
        let (id, size) = (queued.write.head.id, size(&queued.write));
        let is_rival = groups.last().and_then(|group| group.last()).is_some_and(|last| last.write.head.id == id);
        if is_rival || size > MOST_BYTES || !writes::only_adds_own_items(&queued.write) {
            alone.push(vec![queued]);
        } else if let Some(group) = groups.last_mut().filter(|it| it.len() < MOST_WRITES && bytes + size <= MOST_BYTES)
        {
            group.push(queued);
            bytes += size;
        } else {
            groups.push(vec![queued]);
            bytes = size;
        }
    }
    groups.extend(alone);
    groups
}

fn size(write: &Write) -> usize {
    let pages = write.pages.iter().map(|page| page.body.len());
    write.body.len() + pages.chain(write.edits.iter().map(|edit| edit.item().body.len())).sum::<usize>()
}

/// A group that was rolled back is tried again in parts, until the write that spoiled it is alone.
fn commit(pool: Arc<Pool>, server: Uuid, group: Vec<Queued>) -> BoxFuture<'static, ()> {
    async move {
        let all: Vec<_> = group.iter().map(|queued| &*queued.write).collect();
        let outcome = match all[..] {
            // For one write, the statement that takes a group costs about a third more.
            [write] => writes::write(&pool, server, write).await.map(|won| Some(vec![won])),
            _ => writes::write_group(&pool, server, &all).await,
        };
        let part_size = match outcome {
            Ok(Some(won)) => return reply(group, |index| Ok(won[index])),
            Ok(None) => group.len().div_ceil(2),
            // Not in halves, since each try may wait for a lock again.
            Err(error) if group.len() > 1 && is_rolled_back(&*error) => 1,
            Err(error) => return reply(group, |_| Err(causes(&*error).into())),
        };
        let (mut rest, mut parts) = (group.into_iter(), Vec::new());
        while rest.len() > 0 {
            parts.push(commit(pool.clone(), server, rest.by_ref().take(part_size).collect()));
        }
        join_all(parts).await;
    }
    .boxed()
}

fn reply(group: Vec<Queued>, result: impl Fn(usize) -> Result<bool>) {
    group.into_iter().enumerate().for_each(|(index, queued)| _ = queued.reply.send(result(index)));
}
