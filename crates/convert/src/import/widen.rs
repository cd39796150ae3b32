//! The narrowest type for the values of two others.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, FieldRef, Fields,
};

use crate::nested::{children, is_bytes, value_type};

/// `None` if the types conflict. Some values may still not fit, such as a huge integer in a float,
/// so each is checked when it is converted. Where either type would do, it is `first`.
pub(super) fn widen(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType::*;
    if first == second {
        return Some(first.clone());
    }
    let (a, b) = (value_type(first), value_type(second));
    let wider = || if b.primitive_width() > a.primitive_width() { b } else { a }.clone();
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        _ if a.is_string() && b.is_string() => a.clone(),
        _ if is_bytes(a) && holds_bytes(b) => a.clone(),
        _ if holds_bytes(a) && holds_bytes(b) => Binary,
        _ if a.is_integer() && b.is_integer() => integer_for(a, b),
        _ if a.is_floating() && b.is_floating() => wider(),
        _ if a.is_numeric() && b.is_numeric() && (a.is_floating() || b.is_floating()) => Float64,
        _ if a.is_numeric() && b.is_numeric() => {
            let ((whole, scale), (other_whole, other_scale)) = (digits(a)?, digits(b)?);
            decimal(whole.max(other_whole), scale.max(other_scale))?
        }
        (Date32 | Date64, Date32 | Date64) => Date64,
        (Date32 | Date64, moment @ Timestamp(_, None))
        | (moment @ Timestamp(_, None), Date32 | Date64) => moment.clone(),
        (Timestamp(unit, zone), Timestamp(other, other_zone))
            if zone.is_some() == other_zone.is_some() =>
        {
            let zone = if zone == other_zone { zone.clone() } else { Some("UTC".into()) };
            Timestamp(*unit.max(other), zone)
        }
        (Time32(unit) | Time64(unit), Time32(other) | Time64(other))
        | (Duration(unit), Duration(other)) => if other > unit { b } else { a }.clone(),
        (LargeList(item), _) => LargeList(widen_field(item, list_item(b)?)?),
        (Struct(fields), Struct(others)) => Struct(widen_fields(fields, others)?),
        (Map(entry, _), Map(other, _)) => Map(widen_entries(entry, other)?, false),
        _ => List(widen_field(list_item(a)?, list_item(b)?)?),
    })
}

/// The narrowest decimal with so many digits before and after the point.
pub(super) fn decimal(whole: i32, scale: i32) -> Option<DataType> {
    let precision = u8::try_from((whole + scale).max(1)).ok()?;
    let scale = i8::try_from(scale).ok()?;
    match precision {
        ..=DECIMAL128_MAX_PRECISION => Some(DataType::Decimal128(precision, scale)),
        _ if precision <= DECIMAL256_MAX_PRECISION => Some(DataType::Decimal256(precision, scale)),
        _ => None,
    }
}

/// The digits before and after the point that an exact number of this type may have.
pub(super) fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    use DataType::*;
    match *data_type {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            Some((i32::from(precision) - i32::from(scale), scale.into()))
        }
        _ => integer_range(data_type).map(|range| (range.end().ilog10() as i32 + 1, 0)),
    }
}

pub(super) fn integer_range(data_type: &DataType) -> Option<RangeInclusive<i128>> {
    let bits = 8 * data_type.primitive_width().filter(|_| data_type.is_integer())?;
    Some(match data_type.is_signed_integer() {
        true => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        false => 0..=(1 << bits) - 1,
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
    let candidates = [a.clone(), b.clone(), Int16, Int32, Int64];
    // The largest `u64` has twenty digits.
    candidates
        .into_iter()
        .find(|wide| holds(wide, a) && holds(wide, b))
        .unwrap_or(Decimal128(20, 0))
}

fn holds_bytes(data_type: &DataType) -> bool {
    data_type.is_string()
        || is_bytes(data_type)
        || matches!(data_type, DataType::FixedSizeBinary(_))
}

pub(super) fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => Some(item),
        FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// A field of `data_type` for the values of both. It keeps the metadata that is true of both.
pub(super) fn joined_field(field: &Field, other: &Field, data_type: DataType) -> Field {
    let mut joined = field.clone().with_nullable(field.is_nullable() || other.is_nullable());
    joined.metadata_mut().retain(|key, value| other.metadata().get(key) == Some(value));
    joined.with_data_type(data_type)
}

fn widen_field(field: &Field, other: &Field) -> Option<FieldRef> {
    Some(Arc::new(joined_field(field, other, widen(field.data_type(), other.data_type())?)))
}

/// Matches fields by name. One that either side lacks may be NULL.
fn widen_fields(fields: &Fields, others: &Fields) -> Option<Fields> {
    let optional = |field: &FieldRef| Some(Arc::new(Field::clone(field).with_nullable(true)));
    let own = fields.iter().map(|field| match others.find(field.name()) {
        Some((_, other)) => widen_field(field, other),
        None => optional(field),
    });
    let new = others.iter().filter(|other| fields.find(other.name()).is_none());
    own.chain(new.map(optional)).collect()
}

/// Writers name a map's keys and values as they like, so these match by position.
fn widen_entries(entry: &Field, other: &Field) -> Option<FieldRef> {
    let pairs = children(entry.data_type()).iter().zip(children(other.data_type()));
    let fields = pairs.map(|(field, other)| widen_field(field, other)).collect::<Option<_>>()?;
    Some(Arc::new(entry.clone().with_data_type(DataType::Struct(fields))))
}
