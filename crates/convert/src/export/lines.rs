//! The bytes of a file that was read as lines.

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use permafrost_format::types::{is_bytes, value_type};
use permafrost_format::{Error, ErrorExt, Result};

use crate::import::LINE_COLUMN;

/// Ends each line with a line feed, unless a NULL follows it.
pub struct LinesEncoder {
    column: usize,
    owes_line_feed: bool,
}

impl LinesEncoder {
    pub fn new(schema: &Schema) -> Result<Self> {
        let found = schema.column_with_name(LINE_COLUMN).filter(|(_, field)| {
            let values = value_type(field.data_type());
            values.is_string() || is_bytes(values)
        });
        let (column, _) = found.ok_or_else(|| {
            Error::option(format!(
                "the format lines needs a column {LINE_COLUMN:?} of text or bytes; choose another format"
            ))
        })?;
        Ok(Self { column, owes_line_feed: false })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let column = batch.column(self.column);
        let lines = cast(&cast(column, value_type(column.data_type()))?, &DataType::BinaryView)?;
        let mut out = Vec::new();
        for line in lines.as_binary_view() {
            if let Some(line) = line {
                out.extend(self.owes_line_feed.then_some(b'\n'));
                out.extend_from_slice(line);
            }
            self.owes_line_feed = line.is_some();
        }
        Ok(out)
    }

    pub fn finish(self) -> Vec<u8> {
        Vec::from_iter(self.owes_line_feed.then_some(b'\n'))
    }
}
