//! Any file as a column of its lines.

/// The name of that column.
pub(crate) const LINE_COLUMN: &str = "line";
