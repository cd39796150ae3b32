//! JSON that keeps what Arrow's writer changes: NaN, the infinities, a dictionary's null entries,
//! the dates that it cannot spell, and text that is JSON already.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, AsArray, MapArray, RecordBatch, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use permafrost_format::{Error, ErrorExt, Result};
use serde_json::Value;
use serde_json::value::RawValue;

use super::spelling::speller;
use crate::json_text;
use crate::nested::children;

pub(super) struct JsonEncoder {
    is_array: bool,
    has_rows: bool,
}

impl JsonEncoder {
    pub(super) fn new(is_array: bool) -> Self {
        Self { is_array, has_rows: false }
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let (rows, exact) = (StructArray::from(batch.clone()), ExactValues::default());
        let (field, options) =
            (Arc::new(Field::new("", rows.data_type().clone(), false)), exact.options());
        let (mut encoder, mut out) = (make_encoder(&field, &rows, &options)?, Vec::new());
        for row in 0..rows.len() {
            if self.is_array {
                out.extend_from_slice(if std::mem::replace(&mut self.has_rows, true) {
                    b",\n"
                } else {
                    b"[\n"
                });
            }
            encoder.encode(row, &mut out);
            out.extend((!self.is_array).then_some(b'\n'));
        }
        exact.check().map(|()| out)
    }

    pub(super) fn finish(self) -> Vec<u8> {
        match (self.is_array, self.has_rows) {
            (true, true) => b"\n]\n".to_vec(),
            (true, false) => b"[]\n".to_vec(),
            (false, _) => Vec::new(),
        }
    }
}

/// Arrow's encoders cannot fail, so the first failure waits here.
#[derive(Clone, Debug, Default)]
pub(super) struct ExactValues(Arc<OnceLock<Error>>);

impl ExactValues {
    pub(super) fn options(&self) -> EncoderOptions {
        let options = EncoderOptions::default().with_explicit_nulls(true);
        options.with_encoder_factory(Arc::new(self.clone()))
    }

    pub(super) fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    fn spelt<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        is_quoted: impl Fn(usize) -> bool + 'a,
    ) -> Result<Encode<'a>, ArrowError> {
        let mut spell = speller(array).map_err(|error| ArrowError::ExternalError(error.into()))?;
        let (failure, mut text) = (self.0.clone(), String::new());
        Ok(Encode(Box::new(move |row, out| {
            text.clear();
            if let Err(error) = spell(row, &mut text) {
                failure.get_or_init(|| error.in_column(field.name()));
            }
            let quote = is_quoted(row).then_some(b'"');
            out.extend(quote.into_iter().chain(text.bytes()).chain(quote));
        })))
    }
}

impl EncoderFactory for ExactValues {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        // Arrow hands a list's own field down to its items, which would hide their mark.
        if let Some(item) = list_item(array.data_type())
            && !Arc::ptr_eq(item, field)
            && holds_json_text(item)
        {
            return make_encoder(item, array, options).map(Some);
        }
        let encoder = match array.as_any_dictionary_opt() {
            Some(dictionary) if !dictionary.values().is_empty() => {
                let keys = dictionary.normalized_keys();
                let mut entries = make_encoder(field, dictionary.values(), options)?;
                Encode(Box::new(move |row, out| entries.encode(keys[row], out)))
            }
            // JSON has no word for a float that is not finite, so those are strings.
            _ if array.data_type().is_floating() => {
                let wide = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
                self.spelt(field, array, move |row| !wide.value(row).is_finite())?
            }
            _ if array.data_type().is_temporal() => self.spelt(field, array, |_| true)?,
            _ if array.data_type().is_string() && json_text::is_marked(field) => embedded(array)?,
            _ => match array.as_map_opt() {
                Some(map) if map.key_type().is_string() && holds_json_text(field) => {
                    object(map, options)?
                }
                _ => return Ok(None),
            },
        };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.logical_nulls())))
    }
}

fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    match data_type {
        DataType::Struct(_) | DataType::Map(..) => None,
        other => children(other).first(),
    }
}

fn holds_json_text(field: &FieldRef) -> bool {
    json_text::is_marked(field) || children(field.data_type()).iter().any(holds_json_text)
}

/// Writes JSON text as the value that it spells. Whatever is marked so but is not stays a string.
fn embedded(array: &dyn Array) -> Result<Encode<'static>, ArrowError> {
    let texts = cast(array, &DataType::Utf8View)?.as_string_view().clone();
    Ok(Encode(Box::new(move |row, out| {
        let text = texts.value(row);
        let json = match serde_json::from_str::<&RawValue>(text) {
            Ok(_) => json_text::compact(text),
            Err(_) => Value::from(text).to_string(),
        };
        out.extend_from_slice(json.as_bytes());
    })))
}

/// Like Arrow's encoder of maps, but its keys and its values each have their own field.
fn object<'a>(map: &'a MapArray, options: &'a EncoderOptions) -> Result<Encode<'a>, ArrowError> {
    let fields = map.entries().fields();
    let mut keys = make_encoder(&fields[0], map.keys(), options)?;
    let mut values = make_encoder(&fields[1], map.values(), options)?;
    Ok(Encode(Box::new(move |row, out| {
        let entries = map.offsets()[row] as usize..map.offsets()[row + 1] as usize;
        out.push(b'{');
        for entry in entries.clone() {
            out.extend((entry > entries.start).then_some(b','));
            keys.encode(entry, out);
            out.push(b':');
            match values.is_null(entry) {
                true => out.extend_from_slice(b"null"),
                false => values.encode(entry, out),
            }
        }
        out.push(b'}');
    })))
}

type EncodeRow<'a> = dyn FnMut(usize, &mut Vec<u8>) + 'a;

struct Encode<'a>(Box<EncodeRow<'a>>);

impl arrow::json::writer::Encoder for Encode<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        self.0(row, out);
    }
}
