//! Batches in, files out.

mod binary;
mod round_trip;
mod text;

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Schema};

use super::*;

/// The file and the warnings.
fn export_with(
    format: ExportFormat,
    batches: &[RecordBatch],
    options: CsvOptions,
) -> (Vec<u8>, Vec<String>) {
    let mut dictionaries = Dictionaries::default();
    if format == ExportFormat::Arrow {
        batches.iter().for_each(|batch| dictionaries.collect(batch).unwrap());
    }
    let mut encoder =
        Encoder::new(format, batches[0].schema(), &options, dictionaries, &Scratch::default())
            .unwrap();
    let mut file: Vec<u8> =
        batches.iter().flat_map(|batch| encoder.write(batch).unwrap()).collect();
    let mut warnings = Vec::new();
    encoder.finish(&mut warnings).unwrap().read_to_end(&mut file).unwrap();
    (file, warnings)
}

pub(crate) fn export(format: ExportFormat, batches: &[RecordBatch]) -> Vec<u8> {
    export_with(format, batches, CsvOptions::default()).0
}

fn one_column(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("a", Arc::new(array) as ArrayRef, true)]).unwrap()
}
