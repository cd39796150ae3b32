//! Bytes to and from header, chunks and index. No I/O happens here.
//!
//! Both versions open into one [`Description`]. The functions of this file are the only places
//! where reading branches on the version.
//!
//! | Module | Job |
//! |---|---|
//! | `v1`, `v2` | One version each: its header, chunks, index and writer |
//! | `description` | What a header and an index say, whatever the version |
//! | `protection` | Whether a format 2 file is encrypted, and opening it with a key |
//! | `bounds` | The least and greatest values that an index holds |
//! | `search` | Finding chunks without an index |
//! | `digest`, `json`, `magic` | What the versions share |

mod bounds;
mod description;
mod digest;
mod history;
mod json;
mod magic;
mod protection;
mod provenance;
mod search;
mod sums;
pub mod v1;
pub mod v2;

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::compute::FilterPredicate;
pub use bounds::bound_type;
use bytes::Bytes;
pub use description::{
    BlockInfo, ChunkInfo, ColumnInfo, Description, Header, OtherFrame, SECONDS_PER_DAY,
    VersionDetails,
};
pub use digest::{Digest, DigestCheck, Hasher, check_digest, sha256};
pub use history::RowHistory;
use json::brief;
pub(crate) use json::parse_json;
pub(crate) use magic::END_MAGIC;
use magic::FORMAT_1_MAGIC;
pub use magic::{XZ_MAGIC, ZSTD_MAGIC, is_archive_start, next_archive_in};
pub use protection::Protection;
pub use provenance::{
    Deletion, KEEP_APART, Loss, OTHER_CELLS, Provenance, RowRange, SourceRecord, is_text_source,
    keys_in, row_range, split_sheet,
};
pub use search::{ChunkVisitor, FoundChunk, unless_damaged};
pub use sums::sum_of;

use crate::encoding::Coded;
use crate::encryption::{Key, missing_key};
use crate::error::{Error, ErrorExt, ErrorKind, Layer, Result};
use crate::limits::MAX_INDEX_BYTES;

/// The index's length, its digest and the end magic.
pub const TRAILER_BYTES: usize = 40;

/// Gives the bytes in a range of the file.
pub type Fetch<'a> = &'a dyn Fn(Range<u64>) -> Result<Bytes>;

/// The part of `bytes`, which start at `offset` in the file, that `range` covers.
pub fn slice_at(bytes: &Bytes, offset: u64, range: Range<u64>) -> Bytes {
    bytes.slice((range.start - offset) as usize..(range.end - offset) as usize)
}

/// The outcome of parsing from a part of a file.
pub enum Parsed<T> {
    Done(T),
    /// Call again with at least this many bytes.
    Needs(usize),
}

/// Parses the header from the first bytes of a file of `size` bytes that ends with `tail`.
pub fn parse_header(head: &[u8], tail: &[u8], size: u64) -> Result<Parsed<Header>> {
    let is_whole = tail.ends_with(END_MAGIC);
    let parsed = match head {
        _ if head.starts_with(FORMAT_1_MAGIC) => v1::parse_header(head),
        _ if is_archive_start(head) => v2::parse_header(head),
        _ if is_whole => Err(Error::damaged("the leading magic is wrong")),
        _ if FORMAT_1_MAGIC.starts_with(head) => return Err(truncated(size)),
        _ => return Err(Error::new(ErrorKind::NotPermafrost, "not a Permafrost file")),
    };
    match parsed {
        Ok(Parsed::Needs(bytes)) if bytes as u64 > size && !is_whole => Err(truncated(size)),
        Ok(Parsed::Needs(bytes)) if bytes as u64 > size => {
            Err(Error::damaged("it runs past the end"))
        }
        other => other,
    }
    .map_err(|error| error.in_layer(Layer::Header))
}

fn truncated(size: u64) -> Error {
    let message = match size {
        0 => "the file is empty".to_owned(),
        _ => format!(
            "the file stops after {size} bytes, without its end marker, or has gained bytes after that"
        ),
    };
    Error::damaged(message).in_layer(Layer::Truncated)
}

/// Parses the index from the last bytes of a file, of which there are at least a trailer's worth.
pub fn parse_index(header: &Header, tail: &[u8], size: u64) -> Result<Parsed<Description>> {
    let Some((before, trailer)) =
        tail.split_last_chunk::<TRAILER_BYTES>().filter(|_| tail.ends_with(END_MAGIC))
    else {
        return Err(truncated(size));
    };
    let parse = || {
        let mut reader = crate::encoding::wire::Reader::new(trailer);
        let (length, digest) = (reader.array()?, reader.array()?);
        let length = match header.details {
            VersionDetails::V1(_) => u32::from_be_bytes(length),
            VersionDetails::V2 { .. } => u32::from_le_bytes(length),
        } as usize;
        let start = size
            .checked_sub((length + TRAILER_BYTES) as u64)
            .filter(|&start| start >= header.length);
        let start = start.ok_or_else(|| Error::damaged("its length is wrong"))?;
        if length > MAX_INDEX_BYTES {
            return Err(Error::limit("its size", "128 MiB"));
        }
        let Some(index) = before.len().checked_sub(length).map(|skip| &before[skip..]) else {
            return Ok(Parsed::Needs(length + TRAILER_BYTES));
        };
        match &header.details {
            VersionDetails::V1(settings) => v1::parse_index(header, settings, index, start, digest),
            VersionDetails::V2 { file_id } => {
                v2::parse_index(header, file_id, index, start, digest)
            }
        }
        .map(Parsed::Done)
    };
    parse().map_err(|error| error.in_layer(Layer::Index))
}

fn put_trailer(out: &mut Vec<u8>, length: [u8; 4], digest: &Digest) {
    out.extend_from_slice(&length);
    out.extend_from_slice(digest);
    out.extend_from_slice(END_MAGIC);
}

/// Opens the end of a new file as a reader would, so that no file is written that one refuses.
fn check_written_index(header: &Header, tail: &[u8], size: u64) -> Result<Description> {
    match parse_index(header, tail, size) {
        Ok(Parsed::Done(description)) => Ok(description),
        Err(error) if error.kind() == ErrorKind::LimitExceeded => Err(error),
        Err(error) => {
            Err(Error::internal(format!("the index does not read back: {}", error.message())))
        }
        Ok(Parsed::Needs(_)) => Err(Error::internal("the index does not read back")),
    }
}

/// The columns of one chunk, decoded on demand.
pub trait ChunkColumns {
    /// The column, or only the rows that `rows` selects.
    fn column(&mut self, column: usize, rows: Option<&FilterPredicate>) -> Result<ArrayRef>;

    /// Decodes a column that will be asked for more than once. Returns its lane, if that
    /// settles its values.
    fn hold(&mut self, _column: usize) -> Result<Option<Coded>> {
        Ok(None)
    }
}

/// What opening a chunk needs beside its bytes.
#[derive(Clone, Debug)]
pub struct Access {
    pub verify: bool,
    pub key: Option<Key>,
}

impl Header {
    /// Whether the rows are in the order of their partitions.
    pub fn rows_are_grouped(&self) -> bool {
        matches!(self.details, VersionDetails::V2 { .. })
    }

    /// What tells this archive from every other, and is the same in its copies.
    pub fn identity(&self) -> v2::FileId {
        match self.details {
            VersionDetails::V1(_) => std::array::from_fn(|place| self.digest[place]),
            VersionDetails::V2 { file_id } => file_id,
        }
    }

    /// Checks that the chunks can be read at all, and with the key that `load_key` gives.
    pub fn access(
        &self,
        verify: bool,
        load_key: impl FnOnce() -> Result<Option<Key>>,
    ) -> Result<Access> {
        let key = match &self.details {
            VersionDetails::V1(settings) => settings.check_access(load_key)?,
            VersionDetails::V2 { .. } if self.is_locked() => return Err(missing_key()),
            VersionDetails::V2 { .. } => None,
        };
        Ok(Access { verify, key })
    }

    /// Opens a chunk in order to decode some of `columns`.
    pub fn open_chunk<'a>(
        &'a self,
        ordinal: usize,
        chunk: &'a ChunkInfo,
        columns: &[usize],
        access: &Access,
        fetch: Fetch<'a>,
    ) -> Result<Box<dyn ChunkColumns + 'a>> {
        match &self.details {
            VersionDetails::V1(settings) => v1::open_chunk(settings, chunk, access, fetch),
            VersionDetails::V2 { file_id } => {
                v2::open_chunk(self, file_id, ordinal, chunk, columns, access.verify, fetch)
            }
        }
    }

    /// The bytes at the start of a chunk's frame that [`Self::chunk_checks`] needs.
    pub fn chunk_head(&self, chunk: &ChunkInfo) -> Range<u64> {
        match self.details {
            VersionDetails::V1(_) => chunk.frame.start..chunk.body.start,
            VersionDetails::V2 { .. } => v2::directory_range(chunk),
        }
    }

    /// Checks a chunk's head, and lists the checks that cover the rest of its bytes, in order.
    pub fn chunk_checks(
        &self,
        ordinal: usize,
        chunk: &ChunkInfo,
        head: &[u8],
    ) -> Result<Vec<DigestCheck>> {
        match &self.details {
            VersionDetails::V1(_) => v1::chunk_checks(chunk, head),
            VersionDetails::V2 { file_id } => v2::chunk_checks(file_id, ordinal, chunk, head),
        }
    }

    /// Searches a file of `size` bytes for its chunks. Returns the rows that it had, if that can
    /// be known.
    pub fn find_chunks(
        &self,
        size: u64,
        access: &Access,
        fetch: Fetch,
        visit: ChunkVisitor,
    ) -> Result<Option<u64>> {
        match &self.details {
            VersionDetails::V1(settings) => {
                v1::find_chunks(self, settings, size, access, fetch, visit)
            }
            VersionDetails::V2 { file_id } => v2::find_chunks(self, file_id, size, fetch, visit),
        }
    }
}

impl Description {
    /// The byte ranges, ascending, that decoding `columns` of a chunk will fetch.
    pub fn ranges(&self, chunk: usize, columns: &[usize], verify: bool) -> Vec<Range<u64>> {
        let info = &self.chunks[chunk];
        match self.header.details {
            _ if columns.is_empty() => Vec::new(),
            VersionDetails::V1(_) => vec![info.frame.clone()],
            VersionDetails::V2 { .. } => {
                let blocks = info
                    .with_references(columns)
                    .into_iter()
                    .map(|column| info.blocks[column].range());
                verify.then(|| v2::directory_range(info)).into_iter().chain(blocks).collect()
            }
        }
    }
}
