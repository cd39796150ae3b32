//! The order of a scan's rows: what it can promise, and which chunks a sort would like first.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use permafrost_format::layout::bound_type;
use permafrost_format::options::SortKey;

use super::pruning::Containers;
use super::source::ScanFile;
use super::view::FileView;

/// The order that `sort_by` has recorded, as far as DataFusion surely compares in the same way.
pub(super) fn recorded(view: &FileView) -> Option<LexOrdering> {
    let header = Some(&view.description().header).filter(|header| !header.sort_by.is_empty())?;
    let expression = |SortKey { column, descending, .. }: SortKey| {
        let (index, field) = view.schema.column_with_name(&column)?;
        let own = header.schema.field_with_name(&column).ok()?;
        // Sorting tells -0.0 from 0.0, and one NaN from another, where a query may not.
        let is_certain = (own.data_type(), own.metadata()) == (field.data_type(), field.metadata())
            && !bound_type(own.data_type()).is_floating();
        let options = SortOptions::new(descending, descending);
        is_certain.then(|| PhysicalSortExpr::new(Arc::new(Column::new(&column, index)), options))
    };
    LexOrdering::new(header.order().into_iter().map_while(expression))
}

/// The first key of a sort. Its best chunks go first, so that a top-k can prune the rest.
#[derive(Clone, Copy)]
pub(super) struct SortWish {
    /// Of the table.
    column: usize,
    options: SortOptions,
}

impl SortWish {
    pub(super) fn of(order: &[PhysicalSortExpr], projection: &ProjectionExprs) -> Option<Self> {
        let first = order.first()?;
        let projected = projection.iter().nth(first.expr.downcast_ref::<Column>()?.index())?;
        Some(Self {
            column: projected.expr.downcast_ref::<Column>()?.index(),
            options: first.options,
        })
    }

    /// For each chunk, the bound that would be sorted first.
    fn best_bounds(self, view: &FileView) -> Option<ArrayRef> {
        let bounds = view.bounds(self.column)?;
        if self.options.descending { bounds.max } else { bounds.min }
    }

    pub(super) fn order_chunks(self, view: &FileView, chunks: &mut [usize]) {
        let compare = self
            .best_bounds(view)
            .and_then(|bounds| make_comparator(&bounds, &bounds, self.options).ok());
        if let Some(compare) = compare {
            chunks.sort_by(|&a, &b| compare(a, b));
        }
    }

    pub(super) fn order_files(
        self,
        files: Vec<PartitionedFile>,
        schema: &SchemaRef,
    ) -> Vec<PartitionedFile> {
        let best_bound = |file: &PartitionedFile| {
            let details = ScanFile::of(file).ok()?;
            let view =
                FileView::new(details.archive.clone()?, &details.keys, schema.clone()).ok()?;
            let is_own =
                |&chunk: &usize| super::split::holds(file, &view.description().chunks[chunk].frame);
            let bounds = self.best_bounds(&view)?;
            let compare = make_comparator(&bounds, &bounds, self.options).ok()?;
            let best = (0..bounds.len()).filter(is_own).min_by(|&a, &b| compare(a, b))?;
            ScalarValue::try_from_array(&bounds, best).ok()
        };
        if files.len() < 2 {
            return files;
        }
        let mut ranked = Vec::from_iter(files.into_iter().map(|file| (best_bound(&file), file)));
        ranked.sort_by(|(a, _), (b, _)| {
            let ascending = a.partial_cmp(b).unwrap_or(Ordering::Equal);
            if self.options.descending { ascending.reverse() } else { ascending }
        });
        ranked.into_iter().map(|(_, file)| file).collect()
    }
}
