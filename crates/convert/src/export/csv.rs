//! CSV that tells NULL from an empty string, which Arrow's writer does not.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema};
use arrow::json::writer::{EncoderOptions, make_encoder};
use permafrost_core::Result;
use permafrost_core::internal::ErrorExt;

use super::json::ExactValues;
use super::spelling::{Speller, speller};

pub(super) struct CsvEncoder {
    delimiter: u8,
    spreadsheet_safe: bool,
    pending: Vec<u8>,
}

impl CsvEncoder {
    pub(super) fn new(schema: &Schema, delimiter: u8, spreadsheet_safe: bool) -> Self {
        let mut encoder = Self { delimiter, spreadsheet_safe, pending: Vec::new() };
        for (index, field) in schema.fields().iter().enumerate() {
            encoder.pending.extend((index > 0).then_some(delimiter));
            encoder.cell(field.name(), true);
        }
        encoder.pending.push(b'\n');
        encoder
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let exact = ExactValues::default();
        let json = exact.options();
        let mut columns = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let write = cell_speller(field, array, &json)?;
            columns.push((write, array.logical_nulls(), is_text(field.data_type())));
        }
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            for (index, (write, nulls, is_text)) in columns.iter_mut().enumerate() {
                self.pending.extend((index > 0).then_some(self.delimiter));
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    text.clear();
                    write(row, &mut text)
                        .map_err(|error| error.in_column(batch.schema_ref().field(index).name()))?;
                    self.cell(&text, *is_text);
                }
            }
            self.pending.push(b'\n');
        }
        exact.check().map(|()| std::mem::take(&mut self.pending))
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.pending
    }

    fn cell(&mut self, text: &str, is_text: bool) {
        let is_formula =
            self.spreadsheet_safe && is_text && text.starts_with(['=', '+', '-', '@', '\t', '\r']);
        let prefix = if is_formula { "'" } else { "" };
        write_cell(prefix, text, self.delimiter, &mut self.pending);
    }
}

/// Spells the valid rows of a column, before any quoting. Nested values are JSON.
pub(super) fn cell_speller<'a>(
    field: &'a FieldRef,
    array: &'a dyn Array,
    json: &'a EncoderOptions,
) -> Result<Speller<'a>> {
    if !field.data_type().is_nested() {
        return speller(array);
    }
    let mut encoder = make_encoder(field, array, json)?;
    let mut bytes = Vec::new();
    Ok(Box::new(move |row, text| {
        bytes.clear();
        encoder.encode(row, &mut bytes);
        text.push_str(&String::from_utf8_lossy(&bytes));
        Ok(())
    }))
}

/// Appends `prefix` and `text` as one field, in quotes if it needs them.
pub(super) fn write_cell(prefix: &str, text: &str, delimiter: u8, out: &mut Vec<u8>) {
    let is_special = |byte: u8| byte == delimiter || matches!(byte, b'"' | b'\n' | b'\r');
    // Spaces at either end are quoted so that no reader takes them for padding.
    let is_padded = text.trim_ascii().len() < text.len();
    if text.is_empty() || is_padded || text.bytes().any(is_special) {
        out.push(b'"');
        out.extend_from_slice(prefix.as_bytes());
        out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        out.push(b'"');
    } else {
        out.extend_from_slice(prefix.as_bytes());
        out.extend_from_slice(text.as_bytes());
    }
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        DataType::RunEndEncoded(_, values) => is_text(values.data_type()),
        other => other.is_string(),
    }
}
