//! Giving one file's values the table's type, without changing any.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, GenericListArray, MapArray, OffsetSizeTrait, StringArray,
    StringBuilder, StructArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast, cast_with_options, interleave};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Float64Type};
use arrow::json::writer::{EncoderOptions, make_encoder};
use arrow::util::display::FormatOptions;
use datafusion::common::nested_struct::cast_column;
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, Result};

use super::evidence::are_empty_objects;
use super::unify::{is_json, key_and_value};
use super::widen::widen;

pub(in crate::sql) const STRICT: CastOptions =
    CastOptions { safe: false, format_options: FormatOptions::new() };

/// Whether every value of one type has the same value, and the same order, in the other.
pub(in crate::sql) fn is_widening(from: &DataType, to: &DataType) -> bool {
    from.is_string() && to.is_string() || widen(from, to).as_ref() == Some(to)
}

/// `from` is the file's field, and `to` the table's.
pub(crate) fn convert(array: ArrayRef, from: &FieldRef, to: &Field) -> Result<ArrayRef> {
    convert_part(array, from, to).map_err(|cause| {
        let (from, to_type, cause) = (from.data_type(), to.data_type(), cause.message());
        let message = format!("the file's {from} does not fit the table's {to_type} ({cause}); query the file on its own");
        Error::input(message).in_column(to.name())
    })
}

fn would_change() -> Error {
    Error::input("a value would change")
}

fn convert_part(array: ArrayRef, from: &FieldRef, to: &Field) -> Result<ArrayRef> {
    use DataType::*;
    match (from.data_type(), to.data_type()) {
        (own, other) if own == other && (is_json(from) || !is_json(to)) => Ok(array),
        (_, other) if array.logical_null_count() == array.len() => {
            Ok(new_null_array(other, array.len()))
        }
        (_, text) if is_json(to) && !is_json(from) => Ok(cast(&to_json(&array, from)?, text)?),
        (Struct(_), Struct(fields)) => to_struct(array.as_struct(), fields),
        (Struct(_), Map(entries, false)) => to_map(array.as_struct(), entries),
        (text, Struct(_) | Map(..)) if text.is_string() && are_empty_objects(&array)? => {
            let empty = StructArray::new_empty_fields(array.len(), array.logical_nulls());
            let field = Arc::new(Field::new("", empty.data_type().clone(), true));
            convert_part(Arc::new(empty), &field, to)
        }
        (List(item), List(other)) => with_items(array.as_list::<i32>(), item, other),
        (List(item) | LargeList(item), LargeList(other)) => {
            with_items(cast(&array, &LargeList(item.clone()))?.as_list::<i64>(), item, other)
        }
        (Map(..), Map(entries, sorted)) => {
            let map = array.as_map();
            let (key, value) = key_and_value(entries).ok_or_else(would_change)?;
            let own = map.entries().fields();
            let parts = vec![
                convert_part(map.keys().clone(), &own[0], key)?,
                convert_part(map.values().clone(), &own[1], value)?,
            ];
            let parts = StructArray::try_new([key.clone(), value.clone()].into(), parts, None)?;
            Ok(Arc::new(MapArray::try_new(
                entries.clone(),
                map.offsets().clone(),
                parts,
                map.nulls().cloned(),
                *sorted,
            )?))
        }
        (float, decimal) if float.is_floating() && decimal.is_decimal() => {
            to_decimal(&array, decimal)
        }
        (own, other) => {
            let converted = cast_column(&array, other, &STRICT)?;
            let survives = || {
                cast_column(&converted, own, &STRICT)
                    .is_ok_and(|back| back.to_data() == array.to_data())
            };
            if is_widening(own, other) || survives() { Ok(converted) } else { Err(would_change()) }
        }
    }
}

fn with_items<T: OffsetSizeTrait>(
    lists: &GenericListArray<T>,
    from: &FieldRef,
    to: &FieldRef,
) -> Result<ArrayRef> {
    let items = convert_part(lists.values().clone(), from, to)?;
    Ok(Arc::new(GenericListArray::try_new(
        to.clone(),
        lists.offsets().clone(),
        items,
        lists.nulls().cloned(),
    )?))
}

fn to_struct(array: &StructArray, fields: &Fields) -> Result<ArrayRef> {
    let mut own = array.fields().iter().zip(array.columns());
    if own.any(|(field, values)| {
        fields.find(field.name()).is_none() && values.logical_null_count() < values.len()
    }) {
        return Err(would_change());
    }
    let child = |field: &FieldRef| match array.fields().find(field.name()) {
        Some((position, own)) => convert_part(array.column(position).clone(), own, field),
        None => Ok(new_null_array(field.data_type(), array.len())),
    };
    let children = fields.iter().map(child).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(
        fields.clone(),
        children,
        array.nulls().cloned(),
        array.len(),
    )?))
}

/// A field that is NULL has no entry: a struct cannot tell it from one that was absent.
fn to_map(array: &StructArray, entries: &FieldRef) -> Result<ArrayRef> {
    let (key, value) = key_and_value(entries).ok_or_else(would_change)?;
    let own = array.fields().iter().zip(array.columns());
    let columns: Vec<ArrayRef> = own
        .map(|(field, values)| convert_part(values.clone(), field, value))
        .collect::<Result<_>>()?;
    let nulls = Vec::from_iter(columns.iter().map(|column| column.logical_nulls()));
    let (mut picks, mut lengths) = (Vec::new(), Vec::new());
    for row in 0..array.len() {
        let is_present = |&field: &usize| {
            array.is_valid(row) && nulls[field].as_ref().is_none_or(|nulls| nulls.is_valid(row))
        };
        let before = picks.len();
        picks.extend((0..columns.len()).filter(is_present).map(|field| (field, row)));
        lengths.push(picks.len() - before);
    }
    let names =
        StringArray::from_iter_values(picks.iter().map(|&(field, _)| array.fields()[field].name()));
    let values = match picks.is_empty() {
        true => new_null_array(value.data_type(), 0),
        false => interleave(&Vec::from_iter(columns.iter().map(AsRef::as_ref)), &picks)?,
    };
    let parts = StructArray::try_new(
        [key.clone(), value.clone()].into(),
        vec![cast(&names, key.data_type())?, values],
        None,
    )?;
    Ok(Arc::new(MapArray::try_new(
        entries.clone(),
        OffsetBuffer::from_lengths(lengths),
        parts,
        array.nulls().cloned(),
        false,
    )?))
}

fn to_json(array: &ArrayRef, field: &FieldRef) -> Result<StringArray> {
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(field, array, &options)?;
    let (mut texts, mut json) = (StringBuilder::new(), Vec::new());
    for row in 0..array.len() {
        if encoder.is_null(row) {
            texts.append_null();
            continue;
        }
        json.clear();
        encoder.encode(row, &mut json);
        // That is how Arrow writes a float that JSON has no word for.
        if json == b"null" {
            return Err(would_change());
        }
        texts.append_value(String::from_utf8_lossy(&json));
    }
    Ok(texts.finish())
}

/// By way of each float's shortest spelling, which is the number that its source had.
fn to_decimal(array: &ArrayRef, decimal: &DataType) -> Result<ArrayRef> {
    let floats = cast(array, &DataType::Float64)?;
    let floats = floats.as_primitive::<Float64Type>();
    let texts =
        StringArray::from_iter(floats.iter().map(|float| float.map(|float| float.to_string())));
    let decimals = cast_with_options(&texts, decimal, &STRICT)?;
    let back = cast(&cast(&decimals, &DataType::Utf8)?, &DataType::Float64)?;
    let survives = back.as_primitive::<Float64Type>().iter().eq(floats.iter());
    if survives { Ok(decimals) } else { Err(would_change()) }
}
