//! An archive of either version, as its header and index describe it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, UInt64Array};
use arrow::datatypes::{Int64Type, SchemaRef};
use chrono::NaiveDate;

use super::{Digest, Provenance, v1, v2};
use crate::encoding::quant::ErrorBound;
use crate::encoding::{BlockHead, with_references};
use crate::options::{Predictor, SortKey, order_of};

// Format 1 does not record decoded sizes, so these stand in: the usual ratio of its codecs, and a
// value's bytes in a stream and in an array.
const FORMAT_1_EXPANSION: usize = 6;
const FORMAT_1_STREAM_BYTES: usize = 4;
const FORMAT_1_ARRAY_BYTES: usize = 12;
/// About what a block's list of references takes on the heap.
const REFERENCES_BYTES: usize = 10;
/// About what a [`ColumnInfo`] takes beside its bounds.
const COLUMN_BYTES: usize = 400;

pub const SECONDS_PER_DAY: i64 = 86_400;

#[derive(Clone, Debug)]
pub struct Header {
    /// Major and minor.
    pub version: (u8, u8),
    pub writer: Option<String>,
    pub schema: SchemaRef,
    /// Whether its blocks may use what the features `text` and `series` add.
    pub has_techniques: bool,
    /// Whether it may hold the spelling of its sources.
    pub has_spelling: bool,
    pub codec: String,
    /// Format 1 does not record it.
    pub level: Option<u32>,
    pub quant: u8,
    pub lossy: BTreeMap<String, ErrorBound>,
    pub partition_by: Vec<String>,
    /// The order of the rows within each partition.
    pub sort_by: Vec<SortKey>,
    pub bloom_filter: Vec<String>,
    pub chunk_rows: u64,
    pub comment: String,
    /// Seconds since 1970.
    pub created: i64,
    pub retention_days: u32,
    /// The last day that it must be kept.
    pub expires: Option<NaiveDate>,
    pub provenance: Arc<Provenance>,
    pub encrypted: bool,
    pub protection: super::Protection,
    /// The parity that was asked for, as a percentage.
    pub parity_pct: u32,
    /// Bytes in the file, with the digest.
    pub length: u64,
    pub digest: Digest,
    pub details: VersionDetails,
}

/// What only one version's decoder needs.
#[derive(Clone, Debug)]
pub enum VersionDetails {
    V1(Arc<v1::ChunkSettings>),
    V2 { file_id: v2::FileId },
}

#[derive(Debug)]
pub struct Description {
    pub header: Header,
    pub chunks: Vec<ChunkInfo>,
    pub columns: Vec<ColumnInfo>,
    /// The frames that hold no rows.
    pub other_frames: Vec<OtherFrame>,
    /// Empty in a locked file.
    pub filters: Vec<v2::FilterGroup>,
    /// Empty in a locked file.
    pub originals: v2::Originals,
    /// The table's size as CSV.
    pub original_bytes: u64,
    /// The archive's fingerprint.
    pub digest: Digest,
    /// In format 2, the index as it is stored, for copying a chunk's entries to another file.
    pub stored_index: Box<[u8]>,
    /// The bytes of header, index and trailer that had to be rebuilt from parity.
    pub bytes_repaired: u64,
}

#[derive(Clone, Debug)]
pub struct ChunkInfo {
    pub first_row: u64,
    pub rows: usize,
    /// The partition, as text for people.
    pub key: String,
    /// All its bytes.
    pub frame: Range<u64>,
    /// The bytes that an audit reports.
    pub body: Range<u64>,
    pub digest: Digest,
    /// One for each column, where columns can be fetched alone; otherwise none.
    pub blocks: Vec<BlockInfo>,
}

#[derive(Clone, Debug)]
pub struct BlockInfo {
    pub offset: u64,
    pub length: u32,
    pub head: BlockHead,
}

/// What the index says of one column, with an entry for each chunk. Null is unknown.
#[derive(Clone, Debug)]
pub struct ColumnInfo {
    pub predictors: Vec<Predictor>,
    /// No value is below this, in the order that DataFusion compares by.
    pub min: ArrayRef,
    /// No value is above this.
    pub max: ArrayRef,
    /// The very values that are least and greatest. Format 1 has none.
    pub exact: Option<[ArrayRef; 2]>,
    pub null_counts: UInt64Array,
    /// Of integers, or of decimals without their scale.
    pub sums: Option<Decimal128Array>,
}

#[derive(Clone, Debug)]
pub struct OtherFrame {
    pub range: Range<u64>,
    pub digest: Digest,
}

impl Header {
    /// The order of all its rows, in format 2.
    pub fn order(&self) -> Vec<SortKey> {
        order_of(&self.partition_by, &self.sort_by)
    }

    /// The last second that it must be kept, since 1970.
    pub fn expiry(&self) -> Option<i64> {
        let by_date = self.expires.and_then(|day| day.and_hms_opt(23, 59, 59));
        let by_retention =
            self.created.saturating_add(i64::from(self.retention_days) * SECONDS_PER_DAY);
        by_date
            .map(|end| end.and_utc().timestamp())
            .or((self.retention_days > 0).then_some(by_retention))
    }
}

impl BlockInfo {
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.length)
    }
}

impl ChunkInfo {
    pub fn row_range(&self) -> Range<u64> {
        self.first_row..self.first_row + self.rows as u64
    }

    pub fn references(&self, column: usize) -> &[usize] {
        self.blocks.get(column).map_or(&[], |block| &block.head.references)
    }

    /// `columns` and all those that they refer to, directly or through a chain, ascending.
    pub fn with_references(&self, columns: &[usize]) -> Vec<usize> {
        with_references(columns, |column| self.references(column).iter().copied())
    }
}

impl Description {
    pub fn has_no_values(&self, column: usize) -> bool {
        let counts = &self.columns[column].null_counts;
        let is_known = counts.null_count() == 0;
        is_known && counts.values().iter().sum::<u64>() == self.rows()
    }

    /// Whether a `Float64` holds each integer of a column, as far as its bounds are known.
    pub fn fits_a_float(&self, column: usize) -> bool {
        let ends = [&self.columns[column].min, &self.columns[column].max];
        let bounds = ends.into_iter().filter_map(|bounds| bounds.as_primitive_opt::<Int64Type>());
        bounds.flatten().flatten().all(|bound| bound.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS)
    }

    /// In format 2, where the frames before the index end.
    pub fn index_start(&self) -> u64 {
        let chunks = self.chunks.last().map(|chunk| chunk.frame.end);
        let others = self.other_frames.last().map(|frame| frame.range.end);
        chunks.max(others).unwrap_or(self.header.length)
    }

    pub fn rows(&self) -> u64 {
        self.chunks.last().map_or(0, |chunk| chunk.row_range().end)
    }

    /// Roughly the memory that decoding `columns` of a chunk takes, stored bytes included.
    pub fn decoding_bytes(&self, chunk: usize, columns: &[usize]) -> usize {
        let info = &self.chunks[chunk];
        if info.blocks.is_empty() {
            let stored = (info.frame.end - info.frame.start) as usize;
            let row_bytes =
                FORMAT_1_STREAM_BYTES * self.columns.len() + FORMAT_1_ARRAY_BYTES * columns.len();
            return FORMAT_1_EXPANSION * stored + info.rows * row_bytes;
        }
        let blocks = info.with_references(columns).into_iter().map(|column| &info.blocks[column]);
        blocks.map(|block| block.length as usize + block.head.decoded_bytes).sum()
    }

    /// Roughly the memory that this description takes.
    pub fn memory_size(&self) -> usize {
        let chunks = self.chunks.iter().map(|chunk| {
            size_of::<ChunkInfo>()
                + chunk.key.len()
                + chunk.blocks.len() * (size_of::<BlockInfo>() + REFERENCES_BYTES)
        });
        let columns = self
            .columns
            .iter()
            .map(|column| COLUMN_BYTES + 4 * column.min.get_buffer_memory_size());
        chunks.chain(columns).sum::<usize>() + self.stored_index.len()
    }
}
