//! CSV that tells NULL from an empty string, which Arrow's writer does not.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use arrow::json::writer::make_encoder;
use permafrost_core::Result;
use permafrost_core::internal::ErrorExt;

use super::json::ExactValues;
use super::spelling::{Speller, speller};

pub(super) struct Encoder {
    delimiter: u8,
    spreadsheet_safe: bool,
    pending: Vec<u8>,
}

impl Encoder {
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
            let write: Speller = if field.data_type().is_nested() {
                let (mut encoder, mut bytes) = (make_encoder(field, array, &json)?, Vec::new());
                Box::new(move |row, text| {
                    bytes.clear();
                    encoder.encode(row, &mut bytes);
                    text.push_str(&String::from_utf8_lossy(&bytes));
                    Ok(())
                })
            } else {
                speller(array)?
            };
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
        let is_special = |byte: u8| byte == self.delimiter || matches!(byte, b'"' | b'\n' | b'\r');
        // Spaces at either end are quoted so that no reader takes them for padding.
        let is_quoted =
            text.is_empty() || text.bytes().any(is_special) || text.trim_ascii().len() < text.len();
        self.pending
            .extend(is_quoted.then_some(b'"').into_iter().chain(is_formula.then_some(b'\'')));
        if is_quoted {
            self.pending.extend_from_slice(text.replace('"', "\"\"").as_bytes());
            self.pending.push(b'"');
        } else {
            self.pending.extend_from_slice(text.as_bytes());
        }
    }
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        DataType::RunEndEncoded(_, values) => is_text(values.data_type()),
        other => other.is_string(),
    }
}
