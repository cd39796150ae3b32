//! Putting an archive's rows into a table, all or none.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};
use permafrost_convert::cast_as_input;
use permafrost_core::store::blocking;
use permafrost_database::Address;
use permafrost_format::types::is_json;
use permafrost_format::{Error, ErrorExt, Result};

use crate::api::progress::Observer;
use crate::api::source::Archives;
use crate::api::unfreeze::Selection;
use crate::api::{Stage, UnfreezeOptions};

/// Batches are spelt while the database takes the one before.
const AHEAD: usize = 2;

/// Returns the number of rows.
pub(in crate::api) async fn restore(
    ctx: &SessionContext,
    (input, selection): (&str, &UnfreezeOptions),
    (address, table, appends): (Address, &str, bool),
    observer: &Observer,
) -> Result<u64> {
    let whole = Selection::plan(ctx, input, selection).await?;
    let mut archives = Archives::default();
    archives.add(ctx, input, &selection.read).await?;
    let access = archives.access();
    let (mut loader, dialect) = address.load(table, whole.schema(), appends, access).await?;

    let (count, mut rows) = (observer.counter(Stage::Writing, whole.rows), 0);
    let parts = archives.by_schema(ctx, selection).await?;
    let in_database = |error: Error| error.in_file(address.name());
    for (own, part) in parts {
        let spell = |batch| {
            let (own, dialect) = (own.clone(), dialect.clone());
            blocking(move || dialect.block_of(&as_stored(batch?, &own)?))
        };
        let mut blocks = part.execute()?.map(spell).buffered(AHEAD).boxed();
        while let Some(block) = blocks.try_next().await? {
            rows += block.len() as u64;
            count(block.len());
            loader.load(block).await.map_err(in_database)?;
        }
    }
    loader.commit().await.map_err(in_database).map(|()| rows)
}

/// With the types of the file that it is from. Its table's may be wider, and make `1.5` of `1.50`.
fn as_stored(batch: RecordBatch, file: &Schema) -> Result<RecordBatch> {
    let column = |(field, array): (&FieldRef, &ArrayRef)| {
        let own = file.fields().find(field.name()).map(|(_, own)| own);
        let own = own.filter(|own| own.metadata().keys().any(|key| key.starts_with("permafrost.")));
        let stored = own.and_then(|own| match is_json(field) && !is_json(own) {
            true if own.data_type() == &DataType::Binary => {
                let bytes = |text: Option<&str>| hex::decode(text?.trim_matches('"')).ok();
                let texts = cast(array, &DataType::Utf8).ok()?;
                let blobs = BinaryArray::from_iter(texts.as_string::<i32>().iter().map(bytes));
                Some((own.clone(), Arc::new(blobs) as ArrayRef))
            }
            true if own.data_type().is_floating() => {
                Some((own.clone(), cast(array, own.data_type()).ok()?))
            }
            // As JSON, any other value tells its class itself.
            true => {
                let metadata = own.metadata().clone().into_iter().chain(field.metadata().clone());
                Some((
                    Arc::new(field.as_ref().clone().with_metadata(metadata.collect())),
                    array.clone(),
                ))
            }
            false => Some((own.clone(), cast_as_input(array, field, own)?)),
        });
        stored.unwrap_or_else(|| (field.clone(), array.clone()))
    };
    let (fields, arrays): (Vec<_>, Vec<_>) =
        batch.schema_ref().fields().iter().zip(batch.columns()).map(column).unzip();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
}
