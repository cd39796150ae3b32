//! Making the frames that follow a span. Each starts with a descriptor of the span.

use super::field::{add_multiple, weight};
use super::span::{CHECKSUM_BYTES, DESCRIPTOR_BYTES, Span};
use crate::encoding::wire::Reader;
use crate::ensure_intact;
use crate::error::Result;
use crate::layout::v2::FileId;
use crate::layout::v2::frame::{FrameHead, HEAD_BYTES, seal};
use crate::layout::{Digest, Fetch};

/// The shards that are fetched at a time: few enough to stay in the processor's cache.
const FETCHED_SHARDS: usize = 64;

#[derive(Clone, Debug)]
pub struct SealedFrame {
    pub offset: u64,
    pub bytes: Vec<u8>,
    pub digest: Digest,
}

pub fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// The digest of `bytes` if they are an intact frame of this file that belongs at `offset`.
pub fn digest_if_intact(bytes: &[u8], offset: u64, file_id: &FileId) -> Option<Digest> {
    let digest = FrameHead::parse(bytes).ok()?.digest;
    FrameHead::open(bytes, offset, file_id, &digest).ok().map(|_| digest)
}

impl Span {
    /// The parity frame of one pass, with the checksums frame before the first and after the last.
    pub fn encode(&self, file_id: &FileId, pass: usize, fetch: Fetch) -> Result<Vec<SealedFrame>> {
        let (checksums, parity) = self.checksums_and_parity(pass, file_id, fetch)?;
        let frames = self.frames();
        let frame = |number: usize, sealed: &[u8]| {
            let (kind, range) = &frames[number];
            let (bytes, digest) = seal(*kind, file_id, range.start, sealed, 0);
            SealedFrame { offset: range.start, bytes, digest }
        };
        let mut made = Vec::new();
        if pass == 0 {
            made.push(frame(0, &checksums));
        }
        made.push(frame(1 + pass, &parity));
        if pass + 1 == self.passes() {
            made.push(frame(2 + pass, &checksums));
        }
        Ok(made)
    }

    /// Roughly the memory that [`Self::encode`] takes.
    pub fn encoding_bytes(&self) -> usize {
        2 * self.rows_of_pass(0).len() * self.row_bytes() + FETCHED_SHARDS * self.shard_bytes()
    }

    /// The sealed parts of a checksums frame and of one parity frame.
    fn checksums_and_parity(
        &self,
        pass: usize,
        file_id: &FileId,
        fetch: Fetch,
    ) -> Result<(Vec<u8>, Vec<u8>)> {
        let rows = self.rows_of_pass(pass);
        let mut checksums = self.descriptor(file_id);
        let mut sealed = self.descriptor(file_id);
        sealed.resize(DESCRIPTOR_BYTES + rows.len() * self.row_bytes(), 0);
        let parity = &mut sealed[DESCRIPTOR_BYTES..];
        for first in (0..self.data_shards()).step_by(FETCHED_SHARDS) {
            let fetched = fetch(self.range_of(first..first + FETCHED_SHARDS))?;
            for (shard, bytes) in (first..).zip(fetched.chunks(self.shard_bytes())) {
                checksums.extend(checksum(bytes));
                let (stripe, column) = self.stripe_and_column(shard);
                let place = self.place_in_row(stripe);
                for (row, sums) in rows.clone().zip(parity.chunks_mut(self.row_bytes())) {
                    add_multiple(&mut sums[place..], weight(row, column), bytes);
                }
            }
        }
        for stored in parity.chunks_mut(self.shard_bytes() + CHECKSUM_BYTES) {
            let (shard, after) = stored.split_at_mut(self.shard_bytes());
            after.copy_from_slice(&checksum(shard));
        }
        Ok((checksums, sealed))
    }

    /// It has a checksum of its own, so that it can be used when the rest of its frame is damaged.
    fn descriptor(&self, file_id: &FileId) -> Vec<u8> {
        let mut bytes = self.start.to_le_bytes().to_vec();
        for number in [self.length, self.shard, self.stripes, self.rows, self.spare_index] {
            bytes.extend(number.to_le_bytes());
        }
        bytes.extend(checksum(&[file_id.as_slice(), &bytes].concat()));
        bytes
    }

    /// The span that a frame describes, of which `start` is at least the head and the descriptor.
    pub(super) fn described_by(head: &FrameHead, start: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(start);
        reader.bytes(HEAD_BYTES)?;
        let stored = reader.bytes(DESCRIPTOR_BYTES)?;
        let mut reader = Reader::new(stored);
        let span = Self {
            start: u64::from_le_bytes(reader.array()?),
            length: u32::from_le_bytes(reader.array()?),
            shard: u32::from_le_bytes(reader.array()?),
            stripes: u32::from_le_bytes(reader.array()?),
            rows: u32::from_le_bytes(reader.array()?),
            spare_index: u32::from_le_bytes(reader.array()?),
        };
        ensure_intact!(
            span.descriptor(&head.file_id) == stored
                && span.is_valid()
                && span.frames().iter().any(|(_, frame)| frame.start == head.offset),
            "its descriptor is wrong"
        );
        Ok(span)
    }
}
