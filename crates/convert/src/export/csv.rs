//! CSV that tells NULL from an empty string, which Arrow's writer does not.

use std::iter::repeat_n;
use std::mem;

use arrow::array::{Array, LargeStringArray, LargeStringBuilder, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema};
use arrow::json::writer::{EncoderOptions, make_encoder};
use permafrost_format::types::{is_bytes, value_type};
use permafrost_format::{ErrorExt, Result};

use super::CsvOptions;
use super::decimal_mark::NumberSpelling;
use super::json::ExactValues;
use super::spelling::{Speller, speller};
use crate::import::SEPARATORS;

/// By which Excel knows UTF-8.
const BYTE_ORDER_MARK: &str = "\u{FEFF}";

pub(super) struct CsvEncoder {
    delimiter: u8,
    spreadsheet_safe: bool,
    /// Present if a mark was asked for, with one for each column.
    numbers: Option<Vec<NumberSpelling>>,
    header: Vec<u8>,
    pending: Vec<u8>,
    /// The NULLs of a single column of text that no value has followed yet.
    waiting_nulls: usize,
    has_blank_lines: bool,
}

impl CsvEncoder {
    pub(super) fn new(schema: &Schema, delimiter: u8, options: &CsvOptions) -> Self {
        let mark = options.decimal.or(options.excel.then_some('.'));
        let mut encoder = Self {
            delimiter: options.delimiter.unwrap_or(delimiter),
            spreadsheet_safe: options.spreadsheet_safe || options.excel,
            numbers: mark.map(|mark| vec![NumberSpelling::new(mark); schema.fields().len()]),
            header: Vec::new(),
            pending: Vec::new(),
            waiting_nulls: 0,
            has_blank_lines: false,
        };
        for (index, field) in schema.fields().iter().enumerate() {
            encoder.pending.extend((index > 0).then_some(encoder.delimiter));
            encoder.cell(field.name(), true, schema.fields().len() == 1);
        }
        encoder.header = encoder.pending.clone();
        encoder.pending.push(b'\n');
        if options.excel {
            encoder.pending.splice(..0, BYTE_ORDER_MARK.bytes());
        }
        encoder
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let exact = ExactValues::default();
        let json = exact.options();
        let fields = batch.schema_ref().fields();
        let mut columns = Vec::new();
        for (index, (field, array)) in fields.iter().zip(batch.columns()).enumerate() {
            let mut spell = cell_speller(field, array, &json)?;
            let values = value_type(field.data_type());
            if let Some(numbers) = self.numbers.as_mut().filter(|_| values.is_numeric()) {
                spell = numbers[index].respelling(array, spell);
            }
            columns.push((spell, array.logical_nulls(), values));
        }
        let is_alone = columns.len() == 1;
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            if let [(_, nulls, values)] = &columns[..] {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    self.lone_null(values);
                    continue;
                }
                self.has_blank_lines |= self.waiting_nulls > 0;
                self.pending.extend(repeat_n(b'\n', mem::take(&mut self.waiting_nulls)));
            }
            let start = self.pending.len();
            for (index, (spell, nulls, values)) in columns.iter_mut().enumerate() {
                self.pending.extend((index > 0).then_some(self.delimiter));
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    text.clear();
                    spell(row, &mut text).map_err(|error| error.in_column(fields[index].name()))?;
                    self.cell(&text, values.is_string(), is_alone);
                }
            }
            if self.pending[start..] == self.header {
                self.set_apart_from_header(start);
            }
            self.pending.push(b'\n');
        }
        exact.check().map(|()| mem::take(&mut self.pending))
    }

    pub(super) fn finish(mut self, warnings: &mut Vec<String>) -> Vec<u8> {
        if self.has_blank_lines || self.waiting_nulls > 0 {
            warnings.push(
                "CSV cannot tell NULL from an empty string in a table of one column: a NULL is a \
                 blank line, which many readers skip, or \"\" at the end of the file; \
                 JSON Lines and Parquet keep it"
                    .to_owned(),
            );
        }
        // Every reader drops blank lines at the end, and with them the rows.
        self.pending.extend(b"\"\"\n".repeat(self.waiting_nulls));
        self.pending
    }

    /// A row of one NULL would be a blank line. Readers take `""` for NULL, except among text.
    fn lone_null(&mut self, values: &DataType) {
        if values.is_string() || is_bytes(values) {
            self.waiting_nulls += 1;
        } else {
            self.pending.extend_from_slice(b"\"\"\n");
        }
    }

    /// Quotes the first field of the row at `start`, which the import would take for a second header.
    fn set_apart_from_header(&mut self, start: usize) {
        if self.header.first().is_some_and(|&byte| byte != b'"') {
            let length = memchr::memchr(self.delimiter, &self.header).unwrap_or(self.header.len());
            self.pending.insert(start + length, b'"');
            self.pending.insert(start, b'"');
        }
    }

    fn cell(&mut self, text: &str, is_text: bool, is_alone: bool) {
        let is_formula =
            self.spreadsheet_safe && is_text && text.starts_with(['=', '+', '-', '@', '\t', '\r']);
        let prefix = if is_formula { "'" } else { "" };
        // A single column has no separator, so a reader would take any that it finds in the text.
        let stray = || text.bytes().find(|byte| is_text && SEPARATORS.contains(byte));
        let delimiter = is_alone.then(stray).flatten().unwrap_or(self.delimiter);
        write_cell(prefix, text, delimiter, &mut self.pending);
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

/// Each value as CSV spells it before any quoting, and empty text for NULL.
pub fn texts_of(field: &FieldRef, array: &dyn Array) -> Result<LargeStringArray> {
    let exact = ExactValues::default();
    let (json, nulls) = (exact.options(), array.logical_nulls());
    let (mut spell, mut texts, mut text) =
        (cell_speller(field, array, &json)?, LargeStringBuilder::new(), String::new());
    for row in 0..array.len() {
        text.clear();
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            spell(row, &mut text).map_err(|error| error.in_column(field.name()))?;
        }
        texts.append_value(&text);
    }
    exact.check().map(|()| texts.finish())
}
