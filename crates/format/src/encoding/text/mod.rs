//! Text and binary values: the *bytes* form, in one of five layouts.
//!
//! | Layout | For | File |
//! |---|---|---|
//! | Terminated, or with lengths | Any values, one after another | `plain` |
//! | Front coding | Values that start as the one before them does | `front` |
//! | Templates | Logs, JSON and ids: constant text around typed fields | `templates` |
//! | Copy | Values that hold those of another column | `copy` |
//!
//! The bytes of a plain layout are a `stream`, which may be in `phrases`. `choose` picks among all
//! these, and each decodes to `values`.

mod choose;
mod copy;
mod front;
mod phrases;
mod plain;
mod stream;
mod templates;
#[cfg(test)]
mod tests;
mod values;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
pub(super) use choose::{write, write_templates};
pub(super) use copy::TextCopy;
use values::TextValues;

use super::decode::{Decoder, Referenced};
use super::nulls::{for_each_valid, valid_count};
use super::wire::unknown_tag;
use crate::error::{Error, ErrorExt, Result};
use crate::options::Predictor;

const TERMINATED: u8 = 0;
const WITH_LENGTHS: u8 = 1;
const FRONT_CODED: u8 = 2;
const TEMPLATES: u8 = 3;
const COPY: u8 = 4;

/// Copying this many bytes and dropping the excess is quicker than a call to copy fewer.
const STRIDE: usize = 32;

/// Values in one layout.
#[derive(Debug)]
pub(super) struct Written {
    pub bytes: Vec<u8>,
    /// What they add to the decoded length.
    pub decoded_bytes: usize,
    pub predictor: Predictor,
}

/// Calls `visit` with the bytes of each valid row of a text or binary array.
pub fn for_each_value<'a>(array: &'a dyn Array, mut visit: impl FnMut(&'a [u8])) {
    macro_rules! each {
        ($typed:expr) => {{
            let typed = $typed;
            for_each_valid(array.len(), array.nulls(), |row| visit(typed.value(row).as_ref()))
        }};
    }
    match array.data_type() {
        DataType::Utf8 => each!(array.as_string::<i32>()),
        DataType::LargeUtf8 => each!(array.as_string::<i64>()),
        DataType::Utf8View => each!(array.as_string_view()),
        DataType::Binary => each!(array.as_binary::<i32>()),
        DataType::LargeBinary => each!(array.as_binary::<i64>()),
        DataType::BinaryView => each!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => each!(array.as_fixed_size_binary()),
        _ => {}
    }
}

/// The bytes of all the values of a text or binary array.
pub fn text_bytes(array: &dyn Array) -> usize {
    let mut total = 0;
    match array.as_string_view_opt().filter(|_| array.null_count() == 0) {
        Some(views) => total = views.lengths().map(|length| length as usize).sum(),
        None => for_each_value(array, |value| total += value.len()),
    }
    total
}

fn valid_values(array: &dyn Array) -> Vec<&[u8]> {
    let mut values = Vec::with_capacity(array.len());
    for_each_value(array, |value| values.push(value));
    values
}

fn total_bytes(values: &[&[u8]]) -> usize {
    values.iter().map(|value| value.len()).sum()
}

/// Moves past `count` values, without decompressing their bytes where their layout allows.
pub(super) fn skip(decoder: &mut Decoder, count: usize) -> Result<()> {
    match decoder.reader.rest().first() {
        Some(&TEMPLATES) => templates::read(decoder, count).map(drop),
        Some(&FRONT_CODED) => {
            decoder.reader.byte()?;
            super::unpack(&mut decoder.reader, count)?;
            plain::skip(decoder, count)
        }
        Some(&layout) if layout > COPY => Err(unknown_tag("text layout", layout)),
        _ => plain::skip(decoder, count),
    }
}

pub(super) fn read(
    decoder: &mut Decoder,
    data_type: &DataType,
    rows: usize,
    nulls: Option<NullBuffer>,
    references: &[Referenced],
) -> Result<ArrayRef> {
    let count = valid_count(rows, nulls.as_ref());
    let values = match (decoder.reader.rest().first(), references) {
        (Some(&FRONT_CODED), _) => front::read(decoder, count)?,
        (Some(&TEMPLATES), _) => templates::read(decoder, count)?,
        (Some(&COPY), [source]) => copy::read(decoder, source, nulls.as_ref(), count)?,
        (Some(&COPY), _) => return Err(Error::damaged("copied text has no one source")),
        (Some(&layout), _) if layout > COPY => return Err(unknown_tag("text layout", layout)),
        _ => plain::read(decoder, count)?,
    };
    values.into_array(data_type, rows, nulls)
}
