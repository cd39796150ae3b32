//! The digits that types and floats have.

use std::ops::RangeInclusive;

use arrow::array::{Array, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Float32Type, Float64Type,
};

/// The narrowest decimal with so many digits before and after the point.
pub fn decimal(whole: i32, scale: i32) -> Option<DataType> {
    let precision = u8::try_from((whole + scale).max(1)).ok()?;
    let scale = i8::try_from(scale).ok()?;
    match precision {
        ..=DECIMAL128_MAX_PRECISION => Some(DataType::Decimal128(precision, scale)),
        _ if precision <= DECIMAL256_MAX_PRECISION => Some(DataType::Decimal256(precision, scale)),
        _ => None,
    }
}

/// The digits before and after the point that an exact number of this type may have.
pub fn digits(data_type: &DataType) -> Option<(i32, i32)> {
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

/// The values of a type of integers.
pub fn integer_range(data_type: &DataType) -> Option<RangeInclusive<i128>> {
    let bits = 8 * data_type.primitive_width().filter(|_| data_type.is_integer())?;
    Some(match data_type.is_signed_integer() {
        true => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        false => 0..=(1 << bits) - 1,
    })
}

/// The decimal type that holds the digits of each of these floats, if there is one.
pub fn decimal_for(floats: &dyn Array) -> Option<DataType> {
    let mut whole = 1;
    let mut scale = 0;
    for text in spellings(floats)?.iter().flatten() {
        let unsigned = text.trim_start_matches('-');
        let (before, after) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if !before.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        whole = whole.max(before.len());
        scale = scale.max(after.len());
    }
    decimal(whole as i32, scale as i32)
}

/// A float means its shortest spelling, which is the number that its source had. None has an exponent.
pub(super) fn spellings(floats: &dyn Array) -> Option<StringArray> {
    if let Some(floats) = floats.as_primitive_opt::<Float64Type>() {
        return Some(floats.iter().map(|float| Some(float?.to_string())).collect());
    }
    let floats = cast(floats, &DataType::Float32).ok()?;
    Some(
        floats.as_primitive::<Float32Type>().iter().map(|float| Some(float?.to_string())).collect(),
    )
}
