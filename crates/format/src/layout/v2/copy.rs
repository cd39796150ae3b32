//! Taking a chunk to another file without decoding it.

use std::sync::Arc;

use bytes::Bytes;

use super::chunk::{EncodedBlock, EncodedChunk, block_part};
use super::index::Index;
use crate::encoding::Block;
use crate::encryption::FileKeys;
use crate::error::Result;
use crate::layout::{ChunkInfo, Description, Digest, sha256};

/// A file's index with its bounds as they are spelt, which a [`Description`] has only parsed.
pub struct StoredIndex {
    index: Index,
    /// Set if the blocks are to be decrypted.
    keys: Option<Arc<FileKeys>>,
}

impl StoredIndex {
    pub fn of(description: &Description) -> Result<Self> {
        let Description { header, stored_index, .. } = description;
        Ok(Self {
            index: Index::from_payload(header, stored_index, description.index_start())?,
            keys: header.keys().cloned(),
        })
    }

    /// `blocks` are the chunk's, each with the digest that it was checked against.
    pub fn chunk(
        &self,
        ordinal: usize,
        info: &ChunkInfo,
        blocks: Vec<(Bytes, Digest)>,
    ) -> Result<EncodedChunk> {
        let encoded = |(column, (bytes, digest)): (usize, (Bytes, Digest))| {
            let (bytes, digest) = match &self.keys {
                Some(keys) => {
                    let plain = keys
                        .decrypt(block_part(ordinal, info.first_row, info.rows, column), &bytes)?;
                    let digest = sha256(&[&plain]);
                    (plain, digest)
                }
                None => (bytes.into(), digest),
            };
            let (predictor, bounds, null_count, sum) = self.index.columns[column].entry(ordinal);
            let block = Block {
                bytes,
                head: info.blocks[column].head.clone(),
                predictor,
                drops_lane: false,
            };
            Ok(EncodedBlock { block, digest, bounds, null_count, sum })
        };
        let blocks = blocks.into_iter().enumerate().map(encoded).collect::<Result<_>>()?;
        Ok(EncodedChunk { rows: info.rows, blocks, hashes: Vec::new(), spelling: None })
    }
}
