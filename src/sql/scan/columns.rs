//! The table's columns in one chunk, and the batches that expressions read from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, FilterPredicate};
use arrow::datatypes::SchemaRef;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::collect_columns;
use permafrost_format::encoding::Coded;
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
    view: &'a FileView,
    chunk: usize,
    stored: Option<OpenChunk<'chunk>>,
    /// Those that are kept decoded, each with its array once that has been made of all the rows.
    pub held: BTreeMap<usize, Option<ArrayRef>>,
}

impl<'a, 'chunk> Columns<'a, 'chunk> {
    pub(super) fn new(view: &'a FileView, chunk: usize, stored: Option<OpenChunk<'chunk>>) -> Self {
        Self { view, chunk, stored, held: BTreeMap::new() }
    }

    pub(super) fn is_constant(&self, column: usize) -> bool {
        matches!(self.view.sources.get(column), Some(ColumnSource::Constant(_)))
    }

    /// Keeps a column decoded, and returns its codes if it has any. Entries are in the table's type.
    pub(super) fn hold(&mut self, column: usize) -> Result<Option<Coded>> {
        let (Some(ColumnSource::Stored(stored)), Some(columns)) =
            (self.view.sources.get(column), &mut self.stored)
        else {
            return Ok(None);
        };
        self.held.entry(column).or_default();
        let Some(coded) = columns.hold(*stored)? else { return Ok(None) };
        let own = &self.view.description().header.schema.fields()[*stored];
        let entries =
            coded.entries.map(|it| to_table_type(it, own, self.view.schema.field(column)));
        Ok(Some(Coded { entries: entries.transpose()?, ..coded }))
    }

    pub(super) fn get(
        &mut self,
        column: usize,
        selection: Option<&FilterPredicate>,
    ) -> Result<ArrayRef> {
        if let Some(Some(whole)) = self.held.get(&column) {
            return selection.map_or_else(|| Ok(whole.clone()), |rows| Ok(rows.filter(whole)?));
        }
        let array = self.decode(column, selection)?;
        if selection.is_none() {
            self.held.entry(column).and_modify(|whole| *whole = Some(array.clone()));
        }
        Ok(array)
    }

    fn decode(&mut self, column: usize, selection: Option<&FilterPredicate>) -> Result<ArrayRef> {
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
