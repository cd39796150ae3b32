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

pub(super) use dynamic_filters::DynamicFiltersRule;
pub(super) use planning::plan;
pub(super) use row_range::RowRangeRule;
#[cfg(feature = "ballista")]
pub(crate) use source::ScanFile;
pub(crate) use source::{ArchiveSource, ScanSettings};
pub(super) use view::row_index_field;
