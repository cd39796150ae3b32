//! Scans: planning which files and chunks to read, and reading them.

mod aggregate;
mod batch;
mod column_groups;
mod columns;
mod computed;
mod dynamic_filters;
mod filter;
mod lookup;
mod needs;
mod opener;
mod order;
mod passed;
mod payoff;
mod planning;
mod proof;
mod pruning;
mod repeats;
mod row_range;
mod source;
mod split;
mod statistics;
mod view;

use std::sync::Arc;

#[cfg(feature = "ballista")]
pub(crate) use aggregate::ScanAggregateExec;
pub(crate) use aggregate::ScanAggregateRule;
use arrow::compute::CastOptions;
use arrow::util::display::FormatOptions;
use datafusion::physical_expr::PhysicalExpr;
pub(super) use dynamic_filters::DynamicFiltersRule;
pub(crate) use needs::needs_of;
pub(super) use needs::{NeedsRule, retrieval};
pub(super) use planning::plan;
pub(super) use row_range::RowRangeRule;
#[cfg(feature = "ballista")]
pub(crate) use source::ScanFile;
pub(crate) use source::{ArchiveSource, ScanSettings};
pub(super) use view::row_index_field;

type Expression = Arc<dyn PhysicalExpr>;

/// Arrow's cast, without its NULL for what does not fit.
const STRICT: CastOptions = CastOptions { safe: false, format_options: FormatOptions::new() };
