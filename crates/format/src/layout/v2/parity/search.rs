//! Finding the spans of a file whose header, index or trailer may be gone.

use std::ops::Range;

use bytes::Bytes;

use super::span::DESCRIPTOR_BYTES;
use super::spare_index::spans_in_index;
use super::{Span, SpareIndex};
use crate::ensure_intact;
use crate::error::Result;
use crate::layout::v2::FileId;
use crate::layout::v2::frame::{
    CHECKSUMS, FrameHead, HEAD_BYTES, INDEX, MARKER, PARITY, SPARE_INDEX,
};
use crate::layout::{Fetch, unless_damaged};
use crate::limits::MAX_INDEX_BYTES;

/// What is looked for is usually near the end, so the windows start small and double.
const FIRST_WINDOW_BYTES: u64 = 64 << 10;
const MOST_WINDOW_BYTES: u64 = 4 << 20;

pub struct FoundParity {
    pub file_id: FileId,
    /// All of them if an index or a spare index was found, and else one. None if that index says
    /// that the file has no parity.
    pub spans: Vec<Span>,
    /// The index frame, if that is what was found.
    pub index: Option<Bytes>,
}

/// The last frame that starts `within` and says where spans are, in a file of `size` bytes.
///
/// Only a frame at its own offset counts. That rules out an archive that is stored as a value, and
/// one that lost or added bytes have moved, whose shards no longer lie where they were.
pub fn find_parity(within: Range<u64>, size: u64, fetch: Fetch) -> Result<Option<FoundParity>> {
    // A file has an index and a spare. Trying more would let false ones take any amount of time.
    let mut indexes_left = 2;
    let (mut end, mut window_bytes) = (within.end, FIRST_WINDOW_BYTES);
    while end > within.start {
        let start = end.saturating_sub(window_bytes).max(within.start);
        let window = fetch(start..size.min(end + (HEAD_BYTES + DESCRIPTOR_BYTES) as u64))?;
        for place in memchr::memmem::rfind_iter(&window, MARKER) {
            let (offset, bytes) = (start + place as u64, &window[place..]);
            let head = FrameHead::parse(bytes).ok();
            let Some(head) = head.filter(|head| head.offset == offset && offset < end) else {
                continue;
            };
            let found =
                match head.kind {
                    CHECKSUMS | PARITY => Span::described_by(&head, bytes).map(|span| {
                        FoundParity { file_id: head.file_id, spans: vec![span], index: None }
                    }),
                    INDEX | SPARE_INDEX
                        if indexes_left > 0
                            && head.end() <= size
                            && head.length as usize <= MAX_INDEX_BYTES =>
                    {
                        indexes_left -= 1;
                        from_index(&head, fetch(offset..head.end())?)
                    }
                    _ => continue,
                };
            if let Some(found) = unless_damaged(found)? {
                return Ok(Some(found));
            }
        }
        (end, window_bytes) = (start, (2 * window_bytes).min(MOST_WINDOW_BYTES));
    }
    Ok(None)
}

fn from_index(head: &FrameHead, frame: Bytes) -> Result<FoundParity> {
    let file_id = head.file_id;
    if head.kind == SPARE_INDEX {
        let spans = SpareIndex::open(&frame, head.offset, &file_id)?.spans()?;
        return Ok(FoundParity { file_id, spans, index: None });
    }
    let (_, payload) = FrameHead::open(&frame, head.offset, &file_id, &head.digest)?;
    let spans = spans_in_index(payload, head.offset)?;
    ensure_intact!(
        spans.last().is_none_or(|last| last.frames_end() == head.offset),
        "its spans are wrong"
    );
    Ok(FoundParity { file_id, spans, index: Some(frame) })
}
