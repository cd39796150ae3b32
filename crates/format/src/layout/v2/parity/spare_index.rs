//! The spare index: the start of the index's sealed part, stored where parity covers it.
//!
//! The index holds the digests of the parity frames, so parity cannot cover the index itself.

use std::ops::Range;

use serde::Deserialize;

use super::Span;
use crate::encoding::codec::zstd_decompress_bounded;
use crate::encoding::wire::Reader;
use crate::ensure_intact;
use crate::error::Result;
use crate::layout::v2::FileId;
use crate::layout::v2::frame::{FrameHead, HEAD_BYTES, INDEX, SPARE_INDEX, seal};
use crate::layout::v2::index::most_entries;
use crate::layout::{Digest, parse_json, put_trailer};
use crate::limits::MAX_INDEX_BYTES;

const LENGTH_BYTES: usize = 4;

/// The least length of a spare index frame that holds `copy`.
pub(in crate::layout::v2) fn spare_frame_bytes(copy: &[u8]) -> usize {
    HEAD_BYTES + LENGTH_BYTES + copy.len()
}

/// The sealed part of a spare index frame of `frame_bytes`.
pub(in crate::layout::v2) fn spare_payload(copy: &[u8], frame_bytes: usize) -> Vec<u8> {
    let mut payload = [&(copy.len() as u32).to_le_bytes(), copy].concat();
    payload.resize(frame_bytes - HEAD_BYTES, 0);
    payload
}

pub struct SpareIndex<'a> {
    head: FrameHead,
    copy: &'a [u8],
}

impl<'a> SpareIndex<'a> {
    /// Where the spare index is, if this is a file's last span.
    pub fn range_in(span: &Span) -> Option<Range<u64>> {
        let length = span.spare_index as usize;
        (1..=MAX_INDEX_BYTES).contains(&length).then(|| span.end() - length as u64..span.end())
    }

    pub fn open(frame: &'a [u8], offset: u64, file_id: &FileId) -> Result<Self> {
        let digest = FrameHead::parse(frame)?.digest;
        let (head, sealed) = FrameHead::open(frame, offset, file_id, &digest)?;
        ensure_intact!(head.kind == SPARE_INDEX, "it is no spare index");
        let mut reader = Reader::new(sealed);
        let length = u32::from_le_bytes(reader.array()?);
        Ok(Self { head, copy: reader.bytes(length as usize)? })
    }

    /// All the spans of the file.
    pub fn spans(&self) -> Result<Vec<Span>> {
        let spans = spans_in_index(self.copy, self.head.offset)?;
        let own_range = self.head.offset..self.head.end();
        ensure_intact!(
            spans.last().and_then(Self::range_in) == Some(own_range),
            "its spans are wrong"
        );
        Ok(spans)
    }

    /// The index frame, given the digests of the frames that follow the `last` span.
    pub fn index_frame(&self, last: &Span, digests: &[Digest]) -> Vec<u8> {
        let payload = [self.copy, &self.head.digest, digests.as_flattened()].concat();
        seal(INDEX, &self.head.file_id, last.frames_end(), &payload, 0).0
    }
}

/// An index frame with the trailer that follows it.
pub fn tail_of(mut index_frame: Vec<u8>) -> Result<Vec<u8>> {
    let head = FrameHead::parse(&index_frame)?;
    put_trailer(&mut index_frame, head.length.to_le_bytes(), &head.digest);
    Ok(index_frame)
}

/// The spans that the sealed part of an index at `offset` lists. This needs no header.
pub(super) fn spans_in_index(payload: &[u8], offset: u64) -> Result<Vec<Span>> {
    #[derive(Deserialize)]
    struct Spans {
        #[serde(default)]
        spans: Vec<Span>,
    }
    let json = zstd_decompress_bounded(Reader::new(payload).sized_bytes()?, MAX_INDEX_BYTES)?;
    let Spans { spans } = parse_json(&json, most_entries(offset))?;
    let mut start = 0;
    for span in &spans {
        ensure_intact!(span.is_valid() && span.start == start, "its spans are wrong");
        start = span.frames_end();
    }
    Ok(spans)
}
