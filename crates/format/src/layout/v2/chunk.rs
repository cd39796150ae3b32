//! Chunk frames: a directory, then one block for each column.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::FilterPredicate;
use bytes::Bytes;
use rayon::prelude::*;

use super::FileId;
use super::chunk_limits::{RowLimit, check_blocks};
use super::frame::{CHUNK, FrameHead, HEAD_BYTES};
use crate::encoding::wire::Reader;
use crate::encoding::{
    Block, BlockHead, ChunkDecoder, Coded, Column, Compression, Plan, encode_block, trips_arrow,
};
use crate::encryption::{FileKeys, Part};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::bounds::Bounds;
use crate::layout::{
    ChunkColumns, ChunkInfo, Digest, DigestCheck, Fetch, Header, check_digest, sha256, sum_of,
};
use crate::limits::MAX_CHUNK_ROWS;
use crate::spelling::EncodedSpelling;

/// A directory's ordinal, first row and rows.
const DIRECTORY_BYTES: usize = 4 + 8 + 4;
/// A block's length and digest.
const DIRECTORY_ENTRY_BYTES: usize = 4 + 32;

/// The bytes of a frame before its first block.
pub(super) fn blocks_offset(columns: usize) -> u64 {
    (HEAD_BYTES + DIRECTORY_BYTES + columns * DIRECTORY_ENTRY_BYTES) as u64
}

pub(in crate::layout) fn directory_range(chunk: &ChunkInfo) -> Range<u64> {
    chunk.frame.start..chunk.frame.start + blocks_offset(chunk.blocks.len())
}

pub(super) fn block_part(ordinal: usize, first_row: u64, rows: usize, column: usize) -> Part {
    Part::Block { chunk: ordinal as u32, column: column as u32, first_row, rows: rows as u32 }
}

#[derive(Debug)]
pub(super) struct Directory {
    pub ordinal: u32,
    pub first_row: u64,
    pub rows: u32,
    /// The length and digest of each block.
    pub blocks: Vec<(u32, Digest)>,
}

impl Directory {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [
            &self.ordinal.to_le_bytes()[..],
            &self.first_row.to_le_bytes(),
            &self.rows.to_le_bytes(),
        ]
        .concat();
        for (length, digest) in &self.blocks {
            bytes.extend_from_slice(&length.to_le_bytes());
            bytes.extend_from_slice(digest);
        }
        bytes
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let ordinal = u32::from_le_bytes(reader.array()?);
        let first_row = u64::from_le_bytes(reader.array()?);
        let rows = u32::from_le_bytes(reader.array()?);
        let mut blocks = Vec::new();
        while !reader.rest().is_empty() {
            blocks.push((u32::from_le_bytes(reader.array()?), reader.array()?));
        }
        Ok(Self { ordinal, first_row, rows, blocks })
    }

    /// Verifies a directory, and that it says what the index says.
    fn open(file_id: &FileId, ordinal: usize, chunk: &ChunkInfo, bytes: &[u8]) -> Result<Self> {
        let (head, sealed) = FrameHead::open(bytes, chunk.frame.start, file_id, &chunk.digest)?;
        let directory = Self::parse(sealed)?;
        let lengths = directory.blocks.iter().map(|&(length, _)| length);
        ensure_intact!(
            (head.kind, head.end(), directory.ordinal as usize)
                == (CHUNK, chunk.frame.end, ordinal)
                && (directory.first_row, directory.rows as usize) == (chunk.first_row, chunk.rows)
                && lengths.eq(chunk.blocks.iter().map(|block| block.length)),
            "its directory disagrees with the index"
        );
        Ok(directory)
    }
}

pub(in crate::layout) fn chunk_checks(
    file_id: &FileId,
    ordinal: usize,
    chunk: &ChunkInfo,
    head: &[u8],
) -> Result<Vec<DigestCheck>> {
    let blocks =
        Directory::open(file_id, ordinal, chunk, head)?.blocks.into_iter().zip(&chunk.blocks);
    let check =
        |(column, ((_, digest), block)): (usize, ((u32, Digest), &crate::layout::BlockInfo))| {
            DigestCheck { range: block.range(), digest, column: Some(column) }
        };
    Ok(blocks.enumerate().map(check).collect())
}

impl<F: FnMut(usize) -> Result<Bytes>> ChunkColumns for ChunkDecoder<'_, F> {
    fn column(&mut self, column: usize, rows: Option<&FilterPredicate>) -> Result<ArrayRef> {
        ChunkDecoder::column(self, column, rows)
    }

    fn hold(&mut self, column: usize) -> Result<Option<Coded>> {
        ChunkDecoder::hold(self, column)
    }
}

pub(in crate::layout) fn open_chunk<'a>(
    header: &'a Header,
    file_id: &FileId,
    ordinal: usize,
    chunk: &'a ChunkInfo,
    columns: &[usize],
    verify: bool,
    fetch: Fetch<'a>,
) -> Result<Box<dyn ChunkColumns + 'a>> {
    let open_directory =
        || Directory::open(file_id, ordinal, chunk, &fetch(directory_range(chunk))?);
    let directory = verify.then(open_directory).transpose()?;
    let block_of = move |column: usize| {
        let block = &chunk.blocks[column];
        let bytes = fetch(block.range())?;
        let check =
            |directory: &Directory| check_digest(sha256(&[&bytes]), &directory.blocks[column].1);
        let check_digest = || directory.as_ref().map_or(Ok(()), check);
        let bytes = match header.keys() {
            None => check_digest().map(|()| bytes.clone())?,
            // GCM notices all that the digest would, which only tells damage from forgery.
            Some(keys) => keys
                .decrypt(block_part(ordinal, chunk.first_row, chunk.rows, column), &bytes)
                .or_else(|forged| check_digest().and(Err(forged)))?
                .into(),
        };
        ensure_intact!(
            BlockHead::read(&mut Reader::new(&bytes))? == block.head,
            "its block disagrees with the index"
        );
        Ok(bytes)
    };
    let needed = chunk.with_references(columns).into_iter();
    let referenced = needed.flat_map(|column| chunk.references(column).iter().copied());
    let decoder = ChunkDecoder::new(header.schema.fields(), chunk.rows, referenced, block_of);
    Ok(Box::new(decoder.expecting(columns)))
}

/// A chunk's blocks, which do not depend on where in a file they will stand.
#[derive(Debug)]
pub struct EncodedChunk {
    pub(super) rows: usize,
    pub(super) blocks: Vec<EncodedBlock>,
    /// Each column that gets a Bloom filter, with the hashes of its values.
    pub hashes: Vec<(usize, Vec<u64>)>,
    /// That of its rows, if any has one.
    pub spelling: Option<EncodedSpelling>,
}

#[derive(Debug)]
pub(super) struct EncodedBlock {
    pub block: Block,
    pub digest: Digest,
    pub bounds: Bounds,
    pub null_count: usize,
    pub sum: Option<i128>,
}

impl EncodedChunk {
    /// The length of its frame, and about that of its spelling.
    pub(super) fn frame_bytes(&self) -> u64 {
        let blocks = self.blocks.iter().map(|encoded| encoded.block.bytes.len() as u64);
        let spelling = self.spelling.as_ref().map_or(0, |spelling| spelling.bytes.len() as u64);
        blocks_offset(self.blocks.len()) + blocks.sum::<u64>() + spelling
    }

    /// Encodes `columns`, which were prepared from `batch`, in parallel.
    pub fn new(
        batch: &RecordBatch,
        columns: &[Column],
        plan: &Plan,
        compression: Compression,
        read_back: bool,
    ) -> Result<Self> {
        RowLimit::of(batch.schema_ref()).check(batch.num_rows())?;
        let encode = |index: usize| {
            let block = encode_block(columns, index, plan, compression)?;
            // Whatever the option says: only decoding counts the items in lists, or shows that
            // Arrow has mishandled a type.
            let is_doubtful = block.head.decoded_bytes > 8 * MAX_CHUNK_ROWS
                || trips_arrow(batch.column(index).data_type());
            if read_back || is_doubtful {
                block.read_back(columns, index)?;
            }
            Ok(EncodedBlock {
                digest: sha256(&[&block.bytes]),
                bounds: Bounds::of(columns[index].distinct_or_all()),
                null_count: batch.column(index).logical_null_count(),
                sum: sum_of(batch.column(index)),
                block,
            })
        };
        let named = |index: usize| {
            encode(index)
                .map_err(|error: Error| error.in_column(batch.schema_ref().field(index).name()))
        };
        let blocks: Vec<EncodedBlock> =
            (0..columns.len()).into_par_iter().with_max_len(1).map(named).collect::<Result<_>>()?;
        check_blocks(batch.num_rows(), blocks.iter().map(|encoded| &encoded.block.head))?;
        // Read-back takes a referenced lane from memory, so it would not miss one.
        let mut referenced = blocks.iter().flat_map(|encoded| &encoded.block.head.references);
        if referenced.any(|&column| blocks[column].block.drops_lane) {
            return Err(Error::internal("a block refers to a lane that is not stored"));
        }
        Ok(Self { rows: batch.num_rows(), blocks, hashes: Vec::new(), spelling: None })
    }

    pub(super) fn encrypt(
        &mut self,
        keys: &FileKeys,
        ordinal: usize,
        first_row: u64,
    ) -> Result<()> {
        for (column, EncodedBlock { block, digest, .. }) in self.blocks.iter_mut().enumerate() {
            let part = block_part(ordinal, first_row, self.rows, column);
            block.bytes = keys.encrypt(part, &block.bytes)?;
            *digest = sha256(&[&block.bytes]);
        }
        Ok(())
    }
}
