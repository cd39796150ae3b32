//! The narrowest type that holds every value of two others.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};

use super::metadata::with_part_of_metadata;
use super::{
    decimal, digits, integer_range, is_binary, is_json, key_and_value, list_item, value_type,
};

/// How the fields inside two nested types become one.
pub(super) type Join = fn(&Field, &Field) -> Option<FieldRef>;

/// `None` if there is no such type. Timestamps may still overflow a finer unit, which fails loudly.
pub fn widen(one: &DataType, other: &DataType) -> Option<DataType> {
    if one == other {
        return Some(one.clone());
    }
    let [one, other] = [one, other].map(value_type);
    if one == other {
        return Some(one.clone());
    }
    nested(one, other, widen_field).or_else(|| flat(one, other)).or_else(|| flat(other, one))
}

/// Whether every value of one type has the same value, and the same order, in the other.
pub fn is_widening(from: &DataType, to: &DataType) -> bool {
    from.is_string() && to.is_string() || widen(from, to).as_ref() == Some(to)
}

/// Each pair of types is named in one order only.
fn flat(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let width = |data_type: &DataType| data_type.primitive_width().unwrap_or(0);
    Some(match (a, b) {
        (Null, other) => other.clone(),
        (Utf8View, Utf8 | LargeUtf8) | (LargeUtf8, Utf8) => a.clone(),
        (BinaryView, other) if is_binary(other) || other.is_string() => BinaryView,
        (LargeBinary, other) if *other != BinaryView && (is_binary(other) || other.is_string()) => {
            LargeBinary
        }
        (Binary | FixedSizeBinary(_), FixedSizeBinary(_) | Utf8 | LargeUtf8 | Utf8View) => Binary,
        _ if a.is_integer() && b.is_integer() => integer_for(a, b),
        _ if a.is_floating() && b.is_floating() => if width(a) > width(b) { a } else { b }.clone(),
        _ if a.is_floating() && b.is_integer() && width(b) <= 4 => Float64,
        (Timestamp(unit, zone), Timestamp(other, other_zone))
            if zone.is_some() == other_zone.is_some() =>
        {
            let zone = if zone == other_zone { zone.clone() } else { Some("UTC".into()) };
            Timestamp(*unit.max(other), zone)
        }
        (Timestamp(_, None) | Date64, Date32) => a.clone(),
        (Timestamp(unit, None), Date64) => Timestamp(*unit.max(&TimeUnit::Millisecond), None),
        (Time32(unit) | Time64(unit), Time32(other) | Time64(other))
        | (Duration(unit), Duration(other))
            if unit > other =>
        {
            a.clone()
        }
        _ => {
            let (whole, scale) = digits(a)?;
            let (other_whole, other_scale) = digits(b)?;
            decimal(whole.max(other_whole), scale.max(other_scale))?
        }
    })
}

fn integer_for(a: &DataType, b: &DataType) -> DataType {
    use DataType::*;
    let holds = |wide: &DataType, narrow: &DataType| {
        let ranges = integer_range(wide).zip(integer_range(narrow));
        ranges.is_some_and(|(wide, narrow)| {
            wide.contains(narrow.start()) && wide.contains(narrow.end())
        })
    };
    let mut candidates = [a.clone(), b.clone(), Int16, Int32, Int64].into_iter();
    // The largest `u64` has twenty digits.
    candidates.find(|wide| holds(wide, a) && holds(wide, b)).unwrap_or(Decimal128(20, 0))
}

/// The type for two lists, two structs or two maps.
pub(super) fn nested(a: &DataType, b: &DataType, join: Join) -> Option<DataType> {
    use DataType::*;
    let is_large = |list: &DataType| matches!(list, LargeList(_) | LargeListView(_));
    Some(match (a, b) {
        (Struct(fields), Struct(others)) => Struct(match_fields(fields, others, join)?),
        (Map(entries, is_sorted), Map(others, other_is_sorted)) => {
            let (key, value) = key_and_value(entries)?;
            let (other_key, other_value) = key_and_value(others)?;
            let key = join(key, other_key)?;
            Map(entries_of(entries, key, join(value, other_value)?), *is_sorted && *other_is_sorted)
        }
        _ if is_large(a) || is_large(b) => LargeList(join(list_item(a)?, list_item(b)?)?),
        _ => List(join(list_item(a)?, list_item(b)?)?),
    })
}

pub(super) fn entries_of(entries: &Field, key: FieldRef, value: FieldRef) -> FieldRef {
    Arc::new(entries.clone().with_data_type(DataType::Struct(Fields::from([key, value]))))
}

fn widen_field(field: &Field, other: &Field) -> Option<FieldRef> {
    let data_type = widen(field.data_type(), other.data_type())?;
    (is_json(field) == is_json(other)).then(|| Arc::new(joined(field, other, data_type)))
}

/// A field for the values of both. Metadata gives values their meaning, so only what is true of both stays.
pub(super) fn joined(field: &Field, other: &Field, data_type: DataType) -> Field {
    let has_values = |field: &Field| !field.data_type().is_null();
    let mut all = if has_values(other) { other.metadata().clone() } else { HashMap::new() };
    all.extend(
        field.metadata().clone().into_iter().filter(|_| has_values(field) || !has_values(other)),
    );
    let is_in = |one: &Field, key: &String, value: &String| {
        !has_values(one) || one.metadata().get(key) == Some(value)
    };
    let mut common = all.clone();
    common.retain(|key, value| is_in(field, key, value) && is_in(other, key, value));

    let is_nullable = [field, other].iter().any(|one| one.is_nullable() || !has_values(one));
    let joined = field.clone().with_data_type(data_type).with_nullable(is_nullable);
    with_part_of_metadata(joined.with_metadata(all), common)
}

/// Matches fields by name. One that either side lacks becomes nullable.
fn match_fields(fields: &Fields, others: &Fields, join: Join) -> Option<Fields> {
    let optional = |field: &FieldRef| Some(Arc::new(Field::clone(field).with_nullable(true)));
    let own = fields.iter().map(|field| match others.find(field.name()) {
        Some((_, other)) => join(field, other),
        None => optional(field),
    });
    let new = others.iter().filter(|other| fields.find(other.name()).is_none());
    own.chain(new.map(optional)).collect()
}
