//! One schema for many files and the `key=value` folders that they lie in.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use permafrost_core::internal::{Archive, ErrorExt, Listed};
use permafrost_core::{Error, ReadOptions, Result};

use super::evidence::shown_field;
use super::unify::{becomes_text, is_json, is_text, unify};
use super::widen::widen_field;

pub(crate) struct Merged {
    pub schema: SchemaRef,
    /// The folders' keys, outermost first.
    pub key_columns: Vec<String>,
    /// Those of them that no file stores.
    pub unstored_keys: Vec<String>,
    /// Whether a column had to be read to find its type, so that another file of the same schema might not fit.
    pub depends_on_values: bool,
}

/// One file's column: the file, and its position there.
type Stored<'a> = (&'a Archive, usize);

pub(crate) async fn merge(
    listed: &[Listed],
    archives: &[Archive],
    read: &ReadOptions,
) -> Result<Merged> {
    let mut columns: Vec<Vec<Stored>> = Vec::new();
    let mut positions: HashMap<&str, usize> = HashMap::new();
    for archive in archives {
        for (column, field) in archive.description.header.schema.fields().iter().enumerate() {
            let position = *positions.entry(field.name()).or_insert(columns.len());
            columns.resize_with(columns.len().max(position + 1), Vec::new);
            columns[position].push((archive, column));
        }
    }
    let (mut fields, mut depends_on_values) = (Vec::<FieldRef>::new(), false);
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
        depends_on_values,
    })
}

fn declared<'a>(&(archive, column): &Stored<'a>) -> &'a FieldRef {
    &archive.description.header.schema.fields()[column]
}

fn widen_column(stored: &[Stored]) -> Option<FieldRef> {
    let widen = |merged: FieldRef, field: &FieldRef| {
        if merged == *field { Some(merged) } else { widen_field(&merged, field) }
    };
    stored.iter().map(declared).try_fold(declared(&stored[0]).clone(), widen)
}

async fn unify_column(stored: &[Stored<'_>], read: &ReadOptions) -> Result<FieldRef> {
    let first = declared(&stored[0]);
    let has_type = |test: fn(&DataType) -> bool| {
        let with_values =
            stored.iter().filter(|(archive, column)| !archive.description.has_no_values(*column));
        with_values.map(declared).any(|field| test(field.data_type()))
    };
    let as_decimals = has_type(DataType::is_decimal) && !has_type(is_text);
    let mut shown = Vec::new();
    for &(archive, column) in stored {
        shown.push((archive, column, shown_field(archive, column, as_decimals, read).await?));
    }
    // Text goes first, since it holds types that do not hold each other.
    shown.sort_by_key(|(.., field)| (!is_json(field), !is_text(field.data_type())));
    let mut merged = shown[0].2.clone();
    for (place, (.., field)) in shown.iter().enumerate() {
        let earlier =
            || shown.iter().position(|(.., other)| unify(other, field).is_none()).unwrap_or(0);
        merged = unify(&merged, field).ok_or_else(|| conflict(&shown[earlier()], &shown[place]))?;
    }
    let float = shown
        .iter()
        .find(|(.., field)| field.data_type().is_floating() && merged.data_type().is_floating());
    let too_large =
        shown.iter().find(|(archive, column, _)| !archive.description.fits_a_float(*column));
    if let Some((float, integer)) = float.zip(too_large) {
        return Err(conflict(integer, float));
    }
    if let Some((archive, _, field)) =
        shown.iter().find(|(.., field)| becomes_text(field.data_type(), merged.data_type()))
    {
        log::warn!(
            "column {:?} is read as text, as some files hold it; it is {} in {}",
            field.name(),
            field.data_type(),
            archive.object.name
        );
    }
    let data_type =
        if merged.data_type().is_null() { first.data_type() } else { merged.data_type() };
    Ok(Arc::new(Field::clone(&merged).with_data_type(data_type.clone())))
}

fn conflict(one: &(&Archive, usize, FieldRef), other: &(&Archive, usize, FieldRef)) -> Error {
    let place = |(archive, column, _): &(&Archive, usize, FieldRef)| {
        format!("{} in {}", declared(&(archive, *column)).data_type(), archive.object.name)
    };
    Error::input(format!(
        "column {:?} is {} but {}, and no type holds both without loss; \
         query them apart, or freeze one again with a CAST or with the column as text",
        one.2.name(),
        place(one),
        place(other)
    ))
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
