//! What the indexes tell the planner.
//!
//! Only row and null counts are exact. Bounds may be cut short or come from keys, and DataFusion
//! keeps an exact bound exact through casts that do not keep its order.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::compute::concat;
use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::Accumulator;

use super::pruning::{Bounds, Containers};
use super::view::{ColumnSource, FileView};

pub(super) fn statistics(
    views: &[FileView],
    schema: &SchemaRef,
    columns: &[usize],
    range: Option<&Range<u64>>,
) -> Statistics {
    let within =
        |rows: u64| range.map_or(rows, |range| range.end.min(rows).saturating_sub(range.start));
    let rows: u64 = views.iter().map(|view| within(view.description().rows())).sum();
    let mut statistics =
        Statistics::new_unknown(schema).with_num_rows(Precision::Exact(rows as usize));
    let mut total_bytes = 0;
    for &column in columns {
        let mut described = describe(views, column);
        let bytes = schema
            .field(column)
            .data_type()
            .primitive_width()
            .map_or_else(|| decoded_bytes(views, column), |width| width * rows as usize);
        described.byte_size = Precision::Inexact(bytes);
        total_bytes += bytes;
        statistics.column_statistics[column] =
            if range.is_some() { described.to_inexact() } else { described };
    }
    statistics.with_total_byte_size(Precision::Inexact(total_bytes))
}

fn describe(views: &[FileView], column: usize) -> ColumnStatistics {
    let mut statistics = ColumnStatistics::new_unknown();
    let Some(bounds) =
        views.iter().map(|view| view.bounds(column)).collect::<Option<Vec<Bounds>>>()
    else {
        return statistics;
    };
    let nulls = |bounds: &Bounds| {
        Some(
            bounds
                .null_counts
                .as_ref()
                .filter(|counts| counts.null_count() == 0)?
                .values()
                .iter()
                .sum::<u64>(),
        )
    };
    if let Some(nulls) = bounds.iter().map(nulls).sum::<Option<u64>>() {
        statistics.null_count = Precision::Exact(nulls as usize);
    }
    // Bounds serve only to estimate selectivity, which DataFusion does for numbers and times.
    if views.first().is_some_and(|view| view.schema.field(column).data_type().is_primitive()) {
        statistics.min_value =
            extreme(bounds.iter().map(|bounds| &bounds.min), MinAccumulator::try_new)
                .map_or(Precision::Absent, Precision::Inexact);
        statistics.max_value =
            extreme(bounds.iter().map(|bounds| &bounds.max), MaxAccumulator::try_new)
                .map_or(Precision::Absent, Precision::Inexact);
    }
    statistics
}

/// `None` unless every chunk has a bound.
fn extreme<'a, A: Accumulator>(
    bounds: impl Iterator<Item = &'a Option<ArrayRef>>,
    accumulator: fn(&arrow::datatypes::DataType) -> datafusion::error::Result<A>,
) -> Option<ScalarValue> {
    let bounds: Vec<&dyn Array> = bounds.map(|bounds| bounds.as_deref()).collect::<Option<_>>()?;
    let all = concat(&bounds).ok().filter(|all| all.null_count() == 0 && !all.is_empty())?;
    let mut accumulator = accumulator(all.data_type()).ok()?;
    accumulator.update_batch(&[all]).ok()?;
    accumulator.evaluate().ok()
}

fn decoded_bytes(views: &[FileView], column: usize) -> usize {
    let of_file = |view: &FileView| -> usize {
        let stored = if let ColumnSource::Stored(stored) = view.sources[column] {
            stored
        } else {
            usize::MAX
        };
        view.description()
            .chunks
            .iter()
            .map(|chunk| {
                chunk.blocks.get(stored).map_or(16 * chunk.rows, |block| block.head.decoded_bytes)
            })
            .sum()
    };
    views.iter().map(of_file).sum()
}
