//! One schema for many files and the `key=value` folders that they lie in.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use permafrost_format::options::ReadOptions;
use permafrost_format::types::{becomes_text, common_metadata, is_json, is_text, unify_all, widen};
use permafrost_format::{Error, ErrorExt, Result};

use super::evidence::shown_field;
use crate::file::Archive;
use crate::store::FolderKey;
use crate::table::Member;

/// The columns of a table.
pub struct Columns {
    /// Those of its files, and then those of its folders.
    pub schema: SchemaRef,
    /// The folders' keys, outermost first.
    pub key_columns: Vec<String>,
    /// Those of them that no file stores.
    pub unstored_keys: Vec<String>,
    /// Whether a column had to be read to find its type, so that another file of the same schema might not fit.
    pub(crate) depends_on_values: bool,
}

/// One file's column: the file, and its position there.
type Stored<'a> = (&'a Archive, usize);

/// The columns of `members`, which are opened as `archives`.
pub async fn columns_of(
    members: &[Member],
    archives: &[Archive],
    read: &ReadOptions,
) -> Result<Columns> {
    let mut columns: Vec<Vec<Stored>> = Vec::new();
    let mut positions: HashMap<&str, usize> = HashMap::new();
    for archive in archives {
        for (column, field) in archive.description.header.schema.fields().iter().enumerate() {
            let position = *positions.entry(field.name()).or_insert(columns.len());
            columns.resize_with(columns.len().max(position + 1), Vec::new);
            columns[position].push((archive, column));
        }
    }

    let mut fields: Vec<FieldRef> = Vec::new();
    let mut depends_on_values = false;
    for stored in &columns {
        let field = match widen_column(stored) {
            Some(field) => field,
            None => {
                let field = unify_column(stored, read).await?;
                depends_on_values |=
                    field.data_type().is_nested() || field.data_type().is_decimal();
                field
            }
        };
        let is_in_every_file = stored.len() == archives.len();
        fields.push(if is_in_every_file {
            field
        } else {
            Arc::new(Field::clone(&field).with_nullable(true))
        });
    }

    let mut key_columns: Vec<String> = Vec::new();
    for key in members.iter().flat_map(|file| &file.keys) {
        if !key_columns.contains(&key.column) {
            key_columns.push(key.column.clone());
        }
    }
    let unstored_keys: Vec<String> =
        key_columns.iter().filter(|name| !positions.contains_key(name.as_str())).cloned().collect();
    fields.extend(
        unstored_keys.iter().map(|name| Arc::new(Field::new(name, key_type(members, name), true))),
    );
    let schemas = Vec::from_iter(archives.iter().map(|it| &*it.description.header.schema));
    Ok(Columns {
        schema: Arc::new(Schema::new_with_metadata(fields, common_metadata(&schemas))),
        key_columns,
        unstored_keys,
        depends_on_values,
    })
}

fn declared<'a>(&(archive, column): &Stored<'a>) -> &'a FieldRef {
    &archive.description.header.schema.fields()[column]
}

/// The field for files whose declared types say enough, so that no value is read.
fn widen_column(stored: &[Stored]) -> Option<FieldRef> {
    let fields: Vec<FieldRef> = stored.iter().map(declared).cloned().collect();
    let first = fields.first()?;
    let wider = |wide: DataType, field: &FieldRef| {
        widen(&wide, field.data_type()).filter(|_| is_json(field) == is_json(first))
    };
    fields.iter().try_fold(first.data_type().clone(), wider)?;
    unify_all(&fields).ok()
}

async fn unify_column(stored: &[Stored<'_>], read: &ReadOptions) -> Result<FieldRef> {
    let has_type = |test: fn(&DataType) -> bool| {
        let with_values =
            stored.iter().filter(|(archive, column)| !archive.description.has_no_values(*column));
        with_values.map(declared).any(|field| test(field.data_type()))
    };
    let as_decimals = has_type(DataType::is_decimal) && !has_type(is_text);
    let mut shown = Vec::new();
    for &(archive, column) in stored {
        shown.push(shown_field(archive, column, as_decimals, read).await?);
    }
    let merged =
        unify_all(&shown).map_err(|[one, other]| conflict(&stored[one], &stored[other]))?;

    let float = shown.iter().position(|field| field.data_type().is_floating());
    let too_large =
        stored.iter().find(|(archive, column)| !archive.description.fits_a_float(*column));
    if let Some((float, integer)) =
        float.zip(too_large).filter(|_| merged.data_type().is_floating())
    {
        return Err(conflict(integer, &stored[float]));
    }

    let mut files = stored.iter().zip(&shown);
    if let Some(((archive, _), field)) =
        files.find(|(_, field)| becomes_text(field.data_type(), merged.data_type()))
    {
        log::warn!(
            "column {:?} is read as text, as its files differ in type; it is {} in {}",
            field.name(),
            field.data_type(),
            archive.object.name
        );
    }
    Ok(match merged.data_type() {
        DataType::Null => Arc::new(Field::clone(declared(&stored[0])).with_nullable(true)),
        _ => merged,
    })
}

fn conflict(one: &Stored, other: &Stored) -> Error {
    let place =
        |stored: &Stored| format!("{} in {}", declared(stored).data_type(), stored.0.object.name);
    Error::input(format!(
        "column {:?} is {} but {}, and no type holds both without loss; \
         query them apart, or freeze one again with a CAST or with the column as text",
        declared(one).name(),
        place(one),
        place(other)
    ))
}

fn key_type(members: &[Member], column: &str) -> DataType {
    let keys = members.iter().flat_map(|file| &file.keys).filter(|key| key.column == column);
    match FolderKey::are_integers(keys.filter_map(|key| key.value.as_deref())) {
        true => DataType::Int64,
        false => DataType::Utf8View,
    }
}
