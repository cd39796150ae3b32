//! Erasing values from the categories that a pandas frame has left in a field's metadata.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow::row::{RowConverter, SortField};
use permafrost_format::options::ReadOptions;
use permafrost_format::{Result, compacted};

use crate::file::Archive;
use crate::file::ChunkReader;
use crate::store::Workers;

/// Its value is an Arrow stream of one column and one batch, in hexadecimal.
const CATEGORIES: &str = "permafrost.categories";

/// The archive's schema without the categories that only erased rows have. `kept` has the rows that
/// stay of each chunk that loses some.
pub(super) async fn schema_after(
    archive: &Archive,
    kept: &BTreeMap<usize, BooleanBuffer>,
    read: &ReadOptions,
) -> Result<SchemaRef> {
    let schema = &archive.description.header.schema;
    let mut fields = schema.fields().to_vec();
    for (column, field) in fields.iter_mut().enumerate() {
        let mut metadata = field.metadata().clone();
        let Some(stored) = metadata.remove(CATEGORIES) else { continue };
        // What cannot be read may hold an erased value, so it goes whole.
        if let Some(categories) = parse(&stored) {
            let reader =
                ChunkReader::new(archive.clone(), vec![column], read, Workers::shared()?).await?;
            let left = without_erased(&categories, &reader, archive.description.chunks.len(), kept)
                .await?;
            let mut writer = StreamWriter::try_new(Vec::new(), left.schema_ref())?;
            writer.write(&left)?;
            metadata.insert(CATEGORIES.to_owned(), hex::encode(writer.into_inner()?));
        }
        *field = Arc::new(field.as_ref().clone().with_metadata(metadata));
    }
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

fn parse(stored: &str) -> Option<RecordBatch> {
    let bytes = hex::decode(stored).ok()?;
    // Arrow's reader panics on some malformed streams.
    let batch = std::panic::catch_unwind(|| {
        StreamReader::try_new(bytes.as_slice(), None).ok()?.next()?.ok()
    });
    batch.ok()?.filter(|batch| batch.num_columns() == 1)
}

async fn without_erased(
    categories: &RecordBatch,
    reader: &ChunkReader,
    chunks: usize,
    kept: &BTreeMap<usize, BooleanBuffer>,
) -> Result<RecordBatch> {
    let data_type = categories.column(0).data_type();
    let converter = RowConverter::new(vec![SortField::new(data_type.clone())])?;
    let [mut erased, mut staying] = [(); 2].map(|()| HashSet::<Box<[u8]>>::new());
    for chunk in 0..chunks {
        let values =
            converter.convert_columns(&[cast(reader.read(chunk).await?.column(0), data_type)?])?;
        for (row, value) in values.iter().enumerate() {
            let stays = kept.get(&chunk).is_none_or(|kept| kept.value(row));
            let seen = if stays { &mut staying } else { &mut erased };
            if !seen.contains(value.data()) {
                seen.insert(value.data().into());
            }
        }
    }
    let listed = converter.convert_columns(categories.columns())?;
    let stays = listed
        .iter()
        .map(|value| Some(staying.contains(value.data()) || !erased.contains(value.data())));
    compacted(&filter_record_batch(categories, &BooleanArray::from_iter(stays))?)
}
