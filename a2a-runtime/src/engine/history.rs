//! The messages of a task, for a step that takes a context.
//!
//! A step reads its history without awaiting, so all of it must be in memory before the step starts. The pages of long
//! histories are therefore kept between steps, and a step reads only those that are new.

use super::fault::Fault;
use super::reader::Reader;
use crate::lock;
use crate::store::Uuid;
use crate::task::entry::Lane;
use crate::task::log::Log;
use std::collections::HashMap;
use std::sync::Mutex;

/// When the histories pass this together, all are forgotten.
const KEPT_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Histories(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Each task's pages, and the position at which they end.
    by_task: HashMap<Uuid, (Vec<Log>, u64)>,
    bytes: usize,
}

impl Histories {
    /// The pieces of the log that hold the messages of this version, in order. The last also has other lanes.
    pub async fn read(&self, reader: Reader<'_>) -> Result<Vec<Log>, Fault> {
        let (task, end) = (reader.record.id, reader.record.positions.paged(Lane::Messages.into()));
        let mut pages = Vec::new();
        if end > 0 {
            let kept = lock(&self.0).take(task).filter(|(_, kept_to)| *kept_to <= end);
            let from;
            (pages, from) = kept.unwrap_or_default();
            pages.extend(reader.pages_of(Lane::Messages, from).await?);
            lock(&self.0).put(task, pages.clone(), end);
        }
        pages.push(reader.record.tail.clone());
        Ok(pages)
    }

    /// So that no text of a task that has been deleted stays in memory.
    pub fn forget(&self, tasks: &[Uuid]) {
        let mut kept = lock(&self.0);
        tasks.iter().for_each(|task| _ = kept.take(*task));
    }
}

impl Kept {
    fn take(&mut self, task: Uuid) -> Option<(Vec<Log>, u64)> {
        self.by_task.remove(&task).inspect(|(pages, _)| self.bytes -= size(pages))
    }

    fn put(&mut self, task: Uuid, pages: Vec<Log>, end: u64) {
        let bytes = size(&pages);
        if bytes > KEPT_BYTES {
            return;
        }
        self.take(task);
        if self.bytes + bytes > KEPT_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.by_task.insert(task, (pages, end));
    }
}

fn size(pages: &[Log]) -> usize {
    pages.iter().map(|page| page.bytes().len()).sum()
}
