//! Taking a chunk to another file without decoding it.

use bytes::Bytes;

use super::chunk::{EncodedBlock, EncodedChunk};
use super::index::Index;
use crate::encoding::Block;
use crate::error::Result;
use crate::format::{ChunkInfo, Description, Digest};

/// A file's index with its bounds as they are spelt, which a [`Description`] has only parsed.
pub struct StoredIndex(Index);

impl StoredIndex {
    pub fn of(description: &Description) -> Result<Self> {
        let frames_end = description.chunks.last().map_or(0, |chunk| chunk.frame.end);
        let frames_end =
            description.other_frames.iter().map(|frame| frame.range.end).fold(frames_end, u64::max);
        Index::from_payload(&description.stored_index, frames_end).map(Self)
    }

    /// `blocks` are the chunk's, each with the digest that it was checked against.
    pub fn chunk(
        &self,
        ordinal: usize,
        info: &ChunkInfo,
        blocks: Vec<(Bytes, Digest)>,
    ) -> EncodedChunk {
        let columns = blocks.into_iter().zip(&info.blocks).zip(&self.0.columns);
        let blocks = columns.map(|(((bytes, digest), stored), column)| {
            let (predictor, bounds, null_count) = column.entry(ordinal);
            let block = Block { bytes: bytes.into(), head: stored.head.clone(), predictor };
            EncodedBlock { block, digest, bounds, null_count }
        });
        EncodedChunk { rows: info.rows, blocks: blocks.collect() }
    }
}
