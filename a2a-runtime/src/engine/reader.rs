//! Reads the log of one version of a task. Pages never change, so no transaction is needed.

use super::fault::Fault;
use crate::store::{Lanes, Page, Store};
use crate::task::artifacts::Artifacts;
use crate::task::call::Call;
use crate::task::entry::{Entry, Lane};
use crate::task::footprint::ENTRIES_PER_MESSAGE;
use crate::task::format::Unreadable;
use crate::task::log::{Frame, Log, OpenLog, whole_stretches};
use crate::task::record::Record;
use crate::task::snapshot::{Snapshot, View};
use crate::task::spans::{self, Span};
use serde_json::Value;
use std::ops::Range;

/// More than a stretch of the log can have, so that each read gets at least one whole.
pub const PAGES_PER_READ: usize = 16;
/// For the lanes without artifacts. Their pages are small, and a long conversation has hundreds.
const SMALL_PAGES_PER_READ: usize = 256;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub store: &'a dyn Store,
    pub record: &'a Record,
}

impl Reader<'_> {
    /// Visits some of the frames of these lanes from `position` on, in order, and moves it past them.
    pub async fn read_on(
        self,
        position: &mut u64,
        lanes: Lanes,
        mut visit: impl FnMut(Frame) -> Result<(), Unreadable>,
    ) -> Result<(), Fault> {
        let (record, from) = (self.record, *position);
        let is_wanted = |frame: &Frame| frame.position >= from && lanes.has(frame.lane);
        let damaged = |cause| Fault::damaged(record.id, cause);
        if from >= record.positions.paged(lanes) {
            *position = record.positions.end;
            return record.tail.frames().filter(is_wanted).try_for_each(visit).map_err(damaged);
        }
        let pages = self.pages(from, lanes).await?;
        // Only a deletion removes pages.
        *position = pages.last().ok_or(Fault::Gone(record.id))?.end;
        for stretch in pages.chunk_by(|a, b| a.end == b.end) {
            let logs = stretch.iter().map(Log::of_page).collect::<Result<Vec<_>, _>>().map_err(damaged)?;
            let mut frames: Vec<_> = logs.iter().flat_map(Log::frames).filter(is_wanted).collect();
            frames.sort_by_key(|frame| frame.position);
            frames.into_iter().try_for_each(&mut visit).map_err(damaged)?;
        }
        Ok(())
    }

    async fn pages(self, after: u64, lanes: Lanes) -> Result<Vec<Page>, Fault> {
        let limit = if lanes.has(Lane::Artifacts as u8) { PAGES_PER_READ } else { SMALL_PAGES_PER_READ };
        let pages = self.store.pages(self.record.id, after, lanes, limit).await.map_err(Fault::store)?;
        let mut pages = whole_stretches(pages, limit);
        // The others belong to later versions.
        pages.retain(|page| page.end <= self.record.positions.paged(lanes));
        Ok(pages)
    }

    /// Visits all entries of a lane with small pages from a position on, each with its own position.
    pub async fn scan(
        self,
        lane: Lane,
        from: u64,
        visit: impl FnMut(u64, Entry) -> Result<(), Unreadable>,
    ) -> Result<(), Fault> {
        self.scan_between(lane, from..self.record.positions.end, SMALL_PAGES_PER_READ as u64, visit).await
    }

    /// The pages of a lane after a position at which one ends, with nothing decoded.
    pub async fn pages_of(self, lane: Lane, mut after: u64) -> Result<Vec<Log>, Fault> {
        let (task, mut logs) = (self.record.id, Vec::new());
        while after < self.record.positions.paged(lane.into()) {
            let pages = self.pages(after, lane.into()).await?;
            after = pages.last().ok_or(Fault::Gone(task))?.end;
            for page in &pages {
                logs.push(Log::of_page(page).map_err(|cause| Fault::damaged(task, cause))?);
            }
        }
        Ok(logs)
    }

    /// A copy of a whole lane, with nothing decoded.
    pub async fn copy(self, lane: Lane) -> Result<OpenLog, Fault> {
        let (mut log, mut position) = (OpenLog::default(), 0);
        while position < self.record.positions.end {
            let copy = |frame: Frame| {
                log.push_frame(frame);
                Ok(())
            };
            self.read_on(&mut position, lane.into(), copy).await?;
        }
        Ok(log)
    }

    /// It reads only the lanes, and the part of each, that the view shows.
    pub async fn snapshot(self, view: View) -> Result<Snapshot, Fault> {
        let (record, mut snapshot) = (self.record, Snapshot::of(self.record));
        if record.positions.paged(Lanes::ALL) > 0 {
            return Box::pin(self.paged_snapshot(view)).await;
        }
        let add =
            |frame: Frame| frame.entry()?.map_or(Ok(()), |entry| snapshot.add(record, view, frame.position, &entry));
        let mut shown = record.tail.frames().filter(|frame| view.shows(frame.lane));
        shown.try_for_each(add).map_err(|cause| Fault::damaged(record.id, cause))?;
        Ok(snapshot)
    }

    async fn paged_snapshot(self, view: View) -> Result<Snapshot, Fault> {
        let (record, positions) = (self.record, &self.record.positions);
        let wanted = view.history.min(record.counts.messages as usize);
        let mut span = (view.history as u64).saturating_mul(ENTRIES_PER_MESSAGE);
        let mut snapshot = loop {
            let (mut snapshot, from) = (Snapshot::of(record), positions.last_status.saturating_sub(span));
            self.scan(Lane::Messages, from, |position, entry| snapshot.add(record, view, position, &entry)).await?;
            if from == 0 || snapshot.history_length() == wanted {
                break snapshot;
            }
            span = span.saturating_mul(8);
        };
        if view.evidence {
            self.scan(Lane::Evidence, 0, |position, entry| snapshot.add(record, view, position, &entry)).await?;
        }
        if view.artifacts {
            snapshot.artifacts = self.artifacts().await?;
        }
        Ok(snapshot)
    }

    async fn artifacts(self) -> Result<Artifacts, Fault> {
        let Record { id, positions, counts, .. } = self.record;
        let only_output = [Span::new(None, positions.artifacts_from, positions.end, counts.shown_artifact_bytes)];
        let spans = positions.artifact_spans.as_deref().unwrap_or(&only_output);
        let (mut artifacts, mut ranks) = (Artifacts::default(), Vec::new());
        for span in spans::joined(spans) {
            let add = |position, entry: Entry| {
                let own = spans::of(spans, &entry);
                if own.is_none_or(|own| own.from <= position) {
                    artifacts.add(*id, &entry)?;
                    ranks.resize(artifacts.len(), own.map_or(position, |own| own.first));
                }
                Ok(())
            };
            // Each page may hold a large entry that has been replaced, for which no memory is reserved.
            let affordable = span.bytes / counts.largest_entry.max(1);
            let pages = span.most_pages().min(affordable).clamp(1, PAGES_PER_READ as u64);
            self.scan_between(Lane::Artifacts, span.from..span.to, pages, add).await?;
        }
        artifacts.sort_by(ranks);
        Ok(artifacts)
    }

    /// Visits the entries of a lane at these positions. It reads at most `pages` at a time, and so few beyond them.
    async fn scan_between(
        self,
        lane: Lane,
        mut left: Range<u64>,
        pages: u64,
        mut visit: impl FnMut(u64, Entry) -> Result<(), Unreadable>,
    ) -> Result<(), Fault> {
        let (record, lanes) = (self.record, lane.into());
        let (paged, damaged) = (record.positions.paged(lanes), |cause| Fault::damaged(record.id, cause));
        let mut visit_log = |log: &Log, left: &Range<u64>| {
            let mut frames = log.frames().filter(|frame| frame.lane == lane as u8 && left.contains(&frame.position));
            frames.try_for_each(|frame| frame.entry()?.map_or(Ok(()), |entry| visit(frame.position, entry)))
        };
        while left.start < paged.min(left.end) {
            let limit = pages.min(left.end - left.start) as usize;
            let mut read = self.store.pages(record.id, left.start, lanes, limit).await.map_err(Fault::store)?;
            read.retain(|page| page.end <= paged);
            let end = read.last().ok_or(Fault::Gone(record.id))?.end;
            read.iter().try_for_each(|page| visit_log(&Log::of_page(page)?, &left)).map_err(damaged)?;
            left.start = end;
        }
        visit_log(&record.tail, &left).map_err(damaged)
    }

    /// The one entry of a lane at a position, as `read` takes it.
    async fn entry<T>(
        self,
        lane: Lane,
        position: u64,
        read: impl Fn(Entry) -> Result<Option<T>, Unreadable>,
    ) -> Result<Option<T>, Fault> {
        let mut found = None;
        self.scan_between(lane, position..position + 1, 1, |_, entry| read(entry).map(|read| found = read)).await?;
        Ok(found)
    }

    /// The message that began the task.
    #[cfg(feature = "model")]
    pub async fn first_message(self) -> Result<Option<crate::protocol::Message>, Fault> {
        self.entry(Lane::Messages, 0, |entry| entry.history().map(|message| message.read()).transpose()).await
    }

    /// The last result or draft.
    pub async fn last_output(self) -> Result<Option<Value>, Fault> {
        let Some(position) = self.record.positions.last_output else { return Ok(None) };
        let read =
            |entry: Entry| if let Entry::Output { value, .. } = entry { value.read().map(Some) } else { Ok(None) };
        self.entry(Lane::Artifacts, position, read).await
    }

    /// The base64 of the file at this position.
    pub async fn file(self, position: u64) -> Result<String, Fault> {
        let read = |entry: Entry| Ok(if let Entry::File(raw) = entry { Some(raw.into()) } else { None });
        let missing = || Fault::damaged(self.record.id, Unreadable("a file is not where its call says".into()));
        self.entry(Lane::Files, position, read).await?.ok_or_else(missing)
    }

    pub async fn last_call(self) -> Result<Option<Call>, Fault> {
        let mut last = None;
        let keep = |_, entry: Entry| {
            if let Entry::Call(call) = entry {
                last = Some(call.into_owned());
            }
            Ok(())
        };
        self.scan(Lane::Calls, 0, keep).await?;
        Ok(last)
    }
}
