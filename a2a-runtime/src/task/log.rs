//! Entries as bytes. Each is encoded once, in a frame, and from then on it is only copied.
//!
//! A frame is three items of CBOR: its lane, its position in the log, and a byte string that holds the entry.

use super::entry::Entry;
use super::format::{self, Unreadable};
use crate::store::{Bytes, Page};
use minicbor::encode::{self, Encode, Encoder, Write};

/// About what an entry takes, once it is an event, beside its own bytes.
const ENTRY_OVERHEAD: u64 = 56;
/// The pages of one stretch of the log hold about this much together.
pub const STRETCH_WEIGHT: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub lane: u8,
    pub position: u64,
    entry: &'a [u8],
    whole: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The first frame of some bytes, and what follows it.
    fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut input = minicbor::Decoder::new(bytes);
        let (lane, position, entry) = (input.u8().ok()?, input.u64().ok()?, input.bytes().ok()?);
        let (whole, rest) = bytes.split_at(input.position());
        Some((Self { lane, position, entry, whole }, rest))
    }

    /// `None` for a kind of entry that this build does not know.
    pub fn entry(&self) -> Result<Option<Entry<'a>>, Unreadable> {
        Ok((self.kind()? <= Entry::LAST_KIND).then(|| minicbor::decode(self.entry)).transpose()?)
    }

    /// The number of the entry's variant.
    pub fn kind(&self) -> Result<u32, Unreadable> {
        let mut start = minicbor::Decoder::new(self.entry);
        start.array()?;
        Ok(start.u32()?)
    }

    pub fn weight(&self) -> u64 {
        self.whole.len() as u64 + ENTRY_OVERHEAD
    }
}

/// All of a frame that comes before its entry.
struct Header {
    lane: u8,
    position: u64,
    length: usize,
}

impl Encode<()> for Header {
    fn encode<W: Write>(&self, output: &mut Encoder<W>, _: &mut ()) -> Result<(), encode::Error<W::Error>> {
        output.u8(self.lane)?.u64(self.position)?.bytes_len(self.length as u64)?.ok()
    }
}

/// Whole frames, one after another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log<B = Bytes>(B);

/// A log that is being added to.
pub type OpenLog = Log<Vec<u8>>;

impl<B: AsRef<[u8]>> Log<B> {
    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        std::iter::successors(Frame::split(self.bytes()), |(_, rest)| Frame::split(rest)).map(|(frame, _)| frame)
    }

    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>, Unreadable>> {
        self.frames().filter_map(|frame| frame.entry().transpose())
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_ref()
    }

    pub fn weight(&self) -> u64 {
        self.frames().map(|frame| frame.weight()).sum()
    }
}

impl Log {
    pub fn read(bytes: Bytes) -> Result<Self, Unreadable> {
        let log = Self(bytes);
        let is_whole = log.frames().map(|frame| frame.whole.len()).sum::<usize>() == log.0.len();
        is_whole.then_some(log).ok_or_else(|| Unreadable("an entry is cut short".into()))
    }

    pub fn of_page(page: &Page) -> Result<Self, Unreadable> {
        Self::read(format::open(&page.body)?)
    }

    /// The same frames in memory of their own, so that they keep no larger body alive.
    pub(super) fn copied(&self) -> Self {
        Self(Bytes::copy_from_slice(&self.0))
    }

    /// A log whose frames stand at the end of `body`, and take up `length` bytes of it.
    pub(super) fn at_end_of(body: &Bytes, length: usize) -> Self {
        Self(body.slice(body.len() - length..))
    }
}

impl OpenLog {
    pub fn with_room(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Returns the entry's weight.
    pub fn push(&mut self, position: u64, entry: &Entry) -> u64 {
        let start = self.0.len();
        format::append(&mut self.0, entry);
        // The entry's length is known only now, so the header is written after it and then moved to the front.
        let length = self.0.len() - start;
        format::append(&mut self.0, &Header { lane: entry.lane() as u8, position, length });
        self.0[start..].rotate_left(length);
        (self.0.len() - start) as u64 + ENTRY_OVERHEAD
    }

    pub fn push_frame(&mut self, frame: Frame) {
        self.0.extend_from_slice(frame.whole);
    }
}

/// Cuts frames into stretches, and each stretch into a page for each of its lanes.
pub fn paginate<'a>(frames: impl Iterator<Item = Frame<'a>>) -> Vec<Page> {
    let (mut pages, mut stretch, mut weight) = (Vec::new(), Vec::new(), 0);
    let mut frames = frames.peekable();
    while let Some(frame) = frames.next() {
        weight += frame.weight();
        stretch.push(frame);
        if weight >= STRETCH_WEIGHT || frames.peek().is_none() {
            pages.extend(pages_of_stretch(&mut stretch, frame.position + 1));
            (stretch, weight) = (Vec::new(), 0);
        }
    }
    pages
}

pub fn pages_of_stretch(frames: &mut [Frame], end: u64) -> Vec<Page> {
    frames.sort_by_key(|frame| frame.lane);
    let page = |frames: &[Frame]| {
        let room = frames.iter().map(|frame| frame.whole.len()).sum();
        let body = format::wrap(room, |body| frames.iter().for_each(|frame| body.extend_from_slice(frame.whole)));
        Page { end, lane: frames[0].lane, body }
    };
    frames.chunk_by(|a, b| a.lane == b.lane).map(page).collect()
}

/// Drops the last stretch from a read of `limit` pages that may have ended in the middle of it.
pub fn whole_stretches(mut pages: Vec<Page>, limit: usize) -> Vec<Page> {
    if let Some(last) = pages.get(limit - 1).map(|page| page.end) {
        pages.retain(|page| page.end < last);
    }
    pages
}
