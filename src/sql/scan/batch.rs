//! One chunk to one batch: the filter's columns first, then the others for the rows that pass.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::{ArrayRef, BooleanBufferBuilder, RecordBatch, RecordBatchOptions};
use arrow::compute::FilterPredicate;
use arrow::datatypes::SchemaRef;
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_expr_adapter::rewrite::rewrite_input_file_name_in_projection;
use permafrost_core::file::LoadedChunk;
use permafrost_format::Result;
use permafrost_format::options::ReadOptionsExt;

use super::aggregate::{Aggregation, Terms};
use super::column_groups;
use super::columns::Columns;
use super::computed::Computed;
use super::filter::{Conjunct, passing};
use super::passed::Passed;
use super::source::ArchiveSource;
use super::view::FileView;

pub(super) struct BatchReader {
    pub view: FileView,
    rows: Option<Range<u64>>,
    filter: Vec<Conjunct>,
    output: Output,
    /// The file's columns behind both.
    pub stored: Vec<usize>,
}

enum Output {
    Rows(Vec<Computed>, SchemaRef),
    Terms(Box<Aggregation>),
}

/// What a chunk gives.
pub(super) enum Yield {
    Rows(RecordBatch),
    Terms(Terms),
}

impl BatchReader {
    pub(super) fn new(source: &ArchiveSource, view: FileView) -> Result<Self> {
        let own = source.filter.iter().flat_map(split_conjunction).map(|conjunct| (conjunct, None));
        let of_joins =
            source.join_filters.iter().map(|(filter, payoff)| (filter, Some(payoff.clone())));
        let trusts_index = source.settings.read.prunes();
        let conjunct = |(it, payoff)| Conjunct::new(it, payoff, &view, trusts_index);
        let filter: Vec<Conjunct> = own.chain(of_joins).map(conjunct).collect::<Result<_>>()?;
        let projection = rewrite_input_file_name_in_projection(
            source.projection.clone(),
            view.archive.object.meta.location.as_ref(),
        )?;

        let mut columns =
            Vec::from_iter(filter.iter().flat_map(|it| &it.formula.inputs.columns).copied());
        let output = match &source.aggregate {
            Some(aggregate) => {
                let aggregation = Aggregation::new(aggregate.clone(), &projection, &view.schema)?;
                columns.extend(aggregation.columns());
                Output::Terms(Box::new(aggregation))
            }
            None => {
                let each = projection.iter().map(|it| Computed::new(&it.expr, &view.schema));
                let all: Vec<Computed> = each.collect::<Result<_>>()?;
                columns.extend(all.iter().flat_map(Computed::columns));
                Output::Rows(all, source.projection.project_schema(&view.schema)?.into())
            }
        };
        columns.sort_unstable();
        columns.dedup();
        let (stored, rows) = (view.stored_columns(columns), source.settings.rows.clone());
        Ok(Self { view, rows, filter, output, stored })
    }

    /// Takes out of `chunks` those whose partial states the index has, and returns these.
    pub(super) fn answer_from_index(&self, chunks: &mut Vec<usize>) -> Option<RecordBatch> {
        let Output::Terms(aggregation) = &self.output else { return None };
        let is_whole = |chunk: usize| {
            self.rows_in(chunk).len() == self.view.description().chunks[chunk].rows
                && self.filter.iter().all(|conjunct| conjunct.is_proven.value(chunk))
        };
        aggregation.answer_from_index(&self.view, chunks, is_whole)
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
    ) -> Result<Option<Yield>> {
        let rows = self.view.description().chunks[chunk].rows;
        let (in_range, mut all) = (self.rows_in(chunk), BooleanBufferBuilder::new(rows));
        all.append_n(in_range.start, false);
        all.append_n(in_range.len(), true);
        all.resize(rows);
        loaded.with_columns(|stored| {
            let mut columns = Columns::new(&self.view, chunk, stored);
            let kept = passing(all.finish(), (&self.filter, chunk), &mut columns)?;
            let mut passed = Passed::new(&mut columns, kept);
            let (output, schema) = match &self.output {
                _ if passed.count == 0 => return Ok(None),
                Output::Terms(it) => return Ok(Some(Yield::Terms(it.terms(&mut passed)?))),
                Output::Rows(output, schema) => (output, schema.clone()),
            };
            if threads > 1 {
                let plain = output.iter().filter(|it| matches!(it, Computed::Column(_)));
                let pending = plain.map(|it| it.columns()[0]).filter(|&it| !passed.is_decoded(it));
                let selection = passed.selection.as_ref();
                let made =
                    self.decode_together(chunk, pending.collect(), selection, loaded, threads)?;
                passed.made.extend(made);
            }
            let count = passed.count;
            let array = |it: &Computed| Ok(it.evaluate(&mut passed)?.into_array(count)?);
            let arrays = output.iter().map(array).collect::<Result<_>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(count));
            Ok(Some(Yield::Rows(RecordBatch::try_new_with_options(schema, arrays, &options)?)))
        })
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
                let mut columns = Columns::new(&self.view, chunk, stored);
                let assigned = assigned.map(|stored| by_stored[&stored]);
                assigned.map(|column| Ok((column, columns.get(column, selection)?))).collect()
            })
        })
    }
}
