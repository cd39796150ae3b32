//! What existing archives say about the types of the files that are to join them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use permafrost_format::options::ReadOptions;
use permafrost_format::types::{Precedent, is_json, is_text, unify};
use permafrost_format::{ErrorKind, Result};

use super::columns_of;
use super::evidence::shown_field;
use crate::file::Archive;
use crate::table::Member;

/// The types and conventions of `members`, which need be only one of each layout.
pub async fn precedent_of(
    members: &[Member],
    archives: &[Archive],
    read: &ReadOptions,
) -> Result<Precedent> {
    let mut fields = Vec::new();
    let mut stored: HashMap<&String, Vec<(&Archive, usize)>> = HashMap::new();
    for archive in archives {
        for (column, field) in archive.description.header.schema.fields().iter().enumerate() {
            stored.entry(field.name()).or_default().push((archive, column));
        }
    }
    for field in columns_of(members, archives, read).await?.schema.fields() {
        let stored = stored.get(field.name()).map_or(&[][..], Vec::as_slice);
        fields.push(without_guesses(field, stored, read).await?);
    }
    let mut oldest_first =
        Vec::from_iter(archives.iter().map(|archive| &archive.description.header));
    oldest_first.sort_by_key(|header| header.created);
    let sources = oldest_first.into_iter().flat_map(|header| &header.provenance.sources);
    let settings = BTreeMap::from_iter(sources.flat_map(|source| source.settings.clone()));
    Ok(Precedent { schema: Arc::new(Schema::new(fields)), settings, source_column: None })
}

/// Text that has no values is only what an empty column is frozen as, so it sets no precedent.
async fn without_guesses(
    field: &FieldRef,
    stored: &[(&Archive, usize)],
    read: &ReadOptions,
) -> Result<FieldRef> {
    let as_schema = Schema::new([field.clone()]);
    if !as_schema.flattened_fields().iter().any(|part| is_text(part.data_type())) {
        return Ok(field.clone());
    }
    let mut shown = None;
    for &(archive, column) in stored {
        let own = match shown_field(archive, column, false, read).await {
            Err(error) if error.kind() == ErrorKind::Cold => {
                archive.description.header.schema.fields()[column].clone()
            }
            own => own?,
        };
        shown = Some(shown.and_then(|shown: FieldRef| unify(&shown, &own)).unwrap_or(own));
    }
    Ok(shown.map_or_else(|| field.clone(), |shown| free_where_empty(field, shown.data_type())))
}

fn free_where_empty(field: &FieldRef, shown: &DataType) -> FieldRef {
    let data_type = match (field.data_type(), shown) {
        (DataType::List(item), DataType::List(other)) => {
            DataType::List(free_where_empty(item, other.data_type()))
        }
        (DataType::Struct(fields), DataType::Struct(others)) => {
            let inner = |own: &FieldRef| {
                others.find(own.name()).map_or_else(
                    || own.clone(),
                    |(_, other)| free_where_empty(own, other.data_type()),
                )
            };
            DataType::Struct(fields.iter().map(inner).collect())
        }
        (own, DataType::Null | DataType::Struct(_)) if is_text(own) && !is_json(field) => {
            DataType::Null
        }
        (own, DataType::Null) if own.is_nested() => DataType::Null,
        (own, _) => own.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}
