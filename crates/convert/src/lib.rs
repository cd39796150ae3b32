//! Other formats to and from record batches, for `datafusion-permafrost`.
//!
//! Applications use that crate. Of this one, only what that crate exports again is stable.

// Zips and workbooks share helpers with the other formats.
#![cfg_attr(not(feature = "workbooks"), allow(dead_code, unused_imports))]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod export;
mod footer;
mod import;
mod json_text;
mod nested;
mod pandas;
mod parquet_annotations;

pub use export::{
    CsvOptions, Dictionaries, Encoder, ExportFormat, LinesEncoder, SampledCsvSize, texts_of,
};
pub use import::{
    DroppedRows, InputFile, InputOptions, InputOptionsExt, InputSummary, InputTable, LineForm,
    SourceFacts, SourceFile, cast_as_input, detect_for_fuzzing, has_table_extension, is_litter,
    is_named_as_log,
};
pub use pandas::RowLabels;
