//! Scans: planning which files and chunks to read, and reading them.

mod chunk;
mod opener;
mod planning;
mod pruning;
mod row_range;
mod sound_filters;
mod source;
mod split;
mod statistics;
mod teams;
mod view;

pub(super) use planning::plan;
pub(super) use row_range::RowRangeRule;
pub(super) use sound_filters::SoundFiltersRule;
#[cfg(feature = "ballista")]
pub(crate) use source::ScanFile;
pub(crate) use source::{ArchiveSource, ScanSettings};
