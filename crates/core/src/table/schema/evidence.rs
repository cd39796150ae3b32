//! What a file's values show of a column's type, where the type that it declares was only a guess.
//!
//! A column without values is frozen as text, and prices as floats until one is too long for that.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use permafrost_format::Result;
use permafrost_format::layout::Description;
use permafrost_format::options::ReadOptions;
use permafrost_format::types::{are_empty_objects, decimal_for, unify, widen};

use crate::file::{Archive, ChunkReader};
use crate::store::Workers;

/// A column's field with `Null` for each part that has no values. With `as_decimals`, floats become
/// the decimal that holds their digits. The column is read only if the index cannot tell.
pub(super) async fn shown_field(
    archive: &Archive,
    column: usize,
    as_decimals: bool,
    read: &ReadOptions,
) -> Result<FieldRef> {
    let description = &archive.description;
    let declared = description.header.schema.fields()[column].clone();
    let mut shown = Arc::new(Field::new(declared.name(), DataType::Null, declared.is_nullable()));
    if description.has_no_values(column) {
        return Ok(shown);
    }
    let needs_values = match declared.data_type() {
        DataType::List(_) | DataType::LargeList(_) | DataType::Struct(_) => true,
        other if other.is_string() => starts_as_empty_object(description, column),
        other => as_decimals && other.is_floating(),
    };
    if !needs_values {
        return Ok(declared);
    }
    let reader = ChunkReader::new(archive.clone(), vec![column], read, Workers::new(1)?).await?;
    for chunk in 0..description.chunks.len() {
        let array = reader.read(chunk).await?.column(0).clone();
        let in_chunk = shown_by(&array, &declared, as_decimals)?;
        let is_consistent = widen(shown.data_type(), in_chunk.data_type()).is_some();
        match unify(&in_chunk, &shown).filter(|_| is_consistent) {
            Some(field) if field.data_type() != declared.data_type() => shown = field,
            _ => return Ok(declared),
        }
    }
    Ok(shown)
}

fn starts_as_empty_object(description: &Description, column: usize) -> bool {
    let least = cast(&description.columns[column].min, &DataType::Utf8);
    least.is_ok_and(|least| least.as_string::<i32>().iter().flatten().next() == Some("{}"))
}

pub(super) fn shown_by(array: &ArrayRef, field: &Field, as_decimals: bool) -> Result<FieldRef> {
    let data_type = match field.data_type() {
        _ if array.logical_null_count() == array.len() => DataType::Null,
        DataType::List(item) => {
            DataType::List(shown_by(array.as_list::<i32>().values(), item, false)?)
        }
        DataType::LargeList(item) => {
            DataType::LargeList(shown_by(array.as_list::<i64>().values(), item, false)?)
        }
        DataType::Struct(fields) => {
            let children = array.as_struct().columns().iter().zip(fields);
            DataType::Struct(
                children
                    .map(|(child, field)| shown_by(child, field, false))
                    .collect::<Result<_>>()?,
            )
        }
        text if text.is_string() && are_empty_objects(array) => DataType::Struct(Fields::empty()),
        float if float.is_floating() && as_decimals => {
            decimal_for(array).unwrap_or_else(|| float.clone())
        }
        other => other.clone(),
    };
    Ok(Arc::new(field.clone().with_data_type(data_type)))
}
