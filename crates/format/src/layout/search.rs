//! Searching a damaged file for its chunks, when its index is lost.

use std::ops::{ControlFlow, Range};

use super::{ChunkInfo, Fetch};
use crate::error::{ErrorExt, Result};

/// The bytes that are searched at a time.
const WINDOW: u64 = 4 << 20;
/// A search may hash this many times the file's size in vain, and at least [`LEAST_HASH_LIMIT`].
const HASH_LIMIT_PER_BYTE: u64 = 64;
const LEAST_HASH_LIMIT: u64 = 64 << 20;

/// A chunk that a search has come upon. Its blocks may yet be damaged.
pub struct FoundChunk {
    pub ordinal: usize,
    /// With the offsets at which it was written.
    pub info: ChunkInfo,
    /// Where its frame starts now, after any bytes were lost or added before it.
    pub offset: u64,
    /// Unset in format 1, where only the index knows.
    pub knows_first_row: bool,
    /// Set if it does not know its first row, but is known to be the last chunk.
    pub is_last: bool,
}

/// Is offered each chunk that is found, and says whether it was intact.
pub type ChunkVisitor<'a> = &'a mut dyn FnMut(FoundChunk) -> Result<bool>;

impl FoundChunk {
    /// Where its frame is now.
    pub fn place(&self) -> Range<u64> {
        self.offset..self.offset + (self.info.frame.end - self.info.frame.start)
    }
}

/// Turns damage into `None`. A failing disk or a missing key is no reason to give rows up.
pub fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_fault_of_file() => Ok(None),
        other => other.map(Some),
    }
}

/// The bytes that a search may still hash for what turns out not to be a frame. Without an end to
/// them, a file full of false starts would take time that grows with the square of its size.
pub(super) struct HashLimit {
    left: u64,
    half: u64,
}

impl HashLimit {
    pub(super) fn new(file_bytes: u64) -> Self {
        let left = file_bytes.saturating_mul(HASH_LIMIT_PER_BYTE).max(LEAST_HASH_LIMIT);
        Self { left, half: left / 2 }
    }

    pub(super) fn is_half_spent(&self) -> bool {
        self.left < self.half
    }

    /// Tells a search that has hashed `bytes` in vain at `offset` how to go on.
    pub(super) fn spend(&mut self, bytes: u64, offset: u64) -> ControlFlow<(), u64> {
        self.left = self.left.saturating_sub(bytes);
        if self.left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(offset + 1) }
    }
}

/// Offers `visit` each place from `start` on that `find` picks in a window of the file, with at
/// least `lookahead` bytes from there. `visit` continues from the offset that it returns.
pub(super) fn search(
    within: Range<u64>,
    lookahead: usize,
    fetch: Fetch,
    find: impl Fn(&[u8]) -> Option<usize>,
    mut visit: impl FnMut(u64, &[u8]) -> Result<ControlFlow<(), u64>>,
) -> Result<()> {
    let mut position = within.start;
    while position + lookahead as u64 <= within.end {
        let start = position;
        let window = fetch(start..within.end.min(start + WINDOW))?;
        let last = start + (window.len() - lookahead) as u64;
        while position <= last {
            let found =
                find(&window[(position - start) as usize..]).map(|skip| position + skip as u64);
            position = match found.filter(|&offset| offset <= last) {
                None => last + 1,
                Some(offset) => match visit(offset, &window[(offset - start) as usize..])? {
                    ControlFlow::Continue(next) => next,
                    ControlFlow::Break(()) => return Ok(()),
                },
            };
        }
    }
    Ok(())
}
