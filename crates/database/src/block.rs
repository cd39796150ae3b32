//! Rows as the database gives them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;
use permafrost_format::{Error, ErrorExt, Result};

const FULL_ROWS: usize = 8192;
const FULL_BYTES: usize = 2 << 20;
/// A cell's class and length.
const HEAD_BYTES: usize = 5;

/// One value. PostgreSQL gives only text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Null,
    Text(&'a [u8]),
    Blob(&'a [u8]),
    Integer(i64),
    Real(f64),
}

impl Cell<'_> {
    /// Like an SQL literal, and equal only for equal cells.
    fn literal(self) -> Option<String> {
        Some(match self {
            Self::Null => return None,
            Self::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) => format!("'{text}'"),
                Err(_) => format!("CAST(x'{}' AS TEXT)", hex::encode(bytes)),
            },
            Self::Blob(bytes) => format!("x'{}'", hex::encode(bytes)),
            Self::Integer(number) => number.to_string(),
            Self::Real(number) => format!("{number:?}"),
        })
    }
}

/// Some rows, whose bytes are equal only if all their cells are.
#[derive(Clone, Default)]
pub struct Block {
    pub(crate) bytes: Vec<u8>,
    /// Where each row ends.
    pub(crate) ends: Vec<usize>,
}

impl Block {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Each cell as text that shows its class. `schema` has a column of text for each in a row.
    pub fn literals(&self, schema: SchemaRef) -> Result<RecordBatch> {
        let (all, width) = (&Vec::from_iter(self.cells()), schema.fields().len());
        let array = |column: usize| -> ArrayRef {
            let cells = ColumnCells { all, column, width };
            Arc::new(StringArray::from_iter(cells.iter().map(Cell::literal)))
        };
        Ok(RecordBatch::try_new(schema, (0..width).map(array).collect())?)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len() >= FULL_ROWS || self.bytes.len() >= FULL_BYTES
    }

    pub(crate) fn push(&mut self, cell: Cell) {
        let (class, bytes): (u8, &[u8]) = match cell {
            Cell::Null => (0, &[]),
            Cell::Text(bytes) => (1, bytes),
            Cell::Blob(bytes) => (2, bytes),
            Cell::Integer(number) => (3, &number.to_le_bytes()),
            Cell::Real(number) => (4, &number.to_le_bytes()),
        };
        // Both databases keep a value below 2 GB.
        let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
        self.bytes.extend_from_slice(&[class, a, b, c, d]);
        self.bytes.extend_from_slice(bytes);
    }

    pub(crate) fn end_row(&mut self) {
        self.ends.push(self.bytes.len());
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.bytes[start..end])
    }

    /// Every cell, row after row.
    pub(crate) fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        cells_of(&self.bytes)
    }

    /// That of `bytes`, whose rows have `width` cells.
    pub(crate) fn of_bytes(bytes: Vec<u8>, width: usize) -> Result<Self> {
        let (mut ends, mut end) = (Vec::new(), 0);
        for (number, field) in (1..).zip(fields_of(&bytes)) {
            end += field.len();
            ends.extend((number % width == 0).then_some(end));
        }
        match ends.last().copied().unwrap_or(0) == bytes.len() {
            true => Ok(Self { bytes, ends }),
            false => Err(Error::internal("a temporary file is damaged")),
        }
    }

    /// Only the rows for which `keeps` is true.
    pub(crate) fn filter(&self, mut keeps: impl FnMut(&[u8]) -> bool) -> Self {
        let mut kept = Self::default();
        for row in self.rows().filter(|row| keeps(row)) {
            kept.bytes.extend_from_slice(row);
            kept.end_row();
        }
        kept
    }
}

/// The bytes of each cell, with its head.
pub(crate) fn fields_of(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let &[_, length @ ..] = bytes.first_chunk::<HEAD_BYTES>()?;
        let field;
        (field, bytes) =
            bytes.split_at_checked(HEAD_BYTES + u32::from_le_bytes(length) as usize)?;
        Some(field)
    })
}

pub(crate) fn cells_of(bytes: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    fields_of(bytes).map(|field| {
        let value = &field[HEAD_BYTES..];
        let word = || value.try_into().unwrap_or_default();
        match field[0] {
            0 => Cell::Null,
            1 => Cell::Text(value),
            2 => Cell::Blob(value),
            3 => Cell::Integer(i64::from_le_bytes(word())),
            _ => Cell::Real(f64::from_le_bytes(word())),
        }
    })
}

/// The cells of one column, among all those of a block.
#[derive(Clone, Copy)]
pub(crate) struct ColumnCells<'a> {
    pub all: &'a [Cell<'a>],
    pub column: usize,
    pub width: usize,
}

impl<'a> ColumnCells<'a> {
    pub(crate) fn iter(self) -> impl Iterator<Item = Cell<'a>> {
        self.all.iter().skip(self.column).step_by(self.width).copied()
    }
}
