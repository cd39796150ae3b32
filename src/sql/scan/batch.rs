//! One chunk to one batch: the filter's columns first, then the others for the rows that pass.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, FilterPredicate};
use arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_boolean_array;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::Projector;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr_adapter::rewrite::rewrite_input_file_name_in_projection;
use permafrost_core::internal::{ErrorExt, LoadedChunk, OpenChunk};
use permafrost_core::{Error, Result};

use super::column_groups;
use super::source::ArchiveSource;
use super::view::{ColumnSource, FileView};
use crate::sql::table::convert;

pub(super) struct BatchReader {
    pub view: FileView,

    rows: Option<Range<u64>>,
    filter: Option<(Inputs, Arc<dyn PhysicalExpr>)>,
    output: (Inputs, Projector),
    /// The file's columns behind both.
    pub stored: Vec<usize>,
}

/// The table's columns that an expression reads.
struct Inputs {
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl Inputs {
    fn of(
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

    fn batch(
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

impl BatchReader {
    pub(super) fn new(source: &ArchiveSource, view: FileView) -> Result<Self> {
        let narrow = |filter: &Arc<dyn PhysicalExpr>| {
            let inputs = Inputs::of([filter.clone()].into_iter(), &view.schema)?;
            let filter = reassign_expr_columns(filter.clone(), &inputs.schema)?;
            Ok::<_, Error>((inputs, filter))
        };
        let filter = source.filter.as_ref().map(narrow).transpose()?;
        let projection = rewrite_input_file_name_in_projection(
            source.projection.clone(),
            view.archive.object.meta.location.as_ref(),
        )?;
        let inputs = Inputs::of(projection.expr_iter(), &view.schema)?;
        let projection = projection
            .try_map_exprs(|expression| reassign_expr_columns(expression, &inputs.schema))?;
        let projector = projection.make_projector_with_schema_metadata(
            &inputs.schema,
            &source.projection.project_schema(&view.schema)?,
        )?;
        let stored = view.stored_columns(
            filter.iter().flat_map(|(inputs, _)| &inputs.columns).chain(&inputs.columns).copied(),
        );
        Ok(Self {
            view,
            rows: source.settings.rows.clone(),
            filter,
            output: (inputs, projector),
            stored,
        })
    }

    /// The positions in a chunk of the rows that lie in the table's row range.
    pub(super) fn rows_in(&self, chunk: usize) -> Range<usize> {
        let info = &self.view.description().chunks[chunk];
        let position = |row: u64| row.saturating_sub(info.first_row).min(info.rows as u64) as usize;
        self.rows.as_ref().map_or(0..info.rows, |rows| position(rows.start)..position(rows.end))
    }

    /// `None` if no row passes.
    pub(super) fn decode(
        &self,
        chunk: usize,
        loaded: &LoadedChunk,
        threads: usize,
    ) -> Result<Option<RecordBatch>> {
        loaded.with_columns(|stored| {
            self.filter_and_project(Columns { view: &self.view, chunk, stored }, loaded, threads)
        })
    }

    fn filter_and_project(
        &self,
        mut columns: Columns,
        loaded: &LoadedChunk,
        threads: usize,
    ) -> Result<Option<RecordBatch>> {
        let chunk = columns.chunk;
        let rows = self.view.description().chunks[chunk].rows;
        let mut ready: BTreeMap<usize, ArrayRef> = BTreeMap::new();
        let passing = self.passing_rows(chunk, &mut columns, &mut ready)?;
        let count = passing.as_ref().map_or(rows, BooleanBuffer::count_set_bits);
        if count == 0 {
            return Ok(None);
        }
        let select =
            |passing| FilterBuilder::new(&BooleanArray::new(passing, None)).optimize().build();
        let selection = passing.filter(|_| count < rows).map(select);
        let (inputs, projector) = &self.output;
        ready.retain(|column, _| inputs.columns.contains(column));
        if let Some(selection) = &selection {
            ready
                .values_mut()
                .try_for_each(|array| selection.filter(array).map(|kept| *array = kept))?;
        }
        if threads > 1 {
            let pending =
                inputs.columns.iter().copied().filter(|column| !ready.contains_key(column));
            let decoded = self.decode_together(
                chunk,
                pending.collect(),
                selection.as_ref(),
                loaded,
                threads,
            )?;
            ready.extend(decoded);
        }
        let column = |column| {
            ready.remove(&column).map_or_else(|| columns.get(column, selection.as_ref()), Ok)
        };
        Ok(Some(projector.project_batch(&inputs.batch(count, column)?)?))
    }

    /// The rows in the range that pass the filter, or `None` for all. The columns that the filter
    /// has decoded go to `decoded`.
    fn passing_rows(
        &self,
        chunk: usize,
        columns: &mut Columns,
        decoded: &mut BTreeMap<usize, ArrayRef>,
    ) -> Result<Option<BooleanBuffer>> {
        let (rows, in_range) = (self.view.description().chunks[chunk].rows, self.rows_in(chunk));
        let Some((inputs, filter)) = &self.filter else {
            return Ok((in_range.len() < rows)
                .then(|| BooleanBuffer::collect_bool(rows, |row| in_range.contains(&row))));
        };
        let batch = inputs.batch(rows, |column| columns.get(column, None))?;
        decoded.extend(inputs.columns.iter().copied().zip(batch.columns().iter().cloned()));
        // Rows outside the range are not the table's, so the filter must not fail on them.
        let verdicts = filter
            .evaluate(&batch.slice(in_range.start, in_range.len()))?
            .into_array(in_range.len())?;
        let verdicts = as_boolean_array(&verdicts)?;
        let passing = verdicts
            .nulls()
            .map_or_else(|| verdicts.values().clone(), |known| verdicts.values() & known.inner());
        if in_range.len() == rows {
            return Ok(Some(passing));
        }
        let passes = |row: usize| in_range.contains(&row) && passing.value(row - in_range.start);
        Ok(Some(BooleanBuffer::collect_bool(rows, passes)))
    }

    /// Decodes those of `columns` that are worth sharing among threads, which may be none.
    fn decode_together(
        &self,
        chunk: usize,
        columns: Vec<usize>,
        selection: Option<&FilterPredicate>,
        loaded: &LoadedChunk,
        threads: usize,
    ) -> Result<Vec<(usize, ArrayRef)>> {
        let by_stored: BTreeMap<usize, usize> = columns
            .into_iter()
            .filter_map(|column| Some((*self.view.stored_columns([column]).first()?, column)))
            .collect();
        let groups = column_groups::form(
            self.view.description(),
            chunk,
            &by_stored.keys().copied().collect::<Vec<_>>(),
        );
        if groups.is_empty() {
            return Ok(Vec::new());
        }
        column_groups::share(groups, threads, |assigned| {
            loaded.with_columns(|stored| {
                let mut columns = Columns { view: &self.view, chunk, stored };
                let assigned = assigned.map(|stored| by_stored[&stored]);
                assigned.map(|column| Ok((column, columns.get(column, selection)?))).collect()
            })
        })
    }
}

/// The table's columns in one chunk.
struct Columns<'a, 'chunk> {
    view: &'a FileView,
    chunk: usize,
    stored: Option<OpenChunk<'chunk>>,
}

impl Columns<'_, '_> {
    fn get(&mut self, column: usize, selection: Option<&FilterPredicate>) -> Result<ArrayRef> {
        let info = &self.view.description().chunks[self.chunk];
        match (&self.view.sources[column], &mut self.stored) {
            (ColumnSource::Stored(stored), Some(columns)) => {
                let array = columns.column(*stored, selection)?;
                let own = &self.view.description().header.schema.fields()[*stored];
                convert(array, own, self.view.schema.field(column))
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
