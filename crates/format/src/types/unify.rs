//! One type for files that guessed their own, where no wider type holds both as they are.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};

use super::widen::{entries_of, joined, nested};
use super::{is_json, is_text, key_and_value, list_item, value_type, widen};

/// Like [`widen`], but anything beside JSON becomes JSON, objects beside a map become maps, exact
/// numbers beside floats become floats, and other values that can be spelt become text.
///
/// Not every value may fit, so each must be checked as it is cast.
pub fn unify(one: &Field, other: &Field) -> Option<FieldRef> {
    if one == other {
        return Some(Arc::new(one.clone()));
    }
    let [a, b] = [one, other].map(|field| value_type(field.data_type()));
    if let Some(json) = [one, other].into_iter().find(|field| is_json(field)) {
        let text = widen(a, b).filter(DataType::is_string).unwrap_or(json.data_type().clone());
        return Some(Arc::new(joined(one, other, text).with_metadata(json.metadata().clone())));
    }

    let data_type = match (one.data_type(), other.data_type()) {
        (own, DataType::Null) | (DataType::Null, own) => own.clone(),
        (own, others) if own == others => own.clone(),
        _ if a.is_nested() && a != b => {
            nested(a, b, unify).or_else(|| as_map(a, b)).or_else(|| as_map(b, a))?
        }
        _ => widen(a, b).or_else(|| checked(a, b))?,
    };
    Some(Arc::new(joined(one, other, data_type)))
}

/// The field for all of `fields`, of which there is at least one, or the positions of two that conflict.
pub fn unify_all(fields: &[FieldRef]) -> Result<FieldRef, [usize; 2]> {
    // JSON and text go first, since they hold types that do not hold each other.
    let text = || fields.iter().position(|field| is_text(field.data_type()));
    let first = fields.iter().position(|field| is_json(field)).or_else(text).unwrap_or(0);
    let mut all = fields.get(first).ok_or([0, 0])?.clone();
    for (position, field) in fields.iter().enumerate() {
        if all != *field {
            let mut others = std::iter::once(first).chain(0..fields.len());
            let mut rival = || others.find(|&other| unify(&fields[other], field).is_none());
            all = unify(&all, field).ok_or_else(|| [rival().unwrap_or(0), position])?;
        }
    }
    Ok(all)
}

fn checked(a: &DataType, b: &DataType) -> Option<DataType> {
    if a.is_numeric() && b.is_numeric() && (a.is_floating() || b.is_floating()) {
        return Some(DataType::Float64);
    }
    let text = [a, b].into_iter().find(|own| own.is_string()).unwrap_or(&DataType::Utf8);
    (has_spelling(a) && has_spelling(b)).then(|| text.clone())
}

/// Whether text can spell each value of a type so that it reads back the same.
fn has_spelling(data_type: &DataType) -> bool {
    match data_type {
        DataType::Duration(_) | DataType::Interval(_) => false,
        DataType::Boolean => true,
        other => other.is_numeric() || other.is_temporal() || other.is_string(),
    }
}

fn as_map(map: &DataType, object: &DataType) -> Option<DataType> {
    let (DataType::Map(entries, _), DataType::Struct(fields)) = (map, object) else {
        return None;
    };
    let (key, value) = key_and_value(entries).filter(|(key, _)| key.data_type().is_string())?;
    let value = fields.iter().try_fold(value.clone(), |value, field| unify(&value, field))?;
    Some(DataType::Map(entries_of(entries, key.clone(), value), false))
}

/// Whether some part of `from` is no text, and is read as text in `to`.
pub fn becomes_text(from: &DataType, to: &DataType) -> bool {
    let inner = |one: &Field, other: &Field| becomes_text(one.data_type(), other.data_type());
    match (from, to) {
        (DataType::Map(entries, _), DataType::Map(others, _)) => inner(entries, others),
        (DataType::Struct(fields), DataType::Struct(others)) => fields
            .iter()
            .any(|field| others.find(field.name()).is_some_and(|(_, other)| inner(field, other))),
        _ => match list_item(from).zip(list_item(to)) {
            Some((item, other)) => inner(item, other),
            None => !from.is_null() && !is_text(from) && is_text(to),
        },
    }
}
