//! One type for files that guessed their own, where no wider type holds both as they are.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use super::widen::widen;

/// Whether a field is text that spells JSON values.
pub(in crate::sql) fn is_json(field: &Field) -> bool {
    field.extension_type_name() == Some("arrow.json") && field.data_type().is_string()
}

pub(super) fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string(),
    }
}

/// Whether text can spell each value of a type so that it reads back the same.
fn has_spelling(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => has_spelling(values),
        DataType::Duration(_) | DataType::Interval(_) => false,
        other => other.is_numeric() || other.is_temporal() || *other == DataType::Boolean,
    }
}

/// Like `widen`, but numbers and dates beside text become text, anything beside JSON becomes JSON,
/// objects beside a map become maps, and integers beside floats become floats.
pub(crate) fn unify(a: &Field, b: &Field) -> Option<FieldRef> {
    let unified = unify_ordered(a, b).or_else(|| unify_ordered(b, a))?;
    let is_nullable = |field: &Field| field.is_nullable() || field.data_type().is_null();
    Some(Arc::new(unified.with_name(a.name()).with_nullable(is_nullable(a) || is_nullable(b))))
}

fn unify_ordered(a: &Field, b: &Field) -> Option<Field> {
    use DataType::*;
    let data_type = match (a.data_type(), b.data_type()) {
        (own, Null) => own.clone(),
        (Null, _) => return None,
        (own, other) if is_json(a) => widen(own, other).unwrap_or_else(|| own.clone()),
        _ if is_json(b) => return None,
        (List(item), List(other)) => List(unify(item, other)?),
        (LargeList(item), LargeList(other) | List(other)) => LargeList(unify(item, other)?),
        (Struct(fields), Struct(others)) => Struct(unify_fields(fields, others)?),
        (Map(entries, sorted), Map(others, other_sorted)) => {
            let ((key, value), (other_key, other_value)) =
                (key_and_value(entries)?, key_and_value(others)?);
            map_of(
                entries,
                unify(key, other_key)?,
                unify(value, other_value)?,
                *sorted && *other_sorted,
            )
        }
        (Map(entries, _), Struct(fields)) => {
            let (key, value) =
                key_and_value(entries).filter(|(key, _)| key.data_type().is_string())?;
            let value =
                fields.iter().try_fold(value.clone(), |value, field| unify(&value, field))?;
            map_of(entries, key.clone(), value, false)
        }
        (own, other) if is_text(own) && has_spelling(other) => widen(own, &Utf8)?,
        // The scan checks that each integer survives.
        (own, Int64) if own.is_floating() => Float64,
        (own, other) => widen(own, other)?,
    };
    Some(a.clone().with_data_type(data_type))
}

pub(in crate::sql) fn key_and_value(entries: &Field) -> Option<(&FieldRef, &FieldRef)> {
    match entries.data_type() {
        DataType::Struct(fields) if fields.len() == 2 => Some((&fields[0], &fields[1])),
        _ => None,
    }
}

fn map_of(entries: &Field, key: FieldRef, value: FieldRef, is_sorted: bool) -> DataType {
    let entries = entries.clone().with_data_type(DataType::Struct(Fields::from([key, value])));
    DataType::Map(Arc::new(entries), is_sorted)
}

fn unify_fields(fields: &Fields, others: &Fields) -> Option<Fields> {
    super::widen::match_fields(fields, others, unify)
}

/// Whether some part of `from` is no text, and is read as text in `to`.
pub(super) fn becomes_text(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (
            List(item) | LargeList(item) | Map(item, _),
            List(other) | LargeList(other) | Map(other, _),
        ) => becomes_text(item.data_type(), other.data_type()),
        (Struct(fields), Struct(others)) => fields.iter().any(|field| {
            let other = others.find(field.name());
            other.is_some_and(|(_, other)| becomes_text(field.data_type(), other.data_type()))
        }),
        _ => !from.is_null() && !is_text(from) && is_text(to),
    }
}
