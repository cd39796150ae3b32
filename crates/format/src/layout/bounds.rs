//! The least and greatest value of a block, as text that loses nothing.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray,
    PrimitiveArray, StringArray, downcast_primitive_array, make_array, new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, max, max_boolean, min, min_boolean};
use arrow::datatypes::{DataType, ToByteSlice, i256};

use crate::encoding::{Class, for_each_value};
use crate::error::{Error, ErrorExt, Result};

pub(super) const MIN_IS_CUT: u8 = 1;
pub(super) const MAX_IS_CUT: u8 = 2;
pub(super) const HAS_NAN: u8 = 4;

/// Text and binary bounds are cut to this many bytes.
const MAX_BOUND_BYTES: usize = 48;

#[derive(Clone, Debug, Default)]
pub(super) struct Bounds {
    pub min: Option<String>,
    pub max: Option<String>,
    pub flags: u8,
}

/// The type of a column's bounds: its own, or that of a dictionary's values.
pub fn bound_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) if Class::of(values) == Class::Dictionary => DataType::Null,
        DataType::Dictionary(_, values) => bound_type(values),
        DataType::FixedSizeBinary(_) => DataType::Binary,
        _ if Class::of(data_type) == Class::Nested => DataType::Null,
        _ => data_type.clone(),
    }
}

fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

impl Bounds {
    pub(super) fn of(array: &dyn Array) -> Self {
        let pair = |min: Option<String>, max: Option<String>| Self { min, max, flags: 0 };
        match array.data_type() {
            // Months and days have no fixed length, so intervals have no order to rely on.
            DataType::Interval(_) => Self::default(),
            DataType::Boolean => {
                let digit = |value: bool| u8::from(value).to_string();
                pair(
                    min_boolean(array.as_boolean()).map(digit),
                    max_boolean(array.as_boolean()).map(digit),
                )
            }
            other if Class::of(other) == Class::Bytes => Self::of_bytes(array),
            _ => {
                downcast_primitive_array!(array => Self::of_primitive(array), _ => Self::default())
            }
        }
    }

    fn of_primitive<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>) -> Self {
        // Only NaN is unordered against itself.
        let is_number = |value: &T::Native| value.partial_cmp(value).is_some();
        let (mut least, mut most, mut flags) = (min(array), max(array), 0);
        if !least.iter().chain(&most).all(is_number) {
            let numbers: PrimitiveArray<T> =
                array.iter().map(|value| value.filter(is_number)).collect();
            (least, most, flags) = (min(&numbers), max(&numbers), HAS_NAN);
        }
        let is_signed = matches!(Class::of(array.data_type()), Class::Integer { signed: true, .. });
        let spell = |value: T::Native| {
            let bytes = value.to_byte_slice();
            let is_negative = is_signed && bytes.last().is_some_and(|&top| top >= 0x80);
            let mut wide = [if is_negative { 0xff } else { 0 }; 32];
            wide[..bytes.len()].copy_from_slice(bytes);
            i256::from_le_bytes(wide).to_string()
        };
        Self { min: least.map(spell), max: most.map(spell), flags }
    }

    fn of_bytes(array: &dyn Array) -> Self {
        let mut extremes: Option<(&[u8], &[u8])> = None;
        for_each_value(array, |value| {
            let (least, most) = extremes.get_or_insert((value, value));
            // The first byte settles most comparisons without a call.
            if value.first() <= least.first() && value < *least {
                *least = value;
            } else if value.first() >= most.first() && value > *most {
                *most = value;
            }
        });
        let Some((least, most)) = extremes else {
            return Self::default();
        };
        let is_cut = |value: &[u8], flag: u8| if value.len() > MAX_BOUND_BYTES { flag } else { 0 };
        let flags = is_cut(least, MIN_IS_CUT) | is_cut(most, MAX_IS_CUT);
        let (min, max) = if is_text(array.data_type()) {
            let (least, most) = (String::from_utf8_lossy(least), String::from_utf8_lossy(most));
            (least[..least.floor_char_boundary(MAX_BOUND_BYTES)].to_owned(), text_ceiling(&most))
        } else {
            (
                hex::encode(&least[..least.len().min(MAX_BOUND_BYTES)]),
                binary_ceiling(most).map(hex::encode),
            )
        };
        Self { min: Some(min), max, flags }
    }
}

/// `text` if it is short, else a short text above it, if there is one.
fn text_ceiling(text: &str) -> Option<String> {
    let mut prefix = text[..text.floor_char_boundary(MAX_BOUND_BYTES)].to_owned();
    if prefix.len() == text.len() {
        return Some(prefix);
    }
    loop {
        if let Some(next) = (prefix.pop()?..=char::MAX).nth(1) {
            prefix.push(next);
            return Some(prefix);
        }
    }
}

fn binary_ceiling(bytes: &[u8]) -> Option<Vec<u8>> {
    if bytes.len() <= MAX_BOUND_BYTES {
        return Some(bytes.to_vec());
    }
    let last = bytes[..MAX_BOUND_BYTES].iter().rposition(|&byte| byte < 0xff)?;
    Some([&bytes[..last], &[bytes[last] + 1]].concat())
}

/// Which end of a range bounds stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Lower,
    Upper,
    /// Either, as the very value.
    Exact,
}

/// Arrow's parser recurses once for every 38 digits, so long text would overflow the stack.
fn parse_integer(text: &str) -> Option<i256> {
    const MAX_DIGITS: usize = 78;
    (text.len() <= MAX_DIGITS).then(|| i256::from_string(text))?
}

/// Reads one bound for each chunk into an array of [`bound_type`].
pub(super) fn parse<'a>(
    data_type: &DataType,
    end: End,
    texts: impl ExactSizeIterator<Item = Option<&'a str>>,
) -> Result<ArrayRef> {
    let data_type = bound_type(data_type);
    let malformed = || Error::damaged("a bound is malformed");
    match Class::of(&data_type) {
        Class::Boolean => {
            Ok(Arc::new(texts.map(|text| text.map(|text| text != "0")).collect::<BooleanArray>()))
        }
        Class::Bytes if is_text(&data_type) => {
            Ok(cast(&texts.collect::<StringArray>(), &data_type)?)
        }
        Class::Bytes => {
            let decode =
                |text: Option<&str>| text.map(hex::decode).transpose().map_err(|_| malformed());
            Ok(cast(&texts.map(decode).collect::<Result<BinaryArray>>()?, &data_type)?)
        }
        Class::Integer { width, .. } | Class::Float { width } => {
            let (mut bytes, mut validity) = (Vec::new(), Vec::new());
            for text in texts {
                let mut wide =
                    parse_integer(text.unwrap_or("0")).ok_or_else(malformed)?.to_le_bytes();
                let value = &mut wide[..width];
                // SQL holds both zeros equal, so a zero bound must let both in.
                if data_type.is_floating()
                    && end != End::Exact
                    && value[width - 1] & 0x7f == 0
                    && value[..width - 1].iter().all(|&byte| byte == 0)
                {
                    value[width - 1] = if end == End::Lower { 0x80 } else { 0 };
                }
                bytes.extend_from_slice(value);
                validity.push(text.is_some());
            }
            let builder = ArrayData::builder(data_type).len(validity.len()).align_buffers(true);
            Ok(make_array(
                builder.add_buffer(bytes.into()).nulls(Some(NullBuffer::from(validity))).build()?,
            ))
        }
        Class::Dictionary | Class::Nested => Ok(new_null_array(&data_type, texts.len())),
    }
}
