//! Real archives to damage, and what reading a damaged one must give.

use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeBinaryArray, Int64Array, RecordBatch};
use bytes::Bytes;
use permafrost_format::layout::v2::parity::Span;
use permafrost_format::options::WriteOptions;
use rand::prelude::*;

use crate::archives;
use crate::draft::format2::index_json;

const NOISE_BYTES: usize = 500;

pub struct Sample {
    pub file: Bytes,
    pub chunks: Vec<RecordBatch>,
    pub spans: Vec<Span>,
}

/// A column of ids, and one of about `bytes` that do not compress.
pub fn table(bytes: usize) -> RecordBatch {
    let mut rng = StdRng::seed_from_u64(1);
    let rows = bytes.div_ceil(NOISE_BYTES);
    let mut noise = vec![0; rows * NOISE_BYTES];
    rng.fill_bytes(&mut noise);
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows as i64));
    let noise = Arc::new(FixedSizeBinaryArray::new(NOISE_BYTES as i32, noise.into(), None));
    RecordBatch::try_from_iter([("id", ids), ("noise", noise)]).unwrap()
}

/// Quick, and with four chunks for a [`table`] of `bytes`.
pub fn options(bytes: usize, percent: u32) -> WriteOptions {
    let chunk_rows = bytes.div_ceil(4 * NOISE_BYTES);
    WriteOptions::new().with_level(1).with_chunk_rows(chunk_rows).with_parity(percent)
}

impl Sample {
    pub fn new(bytes: usize, percent: u32) -> Self {
        Self::in_spans(bytes, percent, u64::MAX)
    }

    pub fn in_spans(bytes: usize, percent: u32, span_bytes: u64) -> Self {
        let place = archives::new_place();
        let mut environment = archives::environment();
        environment.span_bytes = span_bytes;
        archives::write_to(&place, &table(bytes), &options(bytes, percent), &environment).unwrap();
        Self::of(archives::content_of(&place).unwrap())
    }

    pub fn of(file: Bytes) -> Self {
        let mut spans = None;
        if file.starts_with(b"PRM2") {
            let index: serde_json::Value = serde_json::from_slice(&index_json(&file)).unwrap();
            spans = serde_json::from_value(index["spans"].clone()).unwrap();
        }
        Self {
            chunks: archives::scan(&file, true).unwrap(),
            spans: spans.unwrap_or_default(),
            file,
        }
    }

    /// Checks what must hold after any damage: no wrong row, the original or no change at all, and
    /// a `verify` that foretells which. Says whether it was repaired, or had no need to be.
    #[track_caller]
    pub fn survives(&self, damaged: impl Into<Bytes>) -> bool {
        let damaged = damaged.into();
        let scanned = archives::scan(&damaged, true);
        assert!(scanned.as_ref().map_or(true, |chunks| *chunks == self.chunks), "a wrong row");
        let (report, after) = archives::repair(&damaged, &[]);
        assert!(after == if report.ok { &self.file } else { &damaged }, "{report:?}");
        assert!(scanned.is_ok() || !report.ok, "it is repaired, but not read: {scanned:?}");
        let verdict = archives::verify(&damaged, false);
        assert_eq!((verdict.ok, verdict.repairable), (damaged == self.file, report.repaired));
        report.ok
    }
}
