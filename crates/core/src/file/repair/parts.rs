//! Taking each part of a file from wherever it matches its SHA-256.
//!
//! The parts are the header, each chunk's head and blocks, each other frame, and the index with
//! the trailer. Together they are every byte, so a file that is made of them is the original.

use std::ops::Range;

use bytes::Bytes;
use permafrost_format::layout::{
    Description, Digest, Fetch, OtherFrame, Parsed, parse_index, sha256, v2,
};
use permafrost_format::{Error, ErrorExt, Layer, Result};
use rayon::prelude::*;

use super::Restored;
use super::restored::unless_lost;
use crate::store::Workers;

/// The parts that are hashed together, on several threads.
const BATCH_BYTES: u64 = 8 << 20;

/// Somewhere that a part may be intact.
pub(super) enum Candidate<'a> {
    Stored(Fetch<'a>),
    Restored(&'a Restored),
}

pub(super) struct PartReader<'a> {
    pub description: &'a Description,
    /// Of the original.
    pub size: u64,
    /// In the order in which they are tried. There is at least one.
    pub candidates: &'a [Candidate<'a>],
    pub workers: Option<&'a Workers>,
}

/// A part that has passed its check.
pub(super) struct Part {
    pub offset: u64,
    pub bytes: Bytes,
    /// Whether the first candidate had it.
    pub is_from_first: bool,
    /// Whether no other archive can have these bytes here. Two may well share a block.
    pub is_distinctive: bool,
}

#[derive(Clone, Copy)]
enum Check<'a> {
    Header,
    ChunkHead(usize),
    ChunkBody { chunk: usize, digest: Digest },
    Frame(&'a OtherFrame),
    Tail,
}

/// A part as the first candidate has it, if it does.
struct Unchecked<'a> {
    range: Range<u64>,
    check: Check<'a>,
    bytes: Option<Bytes>,
}

type Visitor<'a> = &'a mut dyn FnMut(Part) -> Result<()>;

impl<'a> PartReader<'a> {
    /// Visits the parts that start `within`, in order. Fails at one that no candidate has intact.
    pub(super) fn for_each(&self, within: Range<u64>, visit: Visitor) -> Result<()> {
        let mut batch: Vec<Unchecked> = Vec::new();
        for (range, check) in
            self.outline().into_iter().filter(|(range, _)| within.contains(&range.start))
        {
            let first = self.fetch_first(range.clone(), check)?;

            if let Check::ChunkHead(chunk) = check {
                // Only a sound head says what the rest of its chunk must be.
                let is_intact = first.is_intact(self.description, self.size);
                let head = self.settle(&first, is_intact)?;
                let info = &self.description.chunks[chunk];
                let rest = self.description.header.chunk_checks(chunk, info, &head.bytes)?;
                batch.push(first);
                for part in rest {
                    batch.push(self.fetch_first(
                        part.range,
                        Check::ChunkBody { chunk, digest: part.digest },
                    )?);
                }
            } else {
                batch.push(first);
            }
            if batch.last().is_some_and(|last| last.range.end - batch[0].range.start >= BATCH_BYTES)
            {
                self.finish(std::mem::take(&mut batch), visit)?;
            }
        }
        self.finish(batch, visit)
    }

    /// The parts in order, with each chunk's head standing for the chunk.
    fn outline(&self) -> Vec<(Range<u64>, Check<'a>)> {
        let Description { header, chunks, other_frames, .. } = self.description;
        let chunk_ends = chunks.iter().map(|chunk| chunk.frame.end);
        let frame_ends = other_frames.iter().map(|frame| frame.range.end);
        let tail_start = chunk_ends.chain(frame_ends).max().unwrap_or(header.length);
        let mut parts =
            vec![(0..header.length, Check::Header), (tail_start..self.size, Check::Tail)];
        let heads = chunks.iter().map(|chunk| header.chunk_head(chunk));
        parts.extend(heads.enumerate().map(|(chunk, head)| (head, Check::ChunkHead(chunk))));
        parts.extend(other_frames.iter().map(|frame| (frame.range.clone(), Check::Frame(frame))));
        parts.sort_by_key(|(range, _)| range.start);
        parts
    }

    fn fetch_first(&self, range: Range<u64>, check: Check<'a>) -> Result<Unchecked<'a>> {
        let bytes = match self.candidates[0] {
            Candidate::Stored(fetch) => fetch(range.clone()),
            Candidate::Restored(restored) => restored.read(range.clone()),
        };
        Ok(Unchecked { bytes: unless_lost(bytes)?, range, check })
    }

    fn finish(&self, batch: Vec<Unchecked>, visit: Visitor) -> Result<()> {
        let (description, size) = (self.description, self.size);
        let is_intact = |part: &Unchecked| part.is_intact(description, size);
        let verdicts: Vec<bool> = match self.workers {
            Some(workers) => workers.install(|| batch.par_iter().map(is_intact).collect()),
            None => batch.iter().map(is_intact).collect(),
        };
        batch
            .iter()
            .zip(verdicts)
            .try_for_each(|(part, is_intact)| visit(self.settle(part, is_intact)?))
    }

    /// The part as the first candidate has it if that `is_intact`, and else from another.
    fn settle(&self, first: &Unchecked, is_intact: bool) -> Result<Part> {
        let Unchecked { range, check, .. } = first;
        let is_distinctive = match check {
            Check::ChunkHead(chunk) => !self.description.chunks[*chunk].blocks.is_empty(),
            Check::ChunkBody { chunk, .. } => self.description.chunks[*chunk].blocks.is_empty(),
            Check::Header | Check::Frame(_) | Check::Tail => true,
        };
        let part = |bytes: Bytes| Part {
            offset: range.start,
            bytes,
            is_from_first: is_intact,
            is_distinctive,
        };
        if let Some(bytes) = first.bytes.clone().filter(|_| is_intact) {
            return Ok(part(bytes));
        }
        let passing = |bytes: Result<Bytes>| {
            let other =
                Unchecked { range: range.clone(), check: *check, bytes: unless_lost(bytes)? };
            let is_intact = other.is_intact(self.description, self.size);
            Ok::<_, Error>(other.bytes.filter(|_| is_intact))
        };
        for candidate in &self.candidates[1..] {
            let found = match candidate {
                Candidate::Stored(fetch) => passing(fetch(range.clone()))?,
                Candidate::Restored(restored) => match passing(restored.read(range.clone()))? {
                    None if matches!(check, Check::Frame(_)) => {
                        passing(restored.remake(range.clone()).map(|frame| frame.bytes.into()))?
                    }
                    found => found,
                },
            };
            if let Some(bytes) = found {
                return Ok(part(bytes));
            }
        }
        Err(Error::damaged("its damage is beyond repair").in_layer(check.layer()))
    }
}

impl Check<'_> {
    fn layer(self) -> Layer {
        match self {
            Self::Header => Layer::Header,
            Self::ChunkHead(chunk) | Self::ChunkBody { chunk, .. } => Layer::Chunk(chunk),
            Self::Frame(_) => Layer::Frame,
            Self::Tail => Layer::Index,
        }
    }
}

impl Unchecked<'_> {
    fn is_intact(&self, description: &Description, size: u64) -> bool {
        let Some(bytes) = &self.bytes else {
            return false;
        };
        let header = &description.header;
        match self.check {
            Check::Header => bytes.split_last_chunk().is_some_and(|(body, digest)| {
                *digest == header.digest && sha256(&[body]) == *digest
            }),
            Check::ChunkHead(chunk) => {
                header.chunk_checks(chunk, &description.chunks[chunk], bytes).is_ok()
            }
            Check::ChunkBody { digest, .. } => sha256(&[bytes]) == digest,
            Check::Frame(frame) => v2::check_other_frame(description, frame, bytes).is_ok(),
            Check::Tail => matches!(
                parse_index(header, bytes, size),
                Ok(Parsed::Done(parsed)) if parsed.digest == description.digest
            ),
        }
    }
}
