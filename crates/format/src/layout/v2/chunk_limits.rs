//! The limits on a chunk, checked by reader and writer before anything is made room for.

use arrow::datatypes::Schema;

use crate::encoding::{BlockHead, check_references, reserved_row_bytes};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::ChunkInfo;
use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS, MAX_STORED_CHUNK_BYTES};

/// The most rows in a chunk of one schema.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowLimit(usize);

impl RowLimit {
    pub(super) fn of(schema: &Schema) -> Self {
        let widths = schema.fields().iter().map(|field| reserved_row_bytes(field.data_type()));
        Self(widths.map(|width| MAX_CHUNK_BYTES / width).fold(MAX_CHUNK_ROWS, usize::min))
    }

    pub(super) fn check(self, rows: usize) -> Result<()> {
        if rows > self.0 {
            return Err(Error::limit("the number of rows in a chunk of these types", self.0));
        }
        Ok(())
    }
}

pub(super) fn check_blocks<'a>(
    rows: usize,
    heads: impl Iterator<Item = &'a BlockHead>,
) -> Result<()> {
    let heads = Vec::from_iter(heads);
    if heads.iter().map(|head| head.decoded_bytes as u64).sum::<u64>() > MAX_CHUNK_BYTES as u64 {
        return Err(Error::limit("the decoded size of a chunk", "256 MiB"));
    }
    check_references(rows, heads.len(), |column| &heads[column].references)
}

pub(super) fn check_chunk(chunk: &ChunkInfo, row_limit: RowLimit) -> Result<()> {
    ensure_intact!(chunk.rows > 0, "a chunk has no rows");
    row_limit.check(chunk.rows)?;
    check_blocks(chunk.rows, chunk.blocks.iter().map(|block| &block.head))?;
    if chunk.frame.end - chunk.frame.start > MAX_STORED_CHUNK_BYTES as u64 {
        return Err(Error::limit("the stored size of a chunk", "512 MiB"));
    }
    Ok(())
}
