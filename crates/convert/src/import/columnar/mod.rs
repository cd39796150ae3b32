//! Parquet and Arrow IPC, which bring their own types.

mod parquet_types;

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use permafrost_core::internal::{ErrorExt, Scratch};
use permafrost_core::{Error, Result};

use self::parquet_types::exact_schema;
use super::batch::{BATCH_ROWS, rows_per_batch};
use super::source::Source;
use super::{Batches, InputOptions, InputSummary, InputTable};

type Reader = Box<dyn RecordBatchReader + Send>;

pub(super) fn open_parquet(
    mut source: Source,
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<InputTable> {
    let file = source.seekable(scratch)?;
    let mut found =
        catching_panics("Parquet", || ArrowReaderMetadata::load(&file, Default::default()))?;
    let exact = exact_schema(found.schema(), found.parquet_schema(), &file)?;
    let (reader, schema, rows) = catching_panics("Parquet", || {
        if exact != **found.schema() {
            let options = ArrowReaderOptions::new().with_schema(exact.into());
            found = ArrowReaderMetadata::try_new(found.metadata().clone(), options)?;
        }
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, found);
        let metadata = builder.metadata();
        let rows = u64::try_from(metadata.file_metadata().num_rows()).ok();
        let batch_rows = metadata.row_groups().iter().map(batch_rows).min().unwrap_or(BATCH_ROWS);
        let schema = builder.schema().clone();
        builder.with_batch_size(batch_rows).build().map(|reader| (reader, schema, rows))
    })?;
    Ok(Slices::new("Parquet", source, Box::new(reader), schema).into_table(rows, options))
}

fn batch_rows(group: &RowGroupMetaData) -> usize {
    let size = |count: i64| usize::try_from(count).unwrap_or_default();
    let decoded = |column: &ColumnChunkMetaData| {
        let text = column.unencoded_byte_array_data_bytes().unwrap_or_default();
        size(text.max(column.uncompressed_size()).max(column.num_values().saturating_mul(8)))
    };
    let bytes = group.columns().iter().map(decoded).fold(0, usize::saturating_add);
    rows_per_batch(size(group.num_rows()), bytes)
}

pub(super) fn open_arrow(
    mut source: Source,
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<InputTable> {
    let has_footer = source.head()?.starts_with(b"ARROW1");
    let file = BufReader::new(source.seekable(scratch)?);
    let reader = catching_panics("Arrow", || {
        if has_footer {
            FileReader::try_new(file, None).map(|reader| Box::new(reader) as Reader)
        } else {
            StreamReader::try_new(file, None).map(|reader| Box::new(WholeStream(reader)) as Reader)
        }
    })?;
    let schema = reader.schema();
    Ok(Slices::new("Arrow", source, reader, schema).into_table(None, options))
}

/// Arrow's reader stops in silence at the first end marker, and where a message is cut after
/// fewer than four bytes.
struct WholeStream(StreamReader<BufReader<File>>);

impl WholeStream {
    fn check_end(&mut self) -> Result<(), ArrowError> {
        let file = self.0.get_mut();
        let fault = if !file.fill_buf()?.is_empty() {
            "more follows the end of its stream; freeze each stream on its own"
        } else if file.stream_position()? % 4 != 0 {
            "it is cut short"
        } else {
            return Ok(());
        };
        Err(ArrowError::IpcError(fault.to_owned()))
    }
}

impl Iterator for WholeStream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().or_else(|| self.check_end().err().map(Err))
    }
}

impl RecordBatchReader for WholeStream {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}

/// Runs a decoder that may panic on a damaged file.
pub(super) fn catching_panics<T, E: ToString>(
    format: &str,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged".to_owned(),
    };
    Err(Error::input(format!("cannot read this as a {format} file: {cause}")))
}

/// Cuts the batches of a reader down to size.
struct Slices {
    format: &'static str,
    source: Source,
    reader: Reader,
    schema: SchemaRef,
    rest: RecordBatch,
    slice_rows: usize,
}

impl Slices {
    fn new(format: &'static str, source: Source, reader: Reader, schema: SchemaRef) -> Self {
        let rest = RecordBatch::new_empty(Schema::empty().into());
        Self { format, source, reader, schema, rest, slice_rows: BATCH_ROWS }
    }

    fn into_table(self, rows: Option<u64>, options: &InputOptions) -> InputTable {
        let mut summary = InputSummary::new(&self.format.to_lowercase());
        if options.all_text || !options.text_columns.is_empty() {
            summary.warnings.push(format!(
                "{} columns keep their own types; --all-text and --text-columns do not apply",
                self.format
            ));
        }
        InputTable::new(self.schema.clone(), rows, summary, self)
    }
}

impl Batches for Slices {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rest.num_rows() == 0 {
            let Some(batch) = catching_panics(self.format, || self.reader.next().transpose())?
            else {
                return self.source.check_unchanged().map(|()| None);
            };
            let (_, columns, rows) = batch.into_parts();
            let sizes = columns.iter().map(|column| column.to_data().get_slice_memory_size());
            self.slice_rows = rows_per_batch(rows, sizes.flatten().sum());
            // Parquet's batches lack the metadata of the file's schema.
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            self.rest = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        }
        let rows = self.slice_rows.min(self.rest.num_rows());
        let slice = self.rest.slice(0, rows);
        self.rest = self.rest.slice(rows, self.rest.num_rows() - rows);
        Ok(Some(slice))
    }
}
