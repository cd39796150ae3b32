//! Parquet files.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData,
};
use permafrost_format::Result;

use super::parquet_types::exact_schema;
use super::{Description, Reader, catching_panics};
use crate::import::batch::{BATCH_ROWS, VALUE_BYTES, rows_per_batch};
use crate::import::stored::StoredBytes;
use crate::parquet_annotations::annotated_fields;

pub(super) const PARQUET: &str = "Parquet";

pub(super) fn describe(bytes: &StoredBytes) -> Result<Description> {
    let found = catching_panics(PARQUET, || ArrowReaderMetadata::load(bytes, Default::default()))?;
    let rows = catching_panics(PARQUET, || count_rows(found.metadata()))?;
    let stated = found.metadata().file_metadata().num_rows();
    let warning = (stated != rows).then(|| {
        format!("the footer counts {stated} rows, but the row groups hold {rows}; all were read")
    });
    let decoded = exact_schema(found.schema(), found.parquet_schema(), bytes)?;
    let schema = annotated_fields(&decoded, found.parquet_schema())?;
    Ok(Description { decoded: Arc::new(decoded), schema, rows: rows.unsigned_abs(), warning })
}

/// The rows of the row groups, if no other count in the file says that there should be more.
fn count_rows(metadata: &ParquetMetaData) -> Result<i64, String> {
    let mut total = 0i64;
    for (number, group) in metadata.row_groups().iter().enumerate() {
        let rows = group.num_rows();
        for column in group.columns() {
            let values = column.num_values();
            let is_repeated = column.column_descr().max_rep_level() > 0;
            if rows < 0 || values < rows || (values > rows && (!is_repeated || rows == 0)) {
                let name = column.column_path();
                return Err(format!(
                    "row group {number} counts {rows} rows, but {values} values in {name}"
                ));
            }
        }
        total = total.saturating_add(rows);
    }
    // Some writers leave the total at zero.
    match metadata.file_metadata().num_rows() {
        stated if stated > total || total < 0 => {
            Err(format!("its footer counts {stated} rows, but its row groups hold {total}"))
        }
        _ => Ok(total),
    }
}

pub(super) fn read(bytes: StoredBytes, decoded: &SchemaRef, rows: u64) -> Result<Reader> {
    catching_panics(PARQUET, || {
        let found = ArrowReaderMetadata::load(&bytes, Default::default())?;
        let metadata = Arc::new(with_total(found.metadata(), rows.cast_signed()));
        let batch_rows = metadata.row_groups().iter().map(batch_rows).min().unwrap_or(BATCH_ROWS);
        let mut options = ArrowReaderOptions::new();
        if Schema::fields(decoded) != found.schema().fields() {
            options = options.with_schema(decoded.clone());
        }
        let metadata = ArrowReaderMetadata::try_new(metadata, options)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata);
        Ok::<Reader, ParquetError>(Box::new(builder.with_batch_size(batch_rows).build()?))
    })
}

/// The reader caps its batches at the footer's total, so at zero it would read nothing.
fn with_total(metadata: &ParquetMetaData, rows: i64) -> ParquetMetaData {
    let file = metadata.file_metadata();
    let file = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    ParquetMetaData::new(file, metadata.row_groups().to_vec())
}

fn batch_rows(group: &RowGroupMetaData) -> usize {
    let size = |count: i64| usize::try_from(count).unwrap_or_default();
    let decoded = |column: &ColumnChunkMetaData| {
        let text = column.unencoded_byte_array_data_bytes().unwrap_or_default();
        size(
            text.max(column.uncompressed_size())
                .max(column.num_values().saturating_mul(VALUE_BYTES as i64)),
        )
    };
    let bytes = group.columns().iter().map(decoded).fold(0, usize::saturating_add);
    rows_per_batch(size(group.num_rows()), bytes)
}
