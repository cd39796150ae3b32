//! Casts that change no value, where Arrow's own would round, cut or wrap.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, LargeListArray, MapArray, StructArray, UInt64Array, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use arrow::util::display::array_value_to_string;
use permafrost_core::internal::compacted_array;

use super::target::Misfit;
use super::values::convert_plain_text;
use super::widen::list_item;
use crate::nested::{children, is_bytes, value_type};

/// The values of `array` as `data_type`, or the first that would change. `file` and `rows_above`
/// say where the array is from.
pub(super) fn cast_exactly(
    array: &ArrayRef,
    data_type: &DataType,
    file: &str,
    rows_above: u64,
) -> Result<ArrayRef, Misfit> {
    lossless(array, data_type).ok_or_else(|| {
        // Bisection, because a cast does not say where it failed.
        let (mut start, mut end) = (0, array.len());
        while end - start > 1 {
            let middle = start.midpoint(end);
            let half =
                take(array, &UInt64Array::from_iter_values(start as u64..middle as u64), None);
            match half.ok().and_then(|half| lossless(&half, data_type)) {
                Some(_) => start = middle,
                None => end = middle,
            }
        }
        let value = array_value_to_string(array, start).unwrap_or_default();
        Misfit::in_row(file, rows_above + start as u64 + 1, &value)
    })
}

fn lossless(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    use DataType::*;
    let from = array.data_type();
    if from == to {
        return Some(array.clone());
    }
    if array.logical_null_count() == array.len() {
        return Some(new_null_array(to, array.len()));
    }
    if value_type(from) != from {
        return lossless(&strict(array, value_type(from))?, to);
    }
    if value_type(to) != to {
        return strict(&lossless(array, value_type(to))?, to);
    }
    let is_same_kind = |test: fn(&DataType) -> bool| test(from) && test(to);
    match (from, to) {
        (Struct(_), Struct(fields)) => structs(array.as_struct(), fields),
        (Map(..), Map(entry, false)) => maps(&compacted_array(array).ok()?, entry),
        _ if list_item(from).is_some() => lists(&compacted_array(array).ok()?, to),
        _ if from.is_nested() || to.is_nested() => None,
        _ if to.is_string() || is_bytes(to) && from.is_string() => strict(array, to),
        _ if is_same_kind(DataType::is_floating) || is_same_kind(DataType::is_integer) => {
            round_trip(array, to)
        }
        // A float means the digits that it prints as, so numbers go by way of those.
        _ if from.is_string() || is_same_kind(DataType::is_numeric) => {
            convert_plain_text(strict(array, &Utf8)?.as_string(), to)
        }
        _ if is_zoned(from) != is_zoned(to) => None,
        _ if is_same_kind(DataType::is_temporal) || is_same_kind(is_binary) => {
            round_trip(array, to)
        }
        _ => None,
    }
}

fn is_zoned(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
}

fn is_binary(data_type: &DataType) -> bool {
    is_bytes(data_type) || matches!(data_type, DataType::FixedSizeBinary(_))
}

/// Arrow's cast, without its NULL for what does not fit.
fn strict(array: &dyn Array, to: &DataType) -> Option<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    // Some casts overflow unchecked, which panics in a debug build.
    let cast = AssertUnwindSafe(|| cast_with_options(array, to, &options));
    catch_unwind(cast).ok()?.ok()
}

fn round_trip(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let converted = strict(array, to)?;
    (strict(&converted, array.data_type())?.to_data() == array.to_data()).then_some(converted)
}

/// Matches fields by name. None may be lost, unless it has no values.
fn structs(array: &StructArray, fields: &Fields) -> Option<ArrayRef> {
    let (own_fields, own_columns) = array.flatten();
    let mut own = own_fields.iter().zip(&own_columns);
    if own.any(|(field, column)| {
        fields.find(field.name()).is_none() && column.logical_null_count() < column.len()
    }) {
        return None;
    }
    let columns = fields.iter().map(|field| match own_fields.find(field.name()) {
        Some((position, _)) => lossless(&own_columns[position], field.data_type()),
        None => Some(new_null_array(field.data_type(), array.len())),
    });
    let columns = columns.collect::<Option<_>>()?;
    let nulls = array.nulls().cloned();
    Some(Arc::new(
        StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len()).ok()?,
    ))
}

fn lists(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let large = strict(array, &DataType::LargeList(list_item(array.data_type())?.clone()))?;
    let (_, offsets, items, nulls) = large.as_list::<i64>().clone().into_parts();
    let item = list_item(to)?;
    let items = lossless(&items, item.data_type())?;
    strict(&LargeListArray::try_new(item.clone(), offsets, items, nulls).ok()?, to)
}

fn maps(array: &ArrayRef, entry: &FieldRef) -> Option<ArrayRef> {
    let (_, offsets, entries, nulls, _) = array.as_map().clone().into_parts();
    let fields = children(Field::data_type(entry));
    let pairs = entries.columns().iter().zip(fields);
    let columns = pairs.map(|(column, field)| lossless(column, field.data_type()));
    let entries =
        StructArray::try_new(fields.into(), columns.collect::<Option<_>>()?, None).ok()?;
    Some(Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false).ok()?))
}
