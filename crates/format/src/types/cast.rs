//! The cast that changes no value, where Arrow's own would round, cut or wrap.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, LargeListArray, MapArray, StringArray, StringBuilder, StructArray,
    new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options, interleave};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Float64Type};
use arrow::json::writer::{EncoderOptions, make_encoder};

use super::numbers::spellings;
use super::{is_binary, is_json, is_widening, key_and_value, list_item, value_type};
use crate::compacted_array;
use crate::error::{Error, ErrorExt, Result};

/// The cast, with what it does between kinds of values.
#[derive(Clone, Copy)]
pub struct Cast {
    /// Reads values as another kind, such as text as dates. Only a declared type asks for that.
    pub reinterpret: fn(&ArrayRef, &DataType) -> Option<ArrayRef>,
}

/// The values of `array`, whose field is `from`, as those of `to`. `None` if one would change.
pub fn cast_exactly(array: &ArrayRef, from: &Field, to: &Field) -> Option<ArrayRef> {
    Cast { reinterpret: round_trip }.apply(array, from, to)
}

/// Like [`cast_exactly`], from the field of one file to that of its table.
pub fn to_table_type(array: ArrayRef, from: &Field, to: &Field) -> Result<ArrayRef> {
    cast_exactly(&array, from, to).ok_or_else(|| {
        let message = format!(
            "the file's {} does not fit the table's {} (a value would change); query the file on \
             its own",
            from.data_type(),
            to.data_type()
        );
        Error::input(message).in_column(to.name())
    })
}

impl Cast {
    /// See [`cast_exactly`].
    pub fn apply(self, array: &ArrayRef, from: &Field, to: &Field) -> Option<ArrayRef> {
        use DataType::*;
        let [own, wanted] = [array.data_type(), to.data_type()];
        let needs_quoting = is_json(to) && !is_json(from);
        if own == wanted && !needs_quoting {
            return Some(array.clone());
        }
        if array.logical_null_count() == array.len() {
            return Some(new_null_array(wanted, array.len()));
        }

        let as_values = |field: &Field, values| field.clone().with_data_type(values);
        if value_type(own) != own {
            let values = strict(array, value_type(own))?;
            return self.apply(&values, &as_values(from, value_type(own).clone()), to);
        }
        if value_type(wanted) != wanted {
            let values = self.apply(array, from, &as_values(to, value_type(wanted).clone()))?;
            return strict(&values, wanted);
        }

        match (own, wanted) {
            _ if needs_quoting => strict(&to_json(array)?, wanted),
            (Struct(_), Struct(fields)) => self.structs(array.as_struct(), fields),
            (Struct(_), Map(entries, false)) => self.objects_as_maps(array.as_struct(), entries),
            (Map(_, is_sorted), Map(entries, wants_sorted)) if *is_sorted || !wants_sorted => {
                self.maps(compacted_array(array).ok()?.as_map(), entries, *wants_sorted)
            }
            (text, Struct(_) | Map(..)) if text.is_string() && are_empty_objects(array) => {
                let empty = StructArray::new_empty_fields(array.len(), array.logical_nulls());
                let field = Field::new("", empty.data_type().clone(), true);
                self.apply(&(Arc::new(empty) as ArrayRef), &field, to)
            }
            _ if list_item(own).is_some() => self.lists(&compacted_array(array).ok()?, wanted),
            _ if own.is_nested() || wanted.is_nested() => None,
            _ => self.flat(array, wanted),
        }
    }

    fn flat(self, array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
        let from = array.data_type();
        let both = |is_kind: fn(&DataType) -> bool| is_kind(from) && is_kind(to);
        match (from, to) {
            // An offset with seconds is spelt without them.
            _ if to.is_string() && is_zoned(from) => round_trip(array, to),
            _ if to.is_string() || from.is_string() && is_binary(to) => strict(array, to),
            _ if both(DataType::is_numeric) && is_widening(from, to) => strict(array, to),
            _ if both(DataType::is_floating) => narrower_floats(array, to),
            _ if from.is_floating() && to.is_decimal() => floats_as_decimals(array, to),
            _ if from.is_decimal() && to.is_floating() => decimals_as_floats(array, to),
            _ if both(DataType::is_numeric) || both(is_binary) => round_trip(array, to),
            _ if both(DataType::is_temporal) && is_zoned(from) == is_zoned(to) => {
                round_trip(array, to)
            }
            _ => (self.reinterpret)(array, to),
        }
    }

    /// Matches fields by name. None may be lost, unless it has no values.
    fn structs(self, array: &StructArray, fields: &Fields) -> Option<ArrayRef> {
        let (own_fields, own_columns) = array.flatten();
        let is_lost = |(field, column): (&FieldRef, &ArrayRef)| {
            fields.find(field.name()).is_none() && column.logical_null_count() < column.len()
        };
        if own_fields.iter().zip(&own_columns).any(is_lost) {
            return None;
        }

        let column = |field: &FieldRef| match own_fields.find(field.name()) {
            Some((position, own)) => self.apply(&own_columns[position], own, field),
            None => Some(new_null_array(field.data_type(), array.len())),
        };
        let columns = fields.iter().map(column).collect::<Option<_>>()?;
        let nulls = array.nulls().cloned();
        let structs = StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len());
        Some(Arc::new(structs.ok()?))
    }

    fn lists(self, array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
        let large = strict(array, &DataType::LargeList(list_item(array.data_type())?.clone()))?;
        let (own_item, offsets, items, nulls) = large.as_list::<i64>().clone().into_parts();
        let item = list_item(to)?;
        let items = self.apply(&items, &own_item, item)?;
        strict(&LargeListArray::try_new(item.clone(), offsets, items, nulls).ok()?, to)
    }

    fn maps(self, array: &MapArray, entries: &FieldRef, is_sorted: bool) -> Option<ArrayRef> {
        let (key, value) = key_and_value(entries)?;
        let (own_key, own_value) = array.entries_fields();
        let keys = self.apply(array.keys(), own_key, key)?;
        let values = self.apply(array.values(), own_value, value)?;
        map_of(entries, array.offsets().clone(), [keys, values], array, is_sorted)
    }

    /// A field that is NULL has no entry: a struct cannot tell it from one that was absent.
    fn objects_as_maps(self, array: &StructArray, entries: &FieldRef) -> Option<ArrayRef> {
        let (key, value) = key_and_value(entries)?;
        let (fields, columns) = array.flatten();
        let as_value = |(field, column): (&FieldRef, _)| self.apply(column, field, value);
        let columns: Vec<ArrayRef> =
            fields.iter().zip(&columns).map(as_value).collect::<Option<_>>()?;

        let nulls: Vec<_> = columns.iter().map(|column| column.logical_nulls()).collect();
        let mut picks = Vec::new();
        let mut lengths = Vec::new();
        for row in 0..array.len() {
            let is_present =
                |&field: &usize| nulls[field].as_ref().is_none_or(|it| it.is_valid(row));
            let before = picks.len();
            picks.extend((0..columns.len()).filter(is_present).map(|field| (field, row)));
            lengths.push(picks.len() - before);
        }

        let names = picks.iter().map(|&(field, _)| fields[field].name());
        let keys = strict(&StringArray::from_iter_values(names), key.data_type())?;
        let values = match picks.is_empty() {
            true => new_null_array(value.data_type(), 0),
            false => interleave(&Vec::from_iter(columns.iter().map(AsRef::as_ref)), &picks).ok()?,
        };
        map_of(entries, OffsetBuffer::from_lengths(lengths), [keys, values], array, false)
    }
}

/// Maps that are NULL where `original` is.
fn map_of(
    entries: &FieldRef,
    offsets: OffsetBuffer<i32>,
    keys_and_values: [ArrayRef; 2],
    original: &dyn Array,
    is_sorted: bool,
) -> Option<ArrayRef> {
    let (key, value) = key_and_value(entries)?;
    let fields = Fields::from([key.clone(), value.clone()]);
    let pairs = StructArray::try_new(fields, keys_and_values.into(), None).ok()?;
    let nulls = original.nulls().cloned();
    Some(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, is_sorted).ok()?))
}

/// JSON's `{}` has no type of its own, so it may have been frozen as text.
pub fn are_empty_objects(text: &ArrayRef) -> bool {
    let views = strict(text, &DataType::Utf8View);
    views.is_some_and(|views| views.as_string_view().iter().flatten().all(|value| value == "{}"))
}

fn is_zoned(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
}

/// Arrow's cast, without its NULL for what does not fit.
fn strict(array: &dyn Array, to: &DataType) -> Option<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    // Some casts overflow unchecked, which panics in a debug build.
    let cast = AssertUnwindSafe(|| cast_with_options(array, to, &options));
    catch_unwind(cast).ok()?.ok()
}

/// Arrow's cast, if casting back gives the same values.
pub fn round_trip(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let converted = strict(array, to)?;
    (strict(&converted, array.data_type())?.to_data() == array.to_data()).then_some(converted)
}

/// `0.1` is that number in a float of any width.
fn narrower_floats(floats: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let is_spelt_alike = |narrow: &ArrayRef| spellings(narrow) == spellings(floats);
    round_trip(floats, to).or_else(|| strict(floats, to).filter(is_spelt_alike))
}

fn floats_as_decimals(floats: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let decimals = strict(&spellings(floats)?, to)?;
    have_same_digits(floats, &decimals).then_some(decimals)
}

fn decimals_as_floats(decimals: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let floats = strict(&strict(decimals, &DataType::Utf8)?, to)?;
    have_same_digits(&floats, decimals).then_some(floats)
}

fn have_same_digits(floats: &ArrayRef, decimals: &ArrayRef) -> bool {
    fn shortest(text: Option<&str>) -> Option<&str> {
        let text = text?;
        let trimmed = text.trim_end_matches('0').trim_end_matches('.');
        let number = if text.contains('.') { trimmed } else { text };
        Some(if number == "-0" { "0" } else { number })
    }
    let Some((floats, decimals)) = spellings(floats).zip(strict(decimals, &DataType::Utf8)) else {
        return false;
    };
    floats.iter().map(shortest).eq(decimals.as_string::<i32>().iter().map(shortest))
}

fn to_json(array: &ArrayRef) -> Option<StringArray> {
    let field = Arc::new(Field::new("", array.data_type().clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(&field, array, &options).ok()?;
    let mut texts = StringBuilder::new();
    let mut json = Vec::new();
    for row in 0..array.len() {
        if encoder.is_null(row) {
            texts.append_null();
            continue;
        }
        json.clear();
        encoder.encode(row, &mut json);
        // That is how Arrow writes a float that JSON has no word for.
        if json == b"null" {
            json = infinity(&array.slice(row, 1))?.into();
        }
        texts.append_value(String::from_utf8_lossy(&json));
    }
    Some(texts.finish())
}

/// As a number that is too large for any float, which is how SQLite spells it too.
fn infinity(float: &dyn Array) -> Option<&'static str> {
    match strict(float, &DataType::Float64)?.as_primitive::<Float64Type>().value(0) {
        f64::INFINITY => Some("9e999"),
        f64::NEG_INFINITY => Some("-9e999"),
        _ => None,
    }
}
