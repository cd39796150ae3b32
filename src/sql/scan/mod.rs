//! Scans: planning which files and chunks to read, and reading them.

mod batch;
mod column_groups;
mod columns;
mod dynamic_filters;
mod filter;
mod lookup;
mod opener;
mod order;
mod planning;
mod pruning;
mod row_range;
mod source;
mod split;
mod statistics;
mod view;

use arrow::compute::CastOptions;
use arrow::util::display::FormatOptions;
pub(super) use dynamic_filters::DynamicFiltersRule;
pub(super) use planning::plan;
pub(super) use row_range::RowRangeRule;
#[cfg(feature = "ballista")]
pub(crate) use source::ScanFile;
pub(crate) use source::{ArchiveSource, ScanSettings};
pub(super) use view::row_index_field;

/// Arrow's cast, without its NULL for what does not fit.
const STRICT: CastOptions = CastOptions { safe: false, format_options: FormatOptions::new() };
