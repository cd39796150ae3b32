//! JSON that keeps what Arrow's writer changes: NaN, the infinities, a dictionary's null entries,
//! and the dates that it cannot spell.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, AsArray, RecordBatch, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, Result};

use super::spelling::speller;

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
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.logical_nulls())))
    }
}

type EncodeRow<'a> = dyn FnMut(usize, &mut Vec<u8>) + 'a;

struct Encode<'a>(Box<EncodeRow<'a>>);

impl arrow::json::writer::Encoder for Encode<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        self.0(row, out);
    }
}
