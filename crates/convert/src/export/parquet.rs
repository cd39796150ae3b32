//! Parquet whose types other readers understand.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, Result};

use crate::leaves::map_leaves;

/// A row group is closed at this size, so that memory does not follow the row count.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(super) struct ParquetEncoder {
    writer: ArrowWriter<Vec<u8>>,
    schema: SchemaRef,
}

impl ParquetEncoder {
    pub(super) fn new(schema: &Schema) -> Result<Self> {
        let fields: Vec<_> = schema.fields().iter().map(portable).collect::<Result<_>>()?;
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        let properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
        let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()));
        Ok(Self { writer: writer.map_err(ArrowError::from)?, schema })
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let columns = batch.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| convert(column, field));
        let batch = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?)?;
        self.writer.write(&batch).map_err(ArrowError::from)?;
        if self.writer.memory_size() > ROW_GROUP_BYTES {
            self.writer.flush().map_err(ArrowError::from)?;
        }
        Ok(std::mem::take(self.writer.inner_mut()))
    }

    pub(super) fn finish(self) -> Result<Vec<u8>> {
        Ok(self.writer.into_inner().map_err(ArrowError::from)?)
    }
}

/// Parquet has no unit of seconds and no 64-bit dates: other readers would see bare integers.
fn portable(field: &FieldRef) -> Result<FieldRef> {
    let mut change = |leaf: &DataType| match leaf {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            Ok(DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))
        }
        DataType::Time32(TimeUnit::Second) => Ok(DataType::Time32(TimeUnit::Millisecond)),
        DataType::Date64 => Ok(DataType::Date32),
        DataType::Union(..) => Err(unfit("unions", field)),
        other => Ok(other.clone()),
    };
    // The writer builds a dictionary of its own, in another order.
    Ok(Arc::new(map_leaves(field, &mut change)?.as_ref().clone().with_dict_is_ordered(false)))
}

fn convert(column: &ArrayRef, field: &FieldRef) -> Result<ArrayRef> {
    if column.data_type() == field.data_type() {
        return Ok(column.clone());
    }
    let comes_back = |converted: &ArrayRef| {
        cast(converted, column.data_type()).is_ok_and(|back| back.to_data() == column.to_data())
    };
    let converted = cast(column, field.data_type()).ok().filter(comes_back);
    converted.ok_or_else(|| unfit("some of these dates or times", field))
}

fn unfit(what: &str, field: &FieldRef) -> Error {
    Error::input(format!("Parquet cannot hold {what}; unfreeze to .arrow")).in_column(field.name())
}
