//! Overwrites the parts of the database's pages that are not in use.
//!
//! `secure_delete` overwrites a row where it stands. But when SQLite rearranges a page, it leaves copies of rows in the room
//! that this frees, and release 0.1.0 overwrote nothing. `VACUUM` would clear both, but it stops all writes until it has
//! rewritten the file. The offsets here are those of <https://www.sqlite.org/fileformat2.html>.

use std::fs::File;
use std::io::{Error, Read, Result, Seek, SeekFrom, Write};
use std::ops::Range;

/// How much of the file one call goes through, and so how long writes wait.
const STRETCH_BYTES: u64 = 16 << 20;
/// The first page holds only the schema.
pub const FIRST_PAGE: u64 = 2;

/// Clears a stretch of pages, and returns the number of the next, if there is one.
///
/// The caller holds the write lock, the WAL is empty, and no cache will write an older copy of a page back.
pub fn clear(file: &File, page_bytes: u64, first: u64) -> Result<Option<u64>> {
    let mut pages = Pages { file, bytes: vec![0; page_bytes as usize], count: file.metadata()?.len() / page_bytes };
    let stretch = first..(first + STRETCH_BYTES / page_bytes).min(pages.count + 1);
    let header = pages.read(1)?;
    let (mut trunk, has_pointer_maps) = (number(header, 32, 4) as u64, number(header, 52, 4) != 0);
    if has_pointer_maps {
        return Err(Error::other("the database has `auto_vacuum` on, so only a VACUUM can clear it"));
    }
    // The free list. Each of its trunks names the next, and then pages that are wholly free.
    for _ in 0..pages.count {
        if trunk == 0 {
            break;
        }
        let page = pages.read(trunk)?;
        let (next, end) = (number(page, 0, 4) as u64, (8 + 4 * number(page, 4, 4)).min(page.len()));
        let free: Vec<_> = (8..end).step_by(4).map(|offset| number(page, offset, 4) as u64).collect();
        for (page, from) in
            free.into_iter().map(|page| (page, 0)).chain([(trunk, end)]).filter(|(page, _)| stretch.contains(page))
        {
            pages.clear(page, |bytes| Vec::from_iter(Some(from..bytes.len())))?;
        }
        trunk = next;
    }
    let count = pages.count;
    stretch.clone().try_for_each(|page| pages.clear(page, |bytes| unused_in_tree_page(bytes, count)))?;
    file.sync_data()?;
    Ok(Some(stretch.end).filter(|next| *next <= count))
}

/// Any other page begins with the number of a page, or with zero.
fn unused_in_tree_page(page: &[u8], pages: u64) -> Vec<Range<usize>> {
    let header = match page[0] {
        _ if number(page, 0, 4) as u64 <= pages => return Vec::new(),
        2 | 5 => 12,
        10 | 13 => 8,
        _ => return Vec::new(),
    };
    let content = Some(number(page, 5, 2)).filter(|start| *start > 0).unwrap_or(page.len());
    let gap = header + 2 * number(page, 3, 2)..content;
    // Each free block begins with the offset of the next, which is higher, and then with its own length.
    let next = |block: &usize| Some(number(page, *block, 2)).filter(|next| next > block);
    let blocks = std::iter::successors(Some(number(page, 1, 2)).filter(|first| *first >= content), next);
    blocks.map(|block| block + 4..block + number(page, block + 2, 2)).chain([gap]).collect()
}

/// A big-endian number, or zero if the page ends before it.
fn number(page: &[u8], offset: usize, length: usize) -> usize {
    page.get(offset..offset + length)
        .unwrap_or_default()
        .iter()
        .fold(0, |number, byte| number << 8 | usize::from(*byte))
}

struct Pages<'a> {
    file: &'a File,
    /// The page that was read last.
    bytes: Vec<u8>,
    count: u64,
}

impl Pages<'_> {
    fn seek(&mut self, page: u64, offset: usize) -> Result<u64> {
        self.file.seek(SeekFrom::Start((page - 1) * self.bytes.len() as u64 + offset as u64))
    }

    fn read(&mut self, page: u64) -> Result<&[u8]> {
        self.seek(page, 0)?;
        self.file.read_exact(&mut self.bytes)?;
        Ok(&self.bytes)
    }

    /// Writes only to the unused ranges, so that a write which is cut off damages nothing.
    fn clear(&mut self, page: u64, unused: impl FnOnce(&[u8]) -> Vec<Range<usize>>) -> Result<()> {
        for range in unused(self.read(page)?) {
            if self.bytes.get(range.clone()).is_some_and(|bytes| bytes.iter().any(|byte| *byte != 0)) {
                self.seek(page, range.start)?;
                self.file.write_all(&vec![0; range.len()])?;
            }
        }
        Ok(())
    }
}
