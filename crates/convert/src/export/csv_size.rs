//! The size that a table would have as CSV, from which its ratio is reported.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use permafrost_core::internal::{CsvSize, text_bytes};

const SAMPLE_ROWS: usize = 256;

/// Measures rows as the CSV export would write them, to within about 2%.
#[derive(Debug)]
pub struct SampledCsvSize;

impl CsvSize for SampledCsvSize {
    fn of_header(&self, schema: &Schema) -> u64 {
        schema.fields().iter().map(|field| field.name().len() as u64 + 1).sum()
    }

    fn of_rows(&self, batch: &RecordBatch) -> u64 {
        batch.columns().iter().map(|column| (column.len() + of_values(column)) as u64).sum()
    }
}

/// Text is measured in full, because a few long values can outweigh the rest. Other types, and
/// the quotes around text, are measured on a sample.
fn of_values(array: &dyn Array) -> usize {
    let is_text =
        matches!(array.data_type(), DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
    let Ok(formatter) = ArrayFormatter::try_new(array, &FormatOptions::new()) else {
        return 0;
    };
    let nulls = array.logical_nulls();
    let picks = array.len().min(SAMPLE_ROWS);
    let (mut text, mut sampled, mut bytes) = (String::new(), 0, 0);
    for pick in 0..picks {
        // The jitter keeps the sample from falling into step with a periodic column.
        let (start, end) = (pick * array.len() / picks, (pick + 1) * array.len() / picks);
        let row = start + (pick.wrapping_mul(0x9e37_79b9) >> 8) % (end - start);
        text.clear();
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
            && formatter.value(row).write(&mut text).is_ok()
        {
            let is_quoted = text.is_empty() || text.contains([',', '"', '\n', '\r']);
            sampled += 1;
            bytes += if is_quoted { 2 + text.matches('"').count() } else { 0 }
                + if is_text { 0 } else { text.len() };
        }
    }
    let valid = array.len() - nulls.map_or(0, |nulls| nulls.null_count());
    bytes * valid / sampled.max(1) + if is_text { text_bytes(array) } else { 0 }
}
