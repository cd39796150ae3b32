//! One chunk to one batch: the filter's columns first, then the others for the rows that pass.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, RecordBatch};
use arrow::compute::FilterPredicate;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::Projector;
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr_adapter::rewrite::rewrite_input_file_name_in_projection;
use permafrost_core::file::LoadedChunk;
use permafrost_format::Result;

use super::column_groups;
use super::columns::{Columns, Inputs, selection_of};
use super::filter::{Conjunct, Passing};
use super::source::ArchiveSource;
use super::view::FileView;

pub(super) struct BatchReader {
    pub view: FileView,

    rows: Option<Range<u64>>,
    filter: Vec<Conjunct>,
    output: (Inputs, Projector),
    /// The file's columns behind both.
    pub stored: Vec<usize>,
}

impl BatchReader {
    pub(super) fn new(source: &ArchiveSource, view: FileView) -> Result<Self> {
        let own = source.filter.iter().flat_map(split_conjunction).map(|conjunct| (conjunct, None));
        let of_joins =
            source.join_filters.iter().map(|(filter, payoff)| (filter, Some(payoff.clone())));
        let conjunct = |(expression, payoff)| Conjunct::new(expression, payoff, &view.schema);
        let filter: Vec<Conjunct> = own.chain(of_joins).map(conjunct).collect::<Result<_>>()?;
        let projection = rewrite_input_file_name_in_projection(
            source.projection.clone(),
            view.archive.object.meta.location.as_ref(),
        )?;
        let inputs = Inputs::of(projection.expr_iter(), &view.schema)?;
        // DataFusion would search the schema for each column, which is slow for thousands.
        let names = inputs.schema.fields().iter().map(|field| field.name().as_str());
        let places: HashMap<&str, usize> = names.zip(0..).collect();
        let projection = projection.try_map_exprs(|expression| {
            let name = expression.downcast_ref::<Column>().map(Column::name);
            match name.and_then(|name| places.get_key_value(name)) {
                Some((name, &place)) => Ok(Arc::new(Column::new(name, place))),
                None => reassign_expr_columns(expression, &inputs.schema),
            }
        })?;
        let projector = projection.make_projector_with_schema_metadata(
            &inputs.schema,
            &source.projection.project_schema(&view.schema)?,
        )?;
        let stored = view.stored_columns(
            filter
                .iter()
                .flat_map(|conjunct| &conjunct.inputs.columns)
                .chain(&inputs.columns)
                .copied(),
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
        let (in_range, mut all) = (self.rows_in(chunk), BooleanBufferBuilder::new(rows));
        all.append_n(in_range.start, false);
        all.append_n(in_range.len(), true);
        all.resize(rows);
        let mut passing = Passing::of(all.finish());
        passing.apply(&self.filter, &mut columns)?;
        let Passing { rows: kept, count, mut decoded } = passing;
        if count == 0 {
            return Ok(None);
        }
        let selection = (count < rows).then(|| selection_of(kept));
        let (inputs, projector) = &self.output;
        let mut shared = BTreeMap::new();
        if threads > 1 {
            let pending =
                inputs.columns.iter().copied().filter(|column| !decoded.contains_key(column));
            shared.extend(self.decode_together(
                chunk,
                pending.collect(),
                selection.as_ref(),
                loaded,
                threads,
            )?);
        }
        let column = |column| match (decoded.remove(&column).flatten(), &selection) {
            (Some(whole), Some(selection)) => Ok(selection.filter(&whole)?),
            (whole, _) => whole
                .or(shared.remove(&column))
                .map_or_else(|| columns.get(column, selection.as_ref()), Ok),
        };
        Ok(Some(projector.project_batch(&inputs.batch(count, column)?)?))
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
