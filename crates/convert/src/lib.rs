//! Other formats to and from record batches, for `datafusion-permafrost`.
//!
//! Applications use that crate. Of this one, only what that crate exports again is stable.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod export;
mod footer;
mod import;
mod json_text;
mod nested;
mod pandas;
mod parquet_annotations;

pub use export::{CsvOptions, Dictionaries, Encoder, ExportFormat, SampledCsvSize};
pub use import::{
    DroppedRows, InputFile, InputOptions, InputOptionsExt, InputSummary, InputTable, LineForm,
    SourceFacts, SourceFile, cast_as_input, detect_for_fuzzing, is_named_as_log,
};
pub use pandas::RowLabels;
