//! Parquet whose types other readers understand.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use permafrost_format::{Error, ErrorExt, Result};

use crate::footer::footer_keys;
use crate::json_text::{JSON, with_extension};
use crate::nested::{children, map_leaves, with_leaves_of};
use crate::parquet_annotations::annotated_columns;

/// A row group is closed at this size, so that memory does not follow the row count.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(super) struct ParquetEncoder {
    writer: ArrowWriter<Vec<u8>>,
    schema: SchemaRef,
}

impl ParquetEncoder {
    pub(super) fn new(schema: &Schema) -> Result<Self> {
        let fields: Vec<_> = schema.fields().iter().map(portable).collect::<Result<_>>()?;

        let keys = footer_keys(schema);
        let schema =
            Arc::new(Schema::new_with_metadata(fields, keys.clone().into_iter().collect()));
        let keys = keys.into_iter().map(|(key, value)| KeyValue::new(key, value));
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_key_value_metadata(Some(keys.collect()));
        let columns = ArrowSchemaConverter::new().convert(&schema).map_err(ArrowError::from)?;
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_parquet_schema(annotated_columns(&columns, &schema)?);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options);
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

/// Parquet has no unit of seconds and no 64-bit dates: other readers would see bare integers. Nor
/// has it a struct without fields, which becomes the JSON text `{}`.
fn portable(field: &FieldRef) -> Result<FieldRef> {
    let mut change = |leaf: Field| {
        let data_type = match leaf.data_type() {
            DataType::Timestamp(TimeUnit::Second, zone) => {
                DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
            }
            DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
            DataType::Date64 => DataType::Date32,
            // The writer panics on a dictionary of these, which is what Polars makes.
            DataType::Utf8View if has_dictionary(field) => DataType::Utf8,
            DataType::Struct(_) => {
                return Ok(with_extension(leaf.with_data_type(DataType::Utf8), JSON));
            }
            DataType::Union(..) => return Err(unfit("unions", field)),
            other => other.clone(),
        };
        Ok(leaf.with_data_type(data_type))
    };
    // The writer builds a dictionary of its own, in another order.
    Ok(Arc::new(map_leaves(field, &mut change)?.as_ref().clone().with_dict_is_ordered(false)))
}

fn has_dictionary(field: &FieldRef) -> bool {
    let data_type = field.data_type();
    matches!(data_type, DataType::Dictionary(..)) || children(data_type).iter().any(has_dictionary)
}

fn convert(column: &ArrayRef, field: &FieldRef) -> Result<ArrayRef> {
    with_leaves_of(column, field.data_type(), &|leaf, data_type| {
        if let Some(objects) = leaf.as_struct_opt() {
            let text = (0..objects.len()).map(|row| objects.is_valid(row).then_some("{}"));
            return Ok(Arc::new(StringArray::from_iter(text)));
        }
        let comes_back = |converted: &ArrayRef| {
            cast(converted, leaf.data_type()).is_ok_and(|back| back.to_data() == leaf.to_data())
        };
        let converted = cast(leaf, data_type).ok().filter(comes_back);
        converted.ok_or_else(|| unfit("some of these dates or times", field))
    })
}

fn unfit(what: &str, field: &FieldRef) -> Error {
    Error::input(format!("Parquet cannot hold {what}; unfreeze to .arrow")).in_column(field.name())
}
