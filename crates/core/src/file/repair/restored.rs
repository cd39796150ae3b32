//! A file as its parity says that it was written. Digests must still judge what is read from it.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use permafrost_format::layout::v2::FileId;
use permafrost_format::layout::v2::parity::{
    FoundParity, SealedFrame, Span, SpareIndex, digest_if_intact, find_parity, tail_of,
};
use permafrost_format::layout::{Description, Digest, Header};
use permafrost_format::read::{read_header, read_index};
use permafrost_format::{Error, ErrorExt, Result};

use super::Source;
use super::parts::{Candidate, PartReader};
use super::shards::Shards;
use crate::store::Budget;

/// How far back from its end a file is searched for parity.
#[derive(Clone, Copy)]
pub(in crate::file) struct Reach(pub u64);

impl Reach {
    pub(in crate::file) const WHOLE_FILE: Self = Self(u64::MAX);
}

pub(in crate::file) struct Restored {
    /// The damaged file, and then any other copies of it.
    copies: Vec<Source>,
    file_id: FileId,
    /// Ascending. Some may be missing, if both indexes are lost.
    spans: Vec<Span>,
    found_index: Option<Bytes>,
    tail: Option<Tail>,
    budget: Option<Arc<dyn Budget>>,
    /// Only the span that was last read is remembered, so memory does not grow with the file.
    current: RefCell<Option<Shards>>,
    remade_frames: RefCell<Vec<SealedFrame>>,
    bytes_repaired: Cell<u64>,
}

/// The index and the trailer.
struct Tail {
    start: u64,
    bytes: Bytes,
    /// Set if it holds the digest of a frame that had to be made again. That digest is right only
    /// if all the last span was.
    rests_on_last_span: bool,
}

/// Turns damage, and what cannot be read, into `None`.
pub(super) fn unless_lost<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_fault_of_file() || error.is_unreadable() => Ok(None),
        other => other.map(Some),
    }
}

/// A copy's own header, if that is intact.
pub(super) fn header_of(copy: &Source) -> Result<Option<Header>> {
    unless_lost(read_header(copy.size(), &|range| copy.read_or_zeros(range).map(Bytes::from)))
}

/// The last parity of a copy that starts before `end`.
pub(super) fn search(copy: &Source, end: u64, reach: Reach) -> Result<Option<FoundParity>> {
    let end = end.min(copy.size());
    let fetch = |range: Range<u64>| copy.read_or_zeros(range).map(Bytes::from);
    find_parity(end.saturating_sub(reach.0)..end, copy.size(), &fetch)
}

impl Restored {
    /// `None` if no parity is found. There is at least one copy, and all are of one archive.
    pub(in crate::file) fn open(
        copies: Vec<Source>,
        reach: Reach,
        budget: Option<Arc<dyn Budget>>,
    ) -> Result<Option<Self>> {
        let header = header_of(&copies[0])?;
        if header.as_ref().is_some_and(|header| header.parity_pct == 0) {
            return Ok(None);
        }
        // An intact header of another archive is not damage that parity should undo.
        let is_own = |found: &FoundParity| {
            !found.spans.is_empty()
                && header.as_ref().is_none_or(|header| header.identity() == found.file_id)
        };
        let mut finds = Vec::new();
        for copy in &copies {
            finds.extend(search(copy, u64::MAX, reach)?.filter(is_own));
        }
        let extent =
            |found: &FoundParity| (found.index.is_some(), found.spans.last().map(Span::end));
        let Some(FoundParity { file_id, spans, index }) = finds.into_iter().max_by_key(extent)
        else {
            return Ok(None);
        };
        let mut restored = Self {
            copies,
            file_id,
            spans,
            found_index: index,
            tail: None,
            budget,
            current: RefCell::default(),
            remade_frames: RefCell::default(),
            bytes_repaired: Cell::new(0),
        };
        restored.find_earlier_spans(reach)?;
        Ok(Some(restored))
    }

    /// Completes a lone span from the spare index, or else from the frames before it.
    fn find_earlier_spans(&mut self, reach: Reach) -> Result<()> {
        if self.spans[0].start > 0
            && let Some(spans) = self.with_spare_index(|spare| spare.spans())?
        {
            self.spans = spans;
        }
        while let Some(found) = search(&self.copies[0], self.spans[0].start, reach)? {
            let is_before = |span: &Span| span.frames_end() <= self.spans[0].start;
            if found.file_id != self.file_id || !found.spans.last().is_some_and(is_before) {
                break;
            }
            self.spans.splice(..0, found.spans);
        }
        Ok(())
    }

    fn with_spare_index<T>(&self, work: impl FnOnce(SpareIndex) -> Result<T>) -> Result<Option<T>> {
        let Some(range) = self.spans.last().and_then(SpareIndex::range_in) else {
            return Ok(None);
        };
        let frame = self.read(range.clone());
        unless_lost(
            frame.and_then(|frame| work(SpareIndex::open(&frame, range.start, &self.file_id)?)),
        )
    }

    /// Also restores the index and the trailer, if they can be.
    pub(in crate::file) fn with_tail(mut self) -> Result<Self> {
        let Some(last) = self.spans.last().copied() else {
            return Ok(self);
        };
        let mut rests_on_last_span = false;
        let index = match self.found_index.take() {
            Some(index) => Some(index.to_vec()),
            None => self.with_spare_index(|spare| {
                let mut digests = Vec::new();
                for (_, range) in last.frames() {
                    let stored = self.stored_digest(range.clone())?;
                    rests_on_last_span |= stored.is_none();
                    digests.push(
                        stored.map_or_else(|| self.remake(range).map(|frame| frame.digest), Ok)?,
                    );
                }
                Ok(spare.index_frame(&last, &digests))
            })?,
        };
        let bytes = index.map(tail_of).transpose()?.map(Bytes::from);
        let tail = bytes.map(|bytes| Tail { start: last.frames_end(), bytes, rests_on_last_span });
        // What follows the original end may be another file, and is not ours to drop.
        self.tail =
            tail.filter(|tail| tail.start + tail.bytes.len() as u64 >= self.copies[0].size());
        Ok(self)
    }

    fn stored_digest(&self, frame: Range<u64>) -> Result<Option<Digest>> {
        for copy in &self.copies {
            let stored = copy.read_or_zeros(frame.clone())?;
            if let Some(digest) = digest_if_intact(&stored, frame.start, &self.file_id) {
                return Ok(Some(digest));
            }
        }
        Ok(None)
    }

    /// Makes the checksums frame or parity frame at `range` again, from its span.
    pub(super) fn remake(&self, range: Range<u64>) -> Result<SealedFrame> {
        let misplaced = || Error::damaged("no span has a frame there");
        let span = self.span_before(range.start).ok_or_else(misplaced)?;
        let number =
            span.frames().iter().position(|(_, frame)| *frame == range).ok_or_else(misplaced)?;
        let mut frames = self.remade_frames.borrow_mut();
        if !frames.iter().any(|frame| frame.offset == range.start) {
            let pass = number.clamp(1, span.passes()) - 1;

            *frames = span.encode(&self.file_id, pass, &|range| self.read(range))?;
        }
        frames.iter().find(|frame| frame.offset == range.start).cloned().ok_or_else(misplaced)
    }

    /// The last span that starts at or before `offset`.
    fn span_before(&self, offset: u64) -> Option<Span> {
        self.spans[..self.spans.partition_point(|span| span.start <= offset)].last().copied()
    }

    /// The original size if the tail is restored, and else the present one.
    pub(in crate::file) fn size(&self) -> u64 {
        self.tail
            .as_ref()
            .map_or(self.copies[0].size(), |tail| tail.start + tail.bytes.len() as u64)
    }

    /// The bytes that parity has changed, in all the reads from spans so far.
    pub(in crate::file) fn bytes_repaired(&self) -> u64 {
        self.bytes_repaired.get()
    }

    /// Checksums frames and parity frames come as they are stored, because only `repair` needs them.
    pub(in crate::file) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let mut bytes = Vec::new();
        let mut start = range.start;
        while start < range.end {
            let piece = self.read_piece(start..range.end)?;
            start += piece.len() as u64;
            if bytes.is_empty() { bytes = piece } else { bytes.extend(piece) }
        }
        Ok(bytes.into())
    }

    /// As much of `range` as lies in one span, in the tail, or between those.
    fn read_piece(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let up_to = |end: u64| range.start..range.end.min(end);
        if let Some(tail) = self.tail.as_ref().filter(|tail| range.start >= tail.start) {
            let within = (range.start - tail.start) as usize..(range.end - tail.start) as usize;
            let bytes =
                tail.bytes.get(within).ok_or_else(|| Error::damaged("the file ends too early"))?;

            return Ok(bytes.to_vec());
        }
        match self.span_before(range.start) {
            Some(span) if range.start < span.end() => self.read_in(span, up_to(span.end())),
            Some(span) if range.start < span.frames_end() => {
                self.copies[0].read_or_zeros(up_to(span.frames_end()))
            }
            _ => {
                let next = self.spans.iter().find(|span| span.start > range.start);
                Ok(self.copies[0].read(up_to(next.map_or(u64::MAX, |span| span.start)))?.to_vec())
            }
        }
    }

    fn read_in(&self, span: Span, range: Range<u64>) -> Result<Vec<u8>> {
        let mut current = self.current.borrow_mut();
        let shards = match current.take().filter(|shards| shards.span == span) {
            Some(shards) => current.insert(shards),
            None => current.insert(Shards::open(span, &self.copies)?),
        };
        let (bytes, repaired) = shards.read(range, &self.copies, self.budget.as_deref())?;
        self.bytes_repaired.set(self.bytes_repaired.get() + repaired);
        Ok(bytes)
    }

    /// The restored header and index. Their digest is sure to be the original one.
    pub(in crate::file) fn describe(&self) -> Result<Description> {
        let fetch = |range: Range<u64>| self.read(range);
        let header = read_header(self.size(), &fetch)?;
        let mut description = read_index(&header, self.size(), &fetch)?;
        description.bytes_repaired =
            self.copies[0].bytes_unlike(0, &self.read(0..header.length)?)?;
        if let Some(tail) = &self.tail {
            description.bytes_repaired += self.copies[0].bytes_unlike(tail.start, &tail.bytes)?;
        }
        if let Some(last) = self.spans.last()
            && self.tail.as_ref().is_some_and(|tail| tail.rests_on_last_span)
        {
            let windowed = super::windowed(last.end(), &fetch);
            let candidates = [Candidate::Stored(&windowed)];
            let parts = PartReader {
                description: &description,
                size: self.size(),
                candidates: &candidates,
                workers: None,
            };
            parts.for_each(last.start..last.end(), &mut |_| Ok(()))?;
        }
        Ok(description)
    }
}
