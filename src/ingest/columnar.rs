//! Parquet and Arrow IPC, which bring their own types.

use std::io::BufReader;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::reader::{FileReader, StreamReader};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::batch::{BATCH_ROWS, rows_per_batch};
use super::source::Source;
use super::{Batches, InputOptions, InputSummary, InputTable};
use crate::error::{Error, Result};

type Reader = Box<dyn RecordBatchReader + Send>;

pub(super) fn open_parquet(source: Source, options: &InputOptions) -> Result<InputTable> {
    let file = source.seekable()?;
    let (reader, schema, rows) = guarded("Parquet", || {
        let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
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

pub(super) fn open_arrow(source: Source, options: &InputOptions) -> Result<InputTable> {
    let has_footer = source.head()?.starts_with(b"ARROW1");
    let file = BufReader::new(source.seekable()?);
    let reader = guarded("Arrow", || {
        if has_footer {
            FileReader::try_new(file, None).map(|reader| Box::new(reader) as Reader)
        } else {
            StreamReader::try_new(file, None).map(|reader| Box::new(reader) as Reader)
        }
    })?;
    let schema = reader.schema();
    Ok(Slices::new("Arrow", source, reader, schema).into_table(None, options))
}

/// Runs a decoder that may panic on a damaged file.
fn guarded<T, E: ToString>(format: &str, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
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
            let Some(batch) = guarded(self.format, || self.reader.next().transpose())? else {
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
