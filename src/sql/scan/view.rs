//! One file seen as the table: where each column comes from, and what bounds it has.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, UInt64Array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::common::ScalarValue;
use permafrost_core::file::Archive;
use permafrost_core::store::FolderKey;
use permafrost_format::layout::{Description, bound_type};
use permafrost_format::types::{is_json, is_widening};
use permafrost_format::{Error, ErrorExt, Result};

use super::STRICT;
use super::pruning::{Bounds, Containers};

#[derive(Clone, Debug)]
pub(super) enum ColumnSource {
    /// This column of the file.
    Stored(usize),
    /// A folder's key, or NULL for a column that the file lacks.
    Constant(ScalarValue),
    RowIndex,
}

#[derive(Debug)]
pub(super) struct FileView {
    pub archive: Archive,
    /// The table's columns and then the row index.
    pub schema: SchemaRef,
    pub sources: Vec<ColumnSource>,
}

const ROW_INDEX_MARK: &str = "permafrost.row_index";

/// A column of a table that gives each row's position in its file. Unlike `file_row_index()`, it
/// does not depend on where the optimizer leaves a projection.
pub(in crate::sql) fn row_index_field(name: &str) -> Field {
    Field::new(name, DataType::Int64, false)
        .with_metadata([(ROW_INDEX_MARK.to_owned(), String::new())].into())
}

/// The value that a file's folders give a column, if they name it.
pub(super) fn key_value(keys: &[FolderKey], field: &Field) -> Result<Option<ScalarValue>> {
    let Some(key) = keys.iter().rfind(|key| key.column == *field.name()) else {
        return Ok(None);
    };
    let value =
        ScalarValue::Utf8(key.value.clone()).cast_to_with_options(field.data_type(), &STRICT);
    let misfit = |_| {
        Error::input(format!("its folder's value does not fit the type {}", field.data_type()))
            .in_column(field.name())
    };
    value.map(Some).map_err(misfit)
}

impl FileView {
    pub(super) fn new(archive: Archive, keys: &[FolderKey], schema: SchemaRef) -> Result<Self> {
        let stored = archive.description.header.schema.fields().iter().enumerate();
        let stored: HashMap<&str, usize> =
            stored.map(|(column, field)| (field.name().as_str(), column)).collect();
        let source_of = |field: &Arc<Field>| match stored.get(field.name().as_str()) {
            Some(&column) => Ok(ColumnSource::Stored(column)),
            None if field.metadata().contains_key(ROW_INDEX_MARK) => Ok(ColumnSource::RowIndex),
            None => key_value(keys, field)?
                .map_or_else(|| Ok(ScalarValue::try_new_null(field.data_type())?), Ok)
                .map(ColumnSource::Constant),
        };
        let own = schema.fields().iter().take(schema.fields().len() - 1);
        let sources: Result<_> = own.map(source_of).chain([Ok(ColumnSource::RowIndex)]).collect();
        Ok(Self {
            sources: sources.map_err(|error: Error| error.in_file(&archive.object.name))?,
            archive,
            schema,
        })
    }

    pub(super) fn description(&self) -> &Description {
        &self.archive.description
    }

    /// Whether a stored column has the same values, in the same order, in the table's type. Another
    /// cast might not keep them, as from text to a number.
    pub(super) fn keeps_values(&self, column: usize) -> bool {
        let ColumnSource::Stored(stored) = self.sources[column] else {
            return false;
        };
        let (field, own) =
            (self.schema.field(column), self.description().header.schema.field(stored));
        let is_quoted = is_json(field) && !is_json(own);
        is_widening(
            self.description().columns[stored].min.data_type(),
            &bound_type(field.data_type()),
        ) && !is_quoted
    }

    /// For each chunk, the very values that are least and greatest. NULL is none, or not known.
    pub(super) fn exact_bounds(&self, column: usize) -> Option<[ArrayRef; 2]> {
        let table_type = bound_type(self.schema.field(column).data_type());
        let bounds = match &self.sources[column] {
            ColumnSource::Stored(stored) => {
                let exact = self.description().columns[*stored].exact.clone();
                exact.filter(|_| self.keeps_values(column))?
            }
            ColumnSource::Constant(value) => {
                let values = value.to_array_of_size(self.count()).ok()?;
                [values.clone(), values]
            }
            ColumnSource::RowIndex => {
                self.bounds(column).and_then(|it| Some([it.min?, it.max?]))?
            }
        };
        let [least, greatest] = bounds.map(|it| cast_with_options(&it, &table_type, &STRICT).ok());
        Some([least?, greatest?]).filter(|_| !table_type.is_null())
    }

    /// For each chunk. NULL is not known.
    pub(super) fn null_counts(&self, column: usize) -> UInt64Array {
        let chunks = self.description().chunks.iter();
        match &self.sources[column] {
            ColumnSource::Stored(stored) => self.description().columns[*stored].null_counts.clone(),
            ColumnSource::Constant(value) if value.is_null() => {
                UInt64Array::from_iter_values(chunks.map(|chunk| chunk.rows as u64))
            }
            _ => vec![0; chunks.len()].into(),
        }
    }

    /// The file's columns behind these columns of the table.
    pub(super) fn stored_columns(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let stored = |column: usize| {
            if let ColumnSource::Stored(stored) = self.sources[column] {
                Some(stored)
            } else {
                None
            }
        };
        columns.into_iter().filter_map(stored).collect()
    }
}

impl Containers for FileView {
    fn count(&self) -> usize {
        self.description().chunks.len()
    }

    fn row_counts(&self) -> Option<UInt64Array> {
        Some(UInt64Array::from_iter_values(
            self.description().chunks.iter().map(|chunk| chunk.rows as u64),
        ))
    }

    fn bounds(&self, column: usize) -> Option<Bounds> {
        let (chunks, null_counts) = (&self.description().chunks, Some(self.null_counts(column)));
        let table_type = bound_type(self.schema.field(column).data_type());
        match &self.sources[column] {
            ColumnSource::Stored(stored) => {
                let info = &self.description().columns[*stored];
                let keeps_order = self.keeps_values(column);
                let typed = |bounds: &ArrayRef| {
                    keeps_order
                        .then(|| {
                            cast_with_options(bounds, &table_type, &CastOptions::default()).ok()
                        })
                        .flatten()
                };
                Some(Bounds { min: typed(&info.min), max: typed(&info.max), null_counts })
            }
            ColumnSource::Constant(value) => {
                let values = value.to_array_of_size(self.count()).ok().filter(|_| !value.is_null());
                Some(Bounds { min: values.clone(), max: values, null_counts })
            }
            ColumnSource::RowIndex => {
                let each = |row: fn(std::ops::Range<u64>) -> i64| -> Option<ArrayRef> {
                    Some(Arc::new(Int64Array::from_iter_values(
                        chunks.iter().map(|chunk| row(chunk.row_range())),
                    )))
                };
                Some(Bounds {
                    min: each(|rows| rows.start as i64),
                    max: each(|rows| rows.end as i64 - 1),
                    null_counts,
                })
            }
        }
    }
}
