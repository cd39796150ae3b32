//! Splitting batches by size, and joining them where Arrow can.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use permafrost_format::Result;
use permafrost_format::encoding::decoded_size;

/// Gives a batch exactly this schema, and checks that it fits.
pub fn with_schema(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), batch.into_parts().1, &options)?)
}

pub(super) fn halves(batch: &RecordBatch) -> [RecordBatch; 2] {
    let middle = batch.num_rows() / 2;
    [batch.slice(0, middle), batch.slice(middle, batch.num_rows() - middle)]
}

/// Cuts a batch into pieces of at most `most` bytes, or of one row. Each comes with its size.
pub(super) fn split(batch: RecordBatch, most: usize) -> Vec<(RecordBatch, usize)> {
    let bytes = decoded_size::of_batch(&batch);
    match batch.num_rows() {
        0 => Vec::new(),
        rows if rows == 1 || bytes <= most => vec![(batch, bytes)],
        _ => halves(&batch).into_iter().flat_map(|half| split(half, most)).collect(),
    }
}

/// Runs an Arrow kernel that joins batches. It fails, and for some nested types panics, when
/// dictionary keys or run ends would overflow their type.
pub(super) fn try_kernel(
    kernel: impl FnOnce() -> Result<RecordBatch, ArrowError>,
) -> Option<RecordBatch> {
    catch_unwind(AssertUnwindSafe(kernel)).ok()?.ok()
}

/// Joins batches into one, or into as few as their types allow.
pub(super) fn join(pieces: &[RecordBatch]) -> Vec<RecordBatch> {
    let [first, _, ..] = pieces else {
        return pieces.to_vec();
    };
    match try_kernel(|| concat_batches(first.schema_ref(), pieces)) {
        Some(joined) => vec![joined],
        None => pieces.chunks(pieces.len().div_ceil(2)).flat_map(join).collect(),
    }
}
