//! What a freeze tells its caller.

use std::time::Instant;

use permafrost_convert::InputSummary;
use permafrost_core::file::Written;
use serde::Serialize;

/// What a freeze wrote. Its JSON is what `permafrost freeze --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FreezeReport {
    /// The archive.
    pub path: String,
    /// Its rows.
    pub rows: u64,
    /// Its columns.
    pub cols: usize,
    /// Its chunks.
    pub n_chunks: usize,
    /// The most rows in a chunk.
    pub chunk_rows: u64,
    /// The table's size as CSV in millions of bytes, estimated to within 2%.
    pub original_mb: f64,
    /// The archive's size in millions of bytes.
    pub stored_mb: f64,
    /// The part of that which lets [`extract`](crate::extract) give the sources back; 0 if it cannot.
    pub spelling_mb: f64,
    /// `original_mb` divided by `stored_mb`.
    pub ratio: f64,
    /// The percentage of `original_mb` that was saved.
    pub reduction_pct: f64,
    /// The seconds that it took.
    pub freeze_s: f64,
    /// The codec.
    pub codec: String,
    /// The partition columns, separated by commas.
    pub partition_by: Option<String>,
    /// The entries of the sparse index.
    pub index_entries: usize,
    /// The archive's fingerprint, to keep elsewhere for [`verify`](crate::verify).
    pub digest: String,
    /// The columns that `quant` has rounded.
    pub lossy_columns: Vec<String>,
    /// Whom it is encrypted for, as in an audit. Empty if it is not encrypted.
    pub recipients: Vec<String>,
    /// How the input was read, if it was a file of another format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<InputSummary>,
}

impl FreezeReport {
    pub(super) fn new(Written { name, bytes, description, .. }: Written, started: Instant) -> Self {
        let (header, original, stored) =
            (&description.header, description.original_bytes as f64, bytes as f64);
        Self {
            path: name,
            rows: description.rows(),
            cols: description.columns.len(),
            n_chunks: description.chunks.len(),
            chunk_rows: header.chunk_rows,
            original_mb: original / 1e6,
            stored_mb: stored / 1e6,
            spelling_mb: description.originals.stored_bytes() as f64 / 1e6,
            ratio: original / stored,
            reduction_pct: 100.0 * (1.0 - stored / original.max(1.0)),
            freeze_s: started.elapsed().as_secs_f64(),
            codec: header.codec.clone(),
            partition_by: (!header.partition_by.is_empty()).then(|| header.partition_by.join(",")),
            index_entries: description.chunks.len(),
            digest: hex::encode(description.digest),
            lossy_columns: header.lossy.keys().cloned().collect(),
            recipients: header.recipients().to_vec(),
            input: None,
        }
    }
}
