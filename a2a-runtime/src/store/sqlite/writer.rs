//! The one thread that writes. It drains its queue into one transaction, so tasks share a sync.

use super::counts::CountChanges;
use super::database::Database;
use super::reserve::is_out_of_room;
use crate::store::Result;
use rusqlite::Connection;
use std::any::Any;
use tokio::sync::{mpsc, oneshot};

const QUEUE: usize = 1024;
/// A commit costs about as much for one write as for thirty. So after one of this many writes, which an
/// idle server never has, the next waits a moment for company.
const BUSY: std::ops::Range<usize> = 4..64;
const GATHER: std::time::Duration = std::time::Duration::from_micros(100);
const CLOSED: &str = "the database is closed";

type Outcome = Box<dyn Any + Send>;
type Reply = oneshot::Sender<Result<Outcome>>;
/// It runs again if its transaction finds no room.
type Work = Box<dyn Fn(&Connection, &mut CountChanges) -> rusqlite::Result<Outcome> + Send>;

enum Job {
    Write(Work, Reply),
    Scrub(u64, oneshot::Sender<Result<Option<u64>>>),
    Close,
}

pub struct Writer {
    queue: mpsc::Sender<Job>,
}

impl Writer {
    pub fn start(mut database: Database) -> std::io::Result<Self> {
        let (queue, mut jobs) = mpsc::channel(QUEUE);
        std::thread::Builder::new().name("a2a-sqlite".into()).spawn(move || {
            drain(&mut database, &mut jobs);
            // In this order, so that whoever waits for the queue to close can open the file at once.
            database.close();
            drop(jobs);
        })?;
        Ok(Self { queue })
    }

    /// Runs `work` in a transaction, and returns once that is on disk.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection, &mut CountChanges) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        let work: Work = Box::new(move |connection, counts| Ok(Box::new(work(connection, counts)?)));
        self.queue.send(Job::Write(work, reply)).await.map_err(|_| CLOSED)?;
        Ok(*result.await.map_err(|_| CLOSED)??.downcast().expect("a reply holds what its own work returned"))
    }

    /// See [`Database::scrub`].
    pub async fn scrub(&self, first_page: u64) -> Result<Option<u64>> {
        let (reply, result) = oneshot::channel();
        self.queue.send(Job::Scrub(first_page, reply)).await.map_err(|_| CLOSED)?;
        result.await.map_err(|_| CLOSED)?
    }

    pub async fn close(&self) {
        _ = self.queue.send(Job::Close).await;
        self.queue.closed().await;
    }
}

fn drain(database: &mut Database, jobs: &mut mpsc::Receiver<Job>) {
    let (mut batch, mut is_open) = (Vec::new(), true);
    while is_open && jobs.blocking_recv_many(&mut batch, QUEUE) > 0 {
        let (mut writes, mut scrubs) = (Vec::new(), Vec::new());
        for job in batch.drain(..) {
            match job {
                Job::Write(work, reply) => writes.push((work, reply)),
                Job::Scrub(first_page, reply) => scrubs.push((first_page, reply)),
                Job::Close => is_open = false,
            }
        }
        let is_busy = BUSY.contains(&writes.len());
        if !writes.is_empty() {
            commit_together(database, writes);
        }
        for (first_page, reply) in scrubs {
            _ = reply.send(database.scrub(first_page));
        }
        database.tidy();
        if is_busy {
            std::thread::sleep(GATHER);
        }
    }
}

fn commit_together(database: &mut Database, writes: Vec<(Work, Reply)>) {
    let outcomes: rusqlite::Result<Vec<_>> =
        database.transact(|connection, counts| writes.iter().map(|(work, _)| work(connection, counts)).collect());
    let writes = writes.into_iter();
    match outcomes {
        Ok(outcomes) => writes.zip(outcomes).for_each(|((_, reply), outcome)| _ = reply.send(Ok(outcome))),
        // A write that does not fit must not fail the delete that would make room for it.
        Err(error) if is_out_of_room(&error) => {
            writes.for_each(|(work, reply)| _ = reply.send(commit_alone(database, &work).map_err(Into::into)));
        }
        Err(error) => writes.for_each(|(_, reply)| _ = reply.send(Err(error.to_string().into()))),
    }
}

fn commit_alone(database: &mut Database, work: &Work) -> rusqlite::Result<Outcome> {
    match database.transact(work) {
        Err(error) if is_out_of_room(&error) => {
            database.make_room();
            database.transact(work)
        }
        outcome => outcome,
    }
}
