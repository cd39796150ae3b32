//! The narrowest type that holds every value of two others.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use super::unify::is_json;

/// `None` if there is no such type. Timestamps may still overflow a finer unit, which fails loudly.
pub(in crate::sql) fn widen(a: &DataType, b: &DataType) -> Option<DataType> {
    if a == b {
        return Some(a.clone());
    }
    widen_ordered(a, b).or_else(|| widen_ordered(b, a))
}

fn widen_ordered(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let width = |data_type: &DataType| data_type.primitive_width().unwrap_or(0);
    let is_text = |data_type: &DataType| matches!(data_type, Utf8 | LargeUtf8 | Utf8View);
    let is_binary = |data_type: &DataType| {
        matches!(data_type, Binary | LargeBinary | BinaryView | FixedSizeBinary(_))
    };
    Some(match (a, b) {
        (Null, other) => other.clone(),
        (Dictionary(_, values), other) => widen(values, other)?,
        (Utf8View, other) | (LargeUtf8, other @ Utf8) if is_text(other) => a.clone(),
        (BinaryView, other) | (LargeBinary, other @ (Binary | FixedSizeBinary(_)))
            if is_binary(other) =>
        {
            a.clone()
        }
        (Binary | FixedSizeBinary(_), FixedSizeBinary(_)) => Binary,
        _ if a.is_integer() && b.is_integer() => {
            match (a.is_signed_integer(), b.is_signed_integer()) {
                (true, false) => [Int16, Int32, Int64]
                    .into_iter()
                    .find(|wide| width(wide) >= width(a).max(2 * width(b)))
                    .unwrap_or(Decimal128(20, 0)),
                (false, true) => return None,
                _ => if width(a) > width(b) { a } else { b }.clone(),
            }
        }
        _ if a.is_floating() && b.is_floating() => if width(a) > width(b) { a } else { b }.clone(),
        _ if a.is_floating() && b.is_integer() && width(b) <= 4 => Float64,
        (Timestamp(unit, zone), Timestamp(other, other_zone))
            if zone.is_some() == other_zone.is_some() =>
        {
            Timestamp(
                *unit.max(other),
                if zone == other_zone { zone.clone() } else { Some("UTC".into()) },
            )
        }
        (Timestamp(_, None) | Date64, Date32) => a.clone(),
        (Time32(unit) | Time64(unit), Time32(other) | Time64(other))
        | (Duration(unit), Duration(other))
            if unit > other =>
        {
            a.clone()
        }
        (List(item), List(other)) => List(widen_field(item, other)?),
        (LargeList(item), LargeList(other) | List(other)) => LargeList(widen_field(item, other)?),
        (Struct(fields), Struct(others)) => Struct(match_fields(fields, others, widen_field)?),
        _ => {
            let ((digits, scale), (other_digits, other_scale)) =
                (decimal_digits(a)?, decimal_digits(b)?);
            match (digits.max(other_digits) + scale.max(other_scale), scale.max(other_scale)) {
                (precision @ ..=38, scale) => Decimal128(precision as u8, scale as i8),
                (precision @ ..=76, scale) => Decimal256(precision as u8, scale as i8),
                _ => return None,
            }
        }
    })
}

/// The digits before and after the point.
fn decimal_digits(data_type: &DataType) -> Option<(i32, i32)> {
    use DataType::*;
    match *data_type {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            Some((i32::from(precision) - i32::from(scale), scale.into()))
        }
        Int8 | UInt8 => Some((3, 0)),
        Int16 | UInt16 => Some((5, 0)),
        Int32 | UInt32 => Some((10, 0)),
        Int64 | UInt64 => Some((20, 0)),
        _ => None,
    }
}

pub(super) fn widen_field(field: &Field, other: &Field) -> Option<FieldRef> {
    if is_json(field) != is_json(other) {
        return None;
    }
    let data_type = widen(field.data_type(), other.data_type())?;
    Some(Arc::new(
        field
            .clone()
            .with_data_type(data_type)
            .with_nullable(field.is_nullable() || other.is_nullable()),
    ))
}

/// Matches fields by name. One that either side lacks becomes nullable.
pub(super) fn match_fields(
    fields: &Fields,
    others: &Fields,
    join: fn(&Field, &Field) -> Option<FieldRef>,
) -> Option<Fields> {
    let optional = |field: &FieldRef| Some(Arc::new(Field::clone(field).with_nullable(true)));
    let shared = fields.iter().map(|field| {
        others.find(field.name()).map_or_else(|| optional(field), |(_, other)| join(field, other))
    });
    shared
        .chain(others.iter().filter(|other| fields.find(other.name()).is_none()).map(optional))
        .collect()
}
