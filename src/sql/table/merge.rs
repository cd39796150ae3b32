//! One schema for many files and the `key=value` folders that they lie in.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, Schema, SchemaRef};
use permafrost_core::internal::{Archive, ErrorExt, Listed};
use permafrost_core::{Error, Result};

use super::widen::{widen, widen_field};

pub(super) struct Merged {
    pub schema: SchemaRef,
    /// The folders' keys, outermost first.
    pub key_columns: Vec<String>,
    /// Those of them that no file stores.
    pub unstored_keys: Vec<String>,
}

pub(super) fn merge(listed: &[Listed], archives: &[Archive]) -> Result<Merged> {
    let mut fields: Vec<FieldRef> = Vec::new();
    let mut files_with: Vec<usize> = Vec::new();
    let mut positions: HashMap<&str, usize> = HashMap::new();
    for archive in archives {
        for field in archive.description.header.schema.fields() {
            let position = *positions.entry(field.name()).or_insert(fields.len());
            if position == fields.len() {
                fields.push(field.clone());
                files_with.push(0);
            } else if fields[position] != *field {
                fields[position] = join(&fields[position], field, archive, archives)?;
            }
            files_with[position] += 1;
        }
    }
    for (field, count) in fields.iter_mut().zip(files_with) {
        if count < archives.len() {
            *field = Arc::new(Field::clone(field).with_nullable(true));
        }
    }
    let mut key_columns: Vec<String> = Vec::new();
    for key in listed.iter().flat_map(|file| &file.keys) {
        if !key_columns.contains(&key.column) {
            key_columns.push(key.column.clone());
        }
    }
    let unstored_keys: Vec<String> =
        key_columns.iter().filter(|name| !positions.contains_key(name.as_str())).cloned().collect();
    fields.extend(
        unstored_keys.iter().map(|name| Arc::new(Field::new(name, key_type(listed, name), true))),
    );
    let metadata =
        archives.first().map(|archive| archive.description.header.schema.metadata().clone());
    Ok(Merged {
        schema: Arc::new(Schema::new_with_metadata(fields, metadata.unwrap_or_default())),
        key_columns,
        unstored_keys,
    })
}

/// Widens the column so far by `archive`'s, or names a file that it conflicts with.
fn join(
    merged: &Field,
    field: &Field,
    archive: &Archive,
    archives: &[Archive],
) -> Result<FieldRef> {
    if let Some(widened) = widen_field(merged, field) {
        return Ok(widened);
    }
    let name = field.name();
    let types = [merged.data_type(), field.data_type()];
    // A year of whole amounts, then one with cents: a float holds both if the bounds are small.
    if types.contains(&&DataType::Int64)
        && types.iter().any(|data_type| data_type.is_floating())
        && archives.iter().all(|archive| fits_a_float(archive, name))
    {
        return Ok(Arc::new(
            merged
                .clone()
                .with_data_type(DataType::Float64)
                .with_nullable(merged.is_nullable() || field.is_nullable()),
        ));
    }
    let typed = archives.iter().filter_map(|other| {
        Some((other, other.description.header.schema.field_with_name(name).ok()?.data_type()))
    });
    let conflict = typed
        .clone()
        .find(|(_, other)| widen(other, field.data_type()).is_none())
        .or(typed.clone().next());
    let (other, other_type) = conflict.unwrap_or((archive, merged.data_type()));
    Err(Error::input(format!(
        "column {name:?} is {other_type} in {} but {} in {}, and no type holds both without loss; \
         query them apart, or freeze one again with a CAST",
        other.object.name,
        field.data_type(),
        archive.object.name
    )))
}

fn fits_a_float(archive: &Archive, name: &str) -> bool {
    let Some((column, _)) = archive.description.header.schema.column_with_name(name) else {
        return true;
    };
    let info = &archive.description.columns[column];
    [&info.min, &info.max].iter().filter_map(|bounds| bounds.as_primitive_opt::<Int64Type>()).all(
        |bounds| {
            // Unknown bounds are left to the scan, which checks each value that it converts.
            (0..bounds.len())
                .all(|chunk| bounds.is_null(chunk) || bounds.value(chunk).unsigned_abs() <= 1 << 53)
        },
    )
}

/// Integers if every value is spelt as one, so that `01` stays text.
fn key_type(listed: &[Listed], column: &str) -> DataType {
    let keys = listed.iter().flat_map(|file| &file.keys).filter(|key| key.column == column);
    let mut values = keys.filter_map(|key| key.value.as_deref()).peekable();
    let is_integer =
        |text: &str| text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
    if values.peek().is_some() && values.all(is_integer) {
        DataType::Int64
    } else {
        DataType::Utf8View
    }
}
