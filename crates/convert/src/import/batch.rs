//! Batches of rows, and how large they and their records may grow.

use arrow::array::ArrayRef;
use permafrost_format::Result;

use super::tape::Tape;

/// Rows in a batch.
pub(super) const BATCH_ROWS: usize = 8192;
/// Bytes after which a batch takes no further row.
pub(super) const BATCH_BYTES: usize = 8 << 20;
/// What a value costs in a batch besides its text, even when it is NULL.
pub(super) const VALUE_BYTES: usize = 8;
/// Bytes of one CSV or JSON record, so that an unclosed quote cannot take all memory.
pub(super) const MAX_RECORD_BYTES: usize = 64 << 20;

/// The rows that fill a batch, given that `rows` rows take `bytes`.
pub(super) fn rows_per_batch(rows: usize, bytes: usize) -> usize {
    (BATCH_BYTES / (bytes / rows.max(1)).max(1)).clamp(1, BATCH_ROWS)
}

/// The second pass over one file.
pub(super) trait Batches: Send {
    /// The file's own columns for some more rows, and how many rows those are.
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>>;

    /// The sheet of those rows, if the file has several that are read.
    fn sheet(&self) -> Option<&str> {
        None
    }

    /// The text of those rows, if it has been asked to keep that.
    fn tape(&mut self) -> Option<&mut Tape> {
        None
    }
}
