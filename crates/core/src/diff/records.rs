//! Rows as bytes that are equal only if every value is, floats by their bits.
//!
//! A record is its columns in Arrow's row format, each after its length, and the key's first.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;
use arrow::row::{RowConverter, Rows, SortField};
use arrow::util::display::array_value_to_string;
use permafrost_format::{Error, ErrorExt, Result};

const LENGTH_BYTES: usize = size_of::<u32>();

pub(super) struct Records {
    /// In the order of a record's fields.
    pub columns: Vec<Column>,
    pub key_fields: usize,
}

pub(super) struct Column {
    pub name: String,
    /// Its place in the table.
    pub position: usize,
    converter: RowConverter,
}

/// A batch, with each column in the row format.
pub(super) struct Encoded(Vec<Rows>);

impl Records {
    pub(super) fn new(schema: &Schema, key: &[usize]) -> Result<Self> {
        let others = (0..schema.fields().len()).filter(|position| !key.contains(position));
        let column = |position: usize| {
            let field = schema.field(position);
            let converter = RowConverter::new(vec![SortField::new(field.data_type().clone())]);
            let converter =
                converter.map_err(|error| Error::from(error).in_column(field.name()))?;
            Ok(Column { name: field.name().clone(), position, converter })
        };
        let columns = key.iter().copied().chain(others).map(column).collect::<Result<_>>()?;
        Ok(Self { columns, key_fields: key.len() })
    }

    pub(super) fn encode(&self, batch: &RecordBatch) -> Result<Encoded> {
        let convert = |column: &Column| {
            column.converter.convert_columns(std::slice::from_ref(batch.column(column.position)))
        };
        Ok(Encoded(self.columns.iter().map(convert).collect::<Result<_, _>>()?))
    }
}

impl Column {
    /// One of a record's fields as text, or `None` for NULL.
    pub(super) fn show(&self, field: &[u8]) -> Result<Option<String>> {
        let parser = self.converter.parser();
        let value = self.converter.convert_rows([parser.parse(field)])?.swap_remove(0);
        Ok((value.logical_null_count() == 0)
            .then(|| array_value_to_string(&value, 0))
            .transpose()?)
    }
}

impl Encoded {
    pub(super) fn has_same_row(&self, other: &Self, row: usize) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own.row(row) == other.row(row))
    }

    pub(super) fn write_record(&self, row: usize, record: &mut Vec<u8>) {
        record.clear();
        for field in self.0.iter().map(|column| column.row(row).data()) {
            record.extend_from_slice(&(field.len() as u32).to_le_bytes());
            record.extend_from_slice(field);
        }
    }
}

pub(super) fn fields(mut record: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = record.split_first_chunk::<LENGTH_BYTES>()?;
        let field;
        (field, record) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(field)
    })
}

/// The start of a record, up to the end of its first `count` fields.
pub(super) fn prefix(record: &[u8], count: usize) -> &[u8] {
    &record[..fields(record).take(count).map(|field| LENGTH_BYTES + field.len()).sum()]
}
