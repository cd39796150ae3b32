//! The size that a table would have as CSV, from which its ratio is reported.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{FieldRef, Schema};
use permafrost_core::file::CsvSize;
use permafrost_format::encoding::text_bytes;

use super::csv::{cell_speller, write_cell};
use super::json::ExactValues;

/// Spelling every value would cost as much as compressing it. This many are within about 2%.
const SAMPLE_ROWS: usize = 256;
/// 2^32 over the golden ratio, whose multiples fall into step with no period.
const JITTER: usize = 0x9e37_79b9;

/// Measures rows as the CSV export would write them, to within about 2%.
#[derive(Debug)]
pub struct SampledCsvSize;

impl CsvSize for SampledCsvSize {
    fn of_header(&self, schema: &Schema) -> u64 {
        let mut names = Vec::new();
        for field in schema.fields() {
            write_cell("", field.name(), b',', &mut names);
        }
        (names.len() + schema.fields().len()) as u64
    }

    fn of_rows(&self, batch: &RecordBatch) -> u64 {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        columns.map(|(field, column)| (column.len() + of_values(field, column)) as u64).sum()
    }
}

/// Text is measured in full, because a few long values can outweigh the rest. Other types, and
/// the quotes around text, are measured on a sample.
fn of_values(field: &FieldRef, array: &dyn Array) -> usize {
    let is_text = array.data_type().is_string();
    let json = ExactValues::default().options();
    let Ok(mut spell) = cell_speller(field, array, &json) else { return 0 };
    let nulls = array.logical_nulls();
    let picks = array.len().min(SAMPLE_ROWS);
    let (mut text, mut cell) = (String::new(), Vec::new());
    let (mut sampled, mut bytes) = (0, 0);
    for pick in 0..picks {
        let (start, end) = (pick * array.len() / picks, (pick + 1) * array.len() / picks);
        let row = start + (pick.wrapping_mul(JITTER) >> 8) % (end - start);
        text.clear();
        cell.clear();
        let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        if is_valid && spell(row, &mut text).is_ok() {
            write_cell("", &text, b',', &mut cell);
            sampled += 1;
            bytes += cell.len() - if is_text { text.len() } else { 0 };
        }
    }
    let valid = array.len() - nulls.map_or(0, |nulls| nulls.null_count());
    bytes * valid / sampled.max(1) + if is_text { text_bytes(array) } else { 0 }
}
