//! The writer's part in parity: ending spans, and leaving room for the frames that follow them.
//!
//! Those frames are made elsewhere, because that takes the span's bytes again.

use super::Framer;
use crate::error::Result;
use crate::layout::Digest;
use crate::layout::v2::frame::{SPARE_INDEX, seal};
use crate::layout::v2::parity::{Span, spare_frame_bytes, spare_payload};
use crate::layout::v2::{EncodedChunk, FileId};

/// Other numbers in the index compress to another length, but seldom by more than this.
const SPARE_INDEX_SLACK: usize = 16;

/// The index's JSON and its first digests, as the spare index holds them.
#[derive(Debug)]
pub(super) struct FixedIndex {
    bytes: Vec<u8>,
    digests: usize,
}

impl FixedIndex {
    pub(super) fn payload(&self, all_digests: &[Digest]) -> Vec<u8> {
        [&self.bytes, all_digests[self.digests..].as_flattened()].concat()
    }
}

impl Framer {
    pub fn file_id(&self) -> FileId {
        self.file_id
    }

    /// Ends the current span if `chunk` would take it past `limit`. Its frames must then be
    /// written, and their digests added, before the chunk.
    pub fn end_span_before(&mut self, chunk: &EncodedChunk, limit: u64) -> Option<Span> {
        let start = self.span_start();
        let has_chunks = self.offset > start.max(self.header.length);
        let is_due = has_chunks && self.offset - start + chunk.frame_bytes() > limit;
        (is_due && self.header.parity_pct > 0).then(|| self.end_span(0))
    }

    /// To be called for each frame that follows a span, in order.
    pub fn add_parity_digest(&mut self, digest: Digest) {
        self.index.digests.push(digest);
    }

    /// Returns the spare index, and the span that it ends.
    ///
    /// The index lists the spare's length, and the frames whose lengths follow from that. So a
    /// length is tried, and raised until the index fits it.
    pub(super) fn end_last_span(&mut self) -> Result<(Vec<u8>, Span)> {
        let (offset, frames) = (self.offset, self.index.frame_kinds.len());
        let mut length = 0;
        loop {
            self.list_frame(SPARE_INDEX, length as u64);
            let span = self.end_span(length as u32);
            let copy = self.index.to_payload(&self.header)?;
            if spare_frame_bytes(&copy) <= length {
                let payload = spare_payload(&copy, length);
                let (frame, digest) = seal(SPARE_INDEX, &self.file_id, offset, &payload, 0);
                self.fixed_index =
                    Some(FixedIndex { bytes: copy, digests: self.index.digests.len() });
                self.index.digests.push(digest);
                return Ok((frame, span));
            }
            length = spare_frame_bytes(&copy) + SPARE_INDEX_SLACK;
            self.offset = offset;
            self.index.frame_kinds.truncate(frames);
            self.index.frame_lengths.truncate(frames);
            self.index.spans.pop();
        }
    }

    fn end_span(&mut self, spare_index: u32) -> Span {
        let span = Span::new(self.span_start()..self.offset, self.header.parity_pct, spare_index);
        self.index.spans.push(span);
        for (kind, range) in span.frames() {
            self.list_frame(kind, range.end - range.start);
        }
        span
    }

    fn span_start(&self) -> u64 {
        self.index.spans.last().map_or(0, Span::frames_end)
    }

    fn list_frame(&mut self, kind: u8, length: u64) {
        self.offset += length;
        self.index.frame_kinds.push(kind);
        self.index.frame_lengths.push(length as u32);
    }
}
