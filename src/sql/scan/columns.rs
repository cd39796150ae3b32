//! The table's columns in one chunk, and the batches that expressions read from them.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, FilterPredicate};
use arrow::datatypes::SchemaRef;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::collect_columns;
use permafrost_format::read::OpenChunk;
use permafrost_format::types::to_table_type;
use permafrost_format::{Error, ErrorExt, Result};

use super::view::{ColumnSource, FileView};

pub(super) fn selection_of(rows: BooleanBuffer) -> FilterPredicate {
    FilterBuilder::new(&BooleanArray::new(rows, None)).optimize().build()
}

/// The table's columns that an expression reads.
pub(super) struct Inputs {
    pub columns: Vec<usize>,
    pub schema: SchemaRef,
}

impl Inputs {
    pub(super) fn of(
        expressions: impl Iterator<Item = Arc<dyn PhysicalExpr>>,
        table: &SchemaRef,
    ) -> Result<Self> {
        let columns: BTreeSet<usize> = expressions
            .flat_map(|expression| collect_columns(&expression))
            .map(|column| column.index())
            .collect();
        let columns: Vec<usize> = columns.into_iter().collect();
        Ok(Self { schema: Arc::new(table.project(&columns)?), columns })
    }

    pub(super) fn batch(
        &self,
        rows: usize,
        column: impl FnMut(usize) -> Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let arrays = self.columns.iter().copied().map(column).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            arrays,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )?)
    }
}

/// The table's columns in one chunk.
pub(super) struct Columns<'a, 'chunk> {
    pub view: &'a FileView,
    pub chunk: usize,
    pub stored: Option<OpenChunk<'chunk>>,
}

impl Columns<'_, '_> {
    /// Keeps a column decoded. If it is stored as a dictionary, returns its entries, in the table's
    /// type, and the code of each row.
    pub(super) fn hold(&mut self, column: usize) -> Result<Option<(ArrayRef, Int64Array)>> {
        let (ColumnSource::Stored(stored), Some(columns)) =
            (&self.view.sources[column], &mut self.stored)
        else {
            return Ok(None);
        };
        let own = &self.view.description().header.schema.fields()[*stored];
        let converted = |(entries, codes)| {
            Ok((to_table_type(entries, own, self.view.schema.field(column))?, codes))
        };
        columns.hold(*stored)?.map(converted).transpose()
    }

    pub(super) fn get(
        &mut self,
        column: usize,
        selection: Option<&FilterPredicate>,
    ) -> Result<ArrayRef> {
        let info = &self.view.description().chunks[self.chunk];
        match (&self.view.sources[column], &mut self.stored) {
            (ColumnSource::Stored(stored), Some(columns)) => {
                let array = columns.column(*stored, selection)?;
                let own = &self.view.description().header.schema.fields()[*stored];
                to_table_type(array, own, self.view.schema.field(column))
            }
            (ColumnSource::Stored(_), None) => Err(Error::internal("a column was not planned for")),
            (ColumnSource::Constant(value), _) => {
                Ok(value.to_array_of_size(selection.map_or(info.rows, FilterPredicate::count))?)
            }
            (ColumnSource::RowIndex, _) => {
                let rows = Int64Array::from_iter_values(info.row_range().map(|row| row as i64));
                Ok(match selection {
                    Some(selection) => selection.filter(&rows)?,
                    None => Arc::new(rows),
                })
            }
        }
    }
}
