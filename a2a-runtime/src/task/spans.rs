//! Where in the log a task's artifacts are, so that a read can skip the drafts and previews that have been replaced.

use super::entry::{Entry, OutputParts};
use minicbor::{Decode, Encode};

/// The name of the artifact that holds a skill's result.
pub const OUTPUT: &str = "output";
/// Keep a record small. The artifacts beyond these share one span, and nothing in that is skipped.
const MOST_NAMES: usize = 16;
const LONGEST_NAME: usize = 128;

/// The part of the log in which an artifact, as it now stands, has its entries.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Span {
    /// `None` for the span that artifacts share.
    #[n(0)]
    pub name: Option<String>,
    /// Where its first version began, which gives its place among the task's artifacts.
    #[n(1)]
    pub first: u64,
    #[n(2)]
    pub from: u64,
    #[n(3)]
    pub to: u64,
    /// The stored size of those entries.
    #[n(4)]
    pub bytes: u64,
}

impl Span {
    pub fn new(name: Option<&str>, from: u64, to: u64, bytes: u64) -> Self {
        Self { name: name.map(Into::into), first: from, from, to, bytes }
    }

    /// About how many pages it lies in, if those are small. Other entries, such as progress, may lie between its own.
    pub fn most_pages(&self) -> u64 {
        const SMALL_PAGE_BYTES: u64 = 4 << 10;
        const SMALL_PAGE_ENTRIES: u64 = 32;
        (self.bytes / SMALL_PAGE_BYTES).max((self.to - self.from) / SMALL_PAGE_ENTRIES) + 1
    }
}

/// What an entry does to an artifact.
pub struct ArtifactChange<'a> {
    /// `None` for a failure's artifact, which nothing replaces.
    pub name: Option<&'a str>,
    pub replaces: bool,
}

impl<'a> ArtifactChange<'a> {
    pub fn of(entry: &Entry<'a>) -> Option<Self> {
        match *entry {
            Entry::Chunk { name, append, .. } => Some(Self { name: Some(name), replaces: !append }),
            Entry::Output { parts: OutputParts::None, .. } => None,
            Entry::Output { .. } => Some(Self { name: Some(OUTPUT), replaces: true }),
            Entry::FailureArtifact(_) => Some(Self { name: None, replaces: false }),
            _ => None,
        }
    }
}

/// Notes an entry of this weight, which is being added at this position.
pub fn add(spans: &mut Vec<Span>, change: &ArtifactChange, position: u64, weight: u64) {
    let place_of = |spans: &[Span], name| spans.iter().position(|span| span.name.as_deref() == name);
    let has_room = |name: &str| name == OUTPUT || (spans.len() < MOST_NAMES && name.len() <= LONGEST_NAME);
    let name = change.name.filter(|name| has_room(name) || place_of(spans, Some(*name)).is_some());
    let Some(place) = place_of(spans, name) else { return spans.push(Span::new(name, position, position + 1, weight)) };
    let span = &mut spans[place];
    if change.replaces && name.is_some() {
        (span.from, span.bytes) = (position, 0);
    }
    (span.to, span.bytes) = (position + 1, span.bytes + weight);
}

/// The spans in the order of the log, with those that overlap joined.
pub fn joined(spans: &[Span]) -> Vec<Span> {
    let mut sorted: Vec<_> = spans.iter().map(|span| Span::new(None, span.from, span.to, span.bytes)).collect();
    sorted.sort_by_key(|span| span.from);
    sorted.dedup_by(|span, earlier| {
        let overlaps = span.from <= earlier.to;
        if overlaps {
            (earlier.to, earlier.bytes) = (earlier.to.max(span.to), earlier.bytes + span.bytes);
        }
        overlaps
    });
    sorted
}

/// The span of an entry's artifact, if that has one of its own.
pub fn of<'a>(spans: &'a [Span], entry: &Entry) -> Option<&'a Span> {
    let name = ArtifactChange::of(entry)?.name?;
    spans.iter().find(|span| span.name.as_deref() == Some(name))
}
