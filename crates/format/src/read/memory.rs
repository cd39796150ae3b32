//! Reading a file whose bytes are all at hand.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;

use super::{StoredChunk, read_header, read_index};
use crate::error::{Error, ErrorExt, Result};
use crate::layout::{Access, Description};
use crate::options::{ReadOptions, ReadOptionsExt};

/// An archive of either format in a slice of bytes. Damage is an error: no parity is used.
pub struct ArchiveBytes<'a> {
    bytes: &'a [u8],
    description: Description,
    access: Access,
}

impl<'a> ArchiveBytes<'a> {
    /// Checks the header and the index, and unlocks them with the key of `options` if need be.
    pub fn open(bytes: &'a [u8], options: &ReadOptions) -> Result<Self> {
        let size = bytes.len() as u64;
        let fetch = |range| copy_of(bytes, range);
        let mut description = read_index(&read_header(size, &fetch)?, size, &fetch)?;
        if description.header.is_locked() {
            let header = description.header.unlocked(|| options.load_key())?;
            description = description.unlocked(&header)?;
        }

        let access = description.header.access(options.verifies(), || options.load_key())?;
        Ok(Self { bytes, description, access })
    }

    /// The columns.
    pub fn schema(&self) -> SchemaRef {
        self.description.header.schema.clone()
    }

    /// The rows, a chunk at a time. Each is checked as it is decoded.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..self.description.chunks.len()).map(|ordinal| {
            let fetch = |range| copy_of(self.bytes, range);
            let chunk = StoredChunk::indexed(&self.description, ordinal, &fetch);
            chunk.batch(&chunk.all_columns(), &self.access)
        })
    }
}

fn copy_of(bytes: &[u8], range: Range<u64>) -> Result<Bytes> {
    let part = bytes.get(range.start as usize..range.end as usize);
    part.map(Bytes::copy_from_slice).ok_or_else(|| Error::damaged("the file ends too early"))
}
